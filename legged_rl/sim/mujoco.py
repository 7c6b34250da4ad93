"""MuJoCo, through its threaded `mujoco.batch`. It steps on the CPU, and hands tensors to any device."""

from dataclasses import replace

import mujoco
import numpy as np
import torch
from mujoco.batch import Batch
from torch import Tensor

from legged_rl.robot.model import Robot
from legged_rl.settings.schema import SimConfig
from legged_rl.sim.collisions import GROUND_BIT, box_shape, height_field_shape, robot_spec
from legged_rl.sim.protocol import GROUND_FRICTION, MAX_SPEED, Dynamics, Physics
from legged_rl.terrain import Terrain
from legged_rl.terrain.shapes import NO_BOX, Box

# Poses and velocities are brought up to date after stepping; forces stay those of the last step.
STAGE = mujoco.mjtStage.mjSTAGE_VEL
NO_STAGE = mujoco.mjtStage.mjSTAGE_NONE
# Bad position, velocity, acceleration or control. MuJoCo restarts such a simulation and only counts a warning.
DIVERGENCE_WARNINGS = slice(int(mujoco.mjtWarning.mjWARN_BADQPOS), int(mujoco.mjtWarning.mjWARN_BADCTRL) + 1)
FOOT_SENSORS = [
    getattr(mujoco.mjtSensor, f"mjSENS_FRAME{name}") for name in ("POS", "LINVEL", "ANGVEL", "XAXIS", "YAXIS", "ZAXIS")
]
CELL = 1.0  # m


