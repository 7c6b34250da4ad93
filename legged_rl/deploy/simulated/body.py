"""A robot's body, motors and sensors in MuJoCo."""

from collections import deque
from typing import Any

import mujoco
import numpy as np

from legged_rl.deploy.hardware import Hardware
from legged_rl.deploy.links.link import Imu, Joints
from legged_rl.deploy.power import BRIDGE_DT, CutOff
from legged_rl.deploy.simulated.rope import HOISTED, Rope, add_rope
from legged_rl.robot.spec import build_spec, matching
from legged_rl.settings.schema import RobotConfig

LYING_HEIGHT, HANGING_HEIGHT = 0.13, 0.7  # m
FRICTION = 0.8
IMMOVABLE = 1e9  # kg and kg m^2, added to a base that is held
FOOT_LOAD = 10.0  # N at which a foot's sensor reads the hardware's `contact_counts`. Real ones are not calibrated
NOISE = {"pos": 0.0002, "vel": 0.02, "gyro": 0.005, "acceleration": 0.02}  # standard deviations


class SimulatedBody:
    """A robot in MuJoCo. It begins folded on the ground, on its rope if it cannot lie down, or held level in the air.

    Joints are in the hardware's order. Whatever `robot` says, its motors have no more torque than the real ones, and it
    has their cut-off.
    """

    def __init__(self, robot: RobotConfig, hardware: Hardware, fixed: bool = False) -> None:
        self.hardware, self.cut_off, self._random = hardware, CutOff(hardware.cut_off), np.random.default_rng(0)
        self.model, self._strength = _build_model(robot, hardware)
        self.data, self._ticks = mujoco.MjData(self.model), 0
        self._order = np.array([self.model.joint(name).id - 1 for name in hardware.joints])
        roped = hardware.lying is None
        self.first_pose = np.zeros(len(hardware.joints)) if hardware.lying is None else hardware.lying
        self.data.qpos[2] = HOISTED if roped else HANGING_HEIGHT if fixed else LYING_HEIGHT
        self.data.qpos[7 + self._order] = self.first_pose
        self.rope = Rope(self.model, self.data) if roped else None
        self.hold(fixed)
        whole, self._fraction = divmod(robot.latency / BRIDGE_DT + 1e-9, 1)
        self.command(self.first_pose, 0, 0)
        self._on_their_way = deque([self._command] * (int(whole) + 2), int(whole) + 2)  # oldest first

    @property
    def time(self) -> float:
        return self._ticks * BRIDGE_DT

    @property
    def stiff(self) -> bool:
        return bool(self._command[0].any())

    def hold(self, fixed: bool) -> None:
        """Takes hold of the base where it is, or lets it go."""
        self.model.dof_armature[:6], self.data.qvel[:6] = IMMOVABLE * fixed, 0
        self.model.opt.tolerance = 1e-8 / (IMMOVABLE if fixed else 1)  # which is relative to the inertia

    def command(self, target: np.ndarray, kp: Any, kd: Any, vel: Any = 0, torque: Any = 0) -> None:
        """The motors get it after the robot's latency, and keep it."""
        self._command = np.array(np.broadcast_arrays(kp, kd, kp * target + kd * vel + torque))

    def step(self) -> None:
        """Takes one physics step.

        If a new command arrives during it, the old and the new count in proportion to time.
        """
        self._on_their_way.append(self._command)
        old, new = self._on_their_way[0], self._on_their_way[1]
        kp, kd, pull = (new + self._fraction * (old - new)) * self._strength * (not self.cut_off.tripped)
        self.model.actuator_biasprm[:, 1], self.model.actuator_biasprm[:, 2], self.data.ctrl = -kp, -kd, pull
        if self.rope:
            self.rope.step()
        mujoco.mj_step(self.model, self.data)
        self._ticks += 1
        self.cut_off.look(self.data.actuator_force, self.data.qvel[6 + self._order])

    def joints(self) -> Joints:
        pos, vel = self.data.qpos[7 + self._order], self.data.qvel[6 + self._order]
        return Joints(self._noisy("pos", pos), self._noisy("vel", vel), self.data.actuator_force.copy())

    def imu(self) -> Imu:
        data, counts = self.data, self.hardware.contact_counts / FOOT_LOAD
        gyro, acceleration = self._noisy("gyro", data.qvel[3:6]), self._noisy("acceleration", data.sensordata[:3])
        return Imu(data.qpos[3:7].copy(), gyro, acceleration, (counts * data.sensordata[3:]).round())

    def velocity(self) -> np.ndarray:
        """The true vx, vy and yaw rate, in the body's frame."""
        return np.array([*(self.data.qvel[:3] @ self.data.xmat[1].reshape(3, 3))[:2], self.data.qvel[5]])

    def _noisy(self, name: str, values: np.ndarray) -> np.ndarray:
        return values + NOISE[name] * self._random.standard_normal(len(values))


def roll_pitch_yaw(quat: np.ndarray) -> list[float]:
    w, x, y, z = quat
    roll, yaw = np.arctan2([w * x + y * z, w * z + x * y], [0.5 - x * x - y * y, 0.5 - y * y - z * z])
    return [roll, np.arcsin(min(max(2 * (w * y - x * z), -1), 1)), yaw]


def _build_model(robot: RobotConfig, hardware: Hardware) -> tuple[mujoco.MjModel, np.ndarray]:
    """Returns the MuJoCo model, and each motor's strength."""
    spec, names, values = build_spec(robot)
    settings = {key: value[..., [names.index(name) for name in hardware.joints]] for key, value in values.items()}
    spec.option.timestep, spec.option.integrator = BRIDGE_DT, mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    for geom in spec.geoms:
        geom.contype, geom.conaffinity, geom.friction[0] = 1, 0, FRICTION
    spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_PLANE, size=[0, 0, 1], friction=[FRICTION, 0, 0])
    limits = np.minimum(settings["torque_limit"], hardware.torque_limit) * settings["motor_strength"]
    for name, limit, friction in zip(hardware.joints, limits, settings["joint_friction"], strict=True):
        spec.joint(name).frictionloss = friction
        motor = spec.add_actuator(target=name, trntype=mujoco.mjtTrn.mjTRN_JOINT, forcerange=[-limit, limit])
        motor.biastype = mujoco.mjtBias.mjBIAS_AFFINE
    feet = {name for pattern in robot.feet for name in matching(pattern, [body.name for body in spec.bodies], "body")}
    calves = [spec.joint(name).parent for name in hardware.joints[2::3][: len(hardware.feet)]]
    # An imported robot has its own names for feet.
    soles = [next(body for body in [calf, *calf.find_all("body")] if body.name in feet) for calf in calves]
    sensors = [(spec.body(robot.base), mujoco.mjtSensor.mjSENS_ACCELEROMETER)]
    for body, kind in sensors + [(sole, mujoco.mjtSensor.mjSENS_TOUCH) for sole in soles]:
        body.add_site(name=body.name, size=[0.05] * 3)
        spec.add_sensor(type=kind, objtype=mujoco.mjtObj.mjOBJ_SITE, objname=body.name)
    if hardware.lying is None:
        add_rope(spec, spec.joint("waist_pitch_joint").parent)
    return spec.compile(), settings["motor_strength"]
