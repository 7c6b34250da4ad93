"""A Go1 and its bridge in MuJoCo. It shares the robot's figures with the trainer, but no torch and no control code."""

import time
from collections.abc import Callable
from typing import Any

import mujoco
import numpy as np

from legged_rl.config import RobotConfig
from legged_rl.deploy.go1.loop import Clock
from legged_rl.deploy.go1.messages import FEET, IMU, JOINTS, LEGS, REMOTE, TARGET_RANGE, TARGETS
from legged_rl.robot.power import BRIDGE_DT, TRIP_COUNT
from legged_rl.robot.spec import build_spec

FOLDED = np.array([-0.3, 1.2, -2.721, 0.3, 1.2, -2.721] * 2)  # the bridge holds this pose until it is told another
FIRST_GAINS = {"kp": 20.0, "kd": 0.5}
FRICTION = 0.8
COUNTS_PER_NEWTON = 20.0  # of the foot sensors. The real ones are not calibrated
NOISE = {"qd": 0.02, "omegaBody": 0.005, "aBody": 0.02}  # standard deviations

Operator = Callable[[float], dict[str, Any]]  # the time -> the fields of the remote's message


class SimulatedBridge(Clock):
    """Its time passes only while the controller sleeps, so a run is the same on any machine.

    If `paced`, it runs no faster than the wall clock.
    """

    def __init__(self, bus: Any, robot: RobotConfig, operator: Operator, paced: bool = False) -> None:
        self._bus, self._operator, self._paced = bus, operator, paced
        self._model, self._power_limit = _build_model(robot), robot.power_limit or np.inf
        self.data = mujoco.MjData(self._model)
        self._random = np.random.default_rng(0)
        self._ticks, self._count, self._wall_due = 0, 0, 0.0
        self.command = TARGETS.decode(TARGETS.encode(q_des=FOLDED, **FIRST_GAINS))
        self.tripped = False  # it lasts, and the controller is not told
        self.data.qpos[2], self.data.qpos[7:] = 0.13, FOLDED
        bus.subscribe(TARGETS.channel, self._receive)

    def now(self) -> float:
        return self._ticks * BRIDGE_DT

    def sleep(self, seconds: float) -> None:
        while self._bus.handle_timeout(0) > 0:  # one queue serves both ends
            pass
        for _ in range(round(seconds / BRIDGE_DT)):
            self._step()
            for channel, data in self.messages().items():
                self._bus.publish(channel, data)
        if self._paced:
            self._wall_due = max(self._wall_due + seconds, time.monotonic())
            time.sleep(max(self._wall_due - time.monotonic(), 0))

    def messages(self) -> dict[str, bytes]:
        """Channel -> bytes, with only the fields that the real bridge fills."""
        data = self.data
        w, x, y, z = quat = data.qpos[3:7]
        roll, yaw = np.arctan2([w * x + y * z, w * z + x * y], [0.5 - x * x - y * y, 0.5 - y * y - z * z])
        legs = {"q": data.qpos[7:], "qd": data.qvel[6:], "tau_est": data.actuator_force}
        imu = {
            "rpy": [roll, np.arcsin(np.clip(2 * (w * y - x * z), -1, 1)), yaw],
            "omegaBody": data.qvel[3:6],
            "quat": quat,
            "contact_estimate": (COUNTS_PER_NEWTON * data.sensordata[3:]).round(),
            "aBody": data.sensordata[:3],
        }
        for fields in (legs, imu):
            for name in sorted(fields.keys() & NOISE.keys()):
                fields[name] = self._random.normal(fields[name], NOISE[name])
        contents = ((LEGS, legs), (IMU, imu), (REMOTE, self._operator(self.now())))
        return {message.channel: message.encode(**fields) for message, fields in contents}

    def _receive(self, channel: str, data: bytes) -> None:
        if (command := TARGETS.decode(data)) is not None:
            self.command = command

    def _step(self) -> None:
        model, data, command = self._model, self.data, self.command
        kp, kd, rest = (command[name] * (not self.tripped) for name in ("kp", "kd", "tau_ff"))
        model.actuator_biasprm[:, 1], model.actuator_biasprm[:, 2] = -kp, -kd
        data.ctrl = kp * command["q_des"].clip(*TARGET_RANGE) + kd * command["qd_des"] + rest
        mujoco.mj_step(model, data)
        self._ticks += 1
        power = np.abs(data.actuator_force * data.qvel[6:]).sum()
        self._count = max(self._count + (1 if power > self._power_limit else -1), 0)
        self.tripped |= self._count >= TRIP_COUNT


def _build_model(robot: RobotConfig) -> mujoco.MjModel:
    spec, names, values = build_spec(robot)
    assert names == JOINTS
    spec.option.timestep, spec.option.integrator = BRIDGE_DT, mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    for geom in spec.geoms:
        geom.contype, geom.conaffinity, geom.friction[0] = 1, 0, FRICTION
    spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_PLANE, size=[0, 0, 1], friction=[FRICTION, 0, 0])
    for name, limit, friction in zip(names, values["torque_limit"], values["joint_friction"], strict=True):
        spec.joint(name).frictionloss = friction
        motor = spec.add_actuator(target=name, trntype=mujoco.mjtTrn.mjTRN_JOINT, forcerange=[-limit, limit])
        motor.biastype = mujoco.mjtBias.mjBIAS_AFFINE
    kinds = {robot.base: mujoco.mjtSensor.mjSENS_ACCELEROMETER} | dict.fromkeys(FEET, mujoco.mjtSensor.mjSENS_TOUCH)
    for body, kind in kinds.items():
        spec.body(body).add_site(name=body, size=[2 * spec.body(FEET[0]).geoms[0].size[0]] * 3)
        spec.add_sensor(type=kind, objtype=mujoco.mjtObj.mjOBJ_SITE, objname=body)
    return spec.compile()