class MujocoSimulator:
    compiled, takes_dynamics = False, True

    def __init__(self, config: SimConfig, robot: Robot, terrain: Terrain, num_envs: int, device: torch.device) -> None:
        self.num_envs, self.device, self.dt = num_envs, device, config.dt
        silence_warnings()
        self._nearby = NearbyBoxes(terrain.boxes, robot.reach) if terrain.boxes else None
        self._cells = np.full(num_envs, -1)
        box_count = self._nearby.count if self._nearby else 0
        model = build_model(config, robot, replace(terrain, boxes=terrain.boxes[:box_count]))
        self._lagged_feet = config.lagged_feet
        self._base = model.body(robot.base)
        self._robot_geoms = np.flatnonzero(model.body_rootid[model.geom_bodyid] == self._base.id)
        self._batch = Batch(model, num_envs, nthread=torch.get_num_threads())
        self._qpos, self._qvel, self._ctrl = (self._batch.bind(name) for name in ("qpos", "qvel", "ctrl"))
        self._torque = self._batch.bind("actuator_force")
        self._sensors = self._batch.bind("sensordata").reshape(num_envs, -1, 3)
        self._sensed = [robot.body_names.index(name) for name in _sensed_bodies(config, robot)]
        self._foot_count, self._body_count = len(robot.feet), len(robot.body_names)
        self._torque_range = self._batch.expand("actuator_forcerange")
        # Envs share working memory, so one that has not stepped since its reset holds another's forces.
        self._unstepped = np.ones(num_envs, dtype=bool)
        self._skipped = np.zeros(num_envs, dtype=bool)

    def set_dynamics(self, mask: Tensor, dynamics: Dynamics) -> None:
        if not len(envs := np.flatnonzero(_host(mask))):
            return
        new = {name: _host(value)[envs] for name, value in vars(dynamics).items()}
        field = self._batch.expand
        field("geom_friction")[envs[:, None], self._robot_geoms, 0] = new["friction"]
        field("body_mass")[envs, self._base.id] = self._base.mass + new["payload"][:, 0]
        field("body_ipos")[envs, self._base.id] = self._base.ipos + new["com_shift"]
        field("dof_frictionloss")[envs, 6:] = new["joint_friction"]
        field("actuator_gainprm")[envs, :, 0] = new["kp"]
        field("actuator_biasprm")[envs, :, 1] = -new["kp"]
        field("actuator_biasprm")[envs, :, 2] = -new["kd"]
        self._batch.set_const(envs)

    def reset(self, mask: Tensor, qpos: Tensor, qvel: Tensor) -> None:
        envs = np.flatnonzero(_host(mask))
        if len(envs):
            self._batch.reset(envs, stage=NO_STAGE)
            self._qpos[envs], self._qvel[envs] = _host(qpos)[envs], _host(qvel)[envs]
            self._bring_boxes()
            self._batch.forward(envs, stage=STAGE)
            self._unstepped[envs], self._skipped[envs] = True, False

    def skip_envs(self, mask: Tensor) -> None:
        self._skipped |= _host(mask)

    def push(self, velocity: Tensor) -> None:
        self._qvel[:, :3] += _host(velocity)

    def step(self, targets: Tensor, min_torque: Tensor, max_torque: Tensor) -> Tensor:
        self._torque_range[..., 0], self._torque_range[..., 1] = _host(min_torque), _host(max_torque)
        self._bring_boxes()
        controls = _host(targets)
        if early := len(controls) - (not self._lagged_feet):  # a rollout cannot bring the feet up to date
            self._batch.rollout(early, controls[:early].swapaxes(0, 1), record=())
        if not self._lagged_feet:
            self._ctrl[:] = controls[-1]
            self._batch.step(ids=np.flatnonzero(~self._skipped) if self._skipped.any() else None, stage=STAGE)
        self._unstepped[:] = False
        warned = self._batch.warning[:, DIVERGENCE_WARNINGS, 1].any(1)
        return torch.from_numpy(warned | ~(np.abs(self._qvel) < MAX_SPEED).all(1)).to(self.device)

    def read(self) -> Physics:
        # With the envs side by side in memory, torch's sums over joints and axes vectorise, as do its slices.
        arrays = [
            array.astype(np.float32, order="F") for array in (self._qpos, self._qvel, self._torque, self._sensors)
        ]
        forces = arrays[3][:, len(FOOT_SENSORS) * self._foot_count :]
        arrays[2][self._unstepped] = forces[self._unstepped] = 0
        arrays.append(np.zeros((self.num_envs, self._body_count, 3), np.float32, order="F"))
        arrays[4][:, self._sensed] = forces
        qpos, qvel, torque, sensors, bodies = (torch.from_numpy(array).to(self.device) for array in arrays)
        pos, vel, spin, *axes, force = sensors.split(self._foot_count, 1)[: len(FOOT_SENSORS) + 1]
        motion = qpos[:, :3], qpos[:, 3:7], qvel[:, :3], qvel[:, 3:6], qpos[:, 7:], qvel[:, 6:]
        return Physics(*motion, torque, pos, vel, force, bodies, torch.stack(axes, -1), spin, qpos[:, 7:])

    def state_dict(self) -> dict[str, Tensor]:
        return {"state": torch.tensor(self._batch.state)}

    def load_state_dict(self, state: dict[str, Tensor]) -> None:
        self._batch.state[:] = _host(state["state"])
        self._bring_boxes()
        self._batch.forward(stage=STAGE)
        self._unstepped[:] = True

    def _bring_boxes(self) -> None:
        """Swaps in the nearby boxes for each env whose robot has entered another cell.

        The boxes are the model's first shapes.
        """
        if (nearby := self._nearby) is None:
            return
        cells = nearby.locate(self._qpos[:, :2])
        if len(envs := np.flatnonzero(cells != self._cells)):
            self._cells, members = cells, nearby.members[cells[envs]]
            self._batch.expand("geom_pos")[envs, : nearby.count] = nearby.centres[members]
            self._batch.expand("geom_size")[envs, : nearby.count] = nearby.halves[members]
            self._batch.set_const(envs)


def silence_warnings() -> None:
    """Stops MuJoCo from printing each divergence, and from logging it to a file in the current folder."""
    if mujoco.get_mju_user_warning() is None:
        mujoco.set_mju_user_warning(lambda message: None)


def build_model(config: SimConfig, robot: Robot, terrain: Terrain) -> mujoco.MjModel:
    """The robot on its ground, with a PD actuator at each joint and sensors for the feet's motion and the forces."""
    spec = robot_spec(robot, config)
    spec.option.timestep = config.dt
    spec.option.gravity = config.gravity
    spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    spec.option.iterations = config.solver_iterations
    spec.option.ls_iterations = config.line_search_iterations
    spec.option.disableflags |= mujoco.mjtDisableBit.mjDSBL_ISLAND  # one robot is one island: no need to look

    shapes = [box_shape(box) for box in terrain.boxes]
    shapes.append({"type": mujoco.mjtGeom.mjGEOM_PLANE, "pos": [0, 0, terrain.floor], "size": [0, 0, 1]})
    if terrain.height_field is not None:
        shapes.append(height_field_shape(spec, terrain.height_field))
    for shape in shapes:
        spec.worldbody.add_geom(contype=0, conaffinity=GROUND_BIT, friction=[GROUND_FRICTION, 0, 0], **shape)

    for joint, limit in zip(robot.whole.joint_names, robot.whole.torque_limit.tolist(), strict=True):
        actuator = spec.add_actuator(target=joint, trntype=mujoco.mjtTrn.mjTRN_JOINT, forcerange=[-limit, limit])
        actuator.set_to_position(kp=1.0, kv=1.0)  # each env's gains come with its dynamics

    frame, body = mujoco.mjtObj.mjOBJ_XBODY, mujoco.mjtObj.mjOBJ_BODY
    for kind in FOOT_SENSORS:
        for foot in robot.feet:
            spec.add_sensor(type=kind, objtype=frame, objname=foot)
    net_force = [1 << int(mujoco.mjtConDataField.mjCONDATA_FORCE), 3, 1]  # data="force" reduce="netforce" num="1"
    for name in _sensed_bodies(config, robot):  # named second, it is what the force acts on
        between = {"objtype": body, "objname": "world", "reftype": body, "refname": name}
        spec.add_sensor(type=mujoco.mjtSensor.mjSENS_CONTACT, intprm=net_force, **between)
    return spec.compile()


def _sensed_bodies(config: SimConfig, robot: Robot) -> list[str]:
    """The bodies that can touch the ground, with the feet first."""
    return list(dict.fromkeys([*robot.feet, *(robot.body_names if config.collisions == "all" else ())]))


def _host(tensor: Tensor) -> np.ndarray:
    return tensor.numpy(force=True)


class NearbyBoxes:
    """The boxes within `reach` of each cell of a grid, padded to one count.

    MuJoCo's step visits every box of its model, so each env gets only these.
    """

    def __init__(self, boxes: tuple[Box, ...], reach: float) -> None:
        self.centres, sizes = (np.array([getattr(box, key) for box in (*boxes, NO_BOX)]) for key in ("centre", "size"))
        self.halves = sizes / 2
        low, high = np.stack([box.span + np.array([[-reach], [reach]]) for box in boxes], 1)
        self._origin = low.min(0)
        first, last = (((ends - self._origin) // CELL).astype(int) for ends in (low, high))
        self._shape = last.max(0) + 1
        members = np.full((*self._shape, len(boxes)), len(boxes), np.int16)
        for index, ((x0, y0), (x1, y1)) in enumerate(zip(first, last + 1, strict=True)):
            members[x0:x1, y0:y1, index] = index
        self.count = int((members < len(boxes)).sum(-1).max())
        self.members = np.sort(members.reshape(-1, len(boxes)))[:, : self.count].copy()  # [cell, count]

    def locate(self, points: np.ndarray) -> np.ndarray:
        """The cell of each of `points` [point, 2], or the nearest one."""
        x, y = np.nan_to_num((points - self._origin) / CELL).clip(0, self._shape - 1).astype(int).T
        return x * self._shape[1] + y
