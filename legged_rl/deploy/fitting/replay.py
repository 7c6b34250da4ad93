"""Playing a log's targets to many candidate robots at once."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

import mujoco
import numpy as np
import torch
from scipy.interpolate import make_interp_spline
from scipy.spatial.transform import Rotation
from torch import Tensor

from legged_rl.compiler import Program, target_for
from legged_rl.deploy.fitting.log import Log
from legged_rl.deploy.fitting.windows import Window
from legged_rl.robot.model import Robot
from legged_rl.robot.scale import GRAVITY
from legged_rl.settings.schema import SimConfig
from legged_rl.sim.native.candidates import CandidateSimulator
from legged_rl.sim.protocol import Dynamics

DT = 0.001  # s. The integrator leads a real robot by half a step, which goes into the latency
MAX_LATENCY = 0.1  # s
PHYSICS = SimConfig("native", DT, "feet", 4, None, [0, 0, -GRAVITY], lagged_feet=False, self_collisions=False)
SPEED_SPAN = 0.012  # s on either side of a window's start, over which the joints' speeds are measured
STANCE = 0.01  # m. A foot this near the lowest one is taken to be at rest on the ground
OFFSETS = 9  # the base's height, its roll and pitch, its velocity and its spin
UP = np.array([0.0, 0, 1])


@dataclass(frozen=True)
class Candidates:
    """Candidate robots, as arrays [candidate, joint] or [candidate, 1] in the units of `robot.yaml`."""

    latency: np.ndarray
    joint_damping: np.ndarray
    joint_friction: np.ndarray
    armature: np.ndarray
    motor_strength: np.ndarray
    ground_friction: np.ndarray


class Replayer:
    """Plays a log, which must have its gains, to candidate robots.

    With `fixed` the base is held level in the air, and otherwise it walks on level ground.
    """

    def __init__(self, log: Log, robot: Robot, fixed: bool) -> None:
        self._log, self._robot, self._fixed, self._lead = log, robot, fixed, round(MAX_LATENCY / DT) + 3
        self._model = mujoco.MjModel.from_xml_string(robot.mjcf)
        self._engine, self._start = cache(partial(_Engine, robot, fixed)), cache(self._measured_start)

    def __call__(self, candidates: Candidates, windows: Sequence[Window], offsets: np.ndarray) -> list[np.ndarray]:
        """Returns the joint angles [candidate, row, joint] at the rows of each window.

        `offsets` [window, candidate, OFFSETS] are added to a walking base's start.
        """
        count = len(candidates.latency)
        times = [self._log.time[window.rows] - self._log.time[window.first] for window in windows]
        steps = int(max(time[-1] for time in times) / DT) + 1
        commands = torch.tensor(
            np.concatenate([self._commands(window, steps) for window in windows]), dtype=torch.float32
        )
        starts = np.array([self._start(window) for window in windows]).repeat(count, 0)
        if not self._fixed:
            rise, tilt, speeds = np.split(offsets.reshape(len(starts), -1), [1, 3], 1)
            turned = Rotation.from_rotvec(np.pad(tilt, ((0, 0), (0, 1)))) * Rotation.from_quat(
                starts[:, 3:7], scalar_first=True
            )
            starts[:, 2:3], starts[:, 3:7] = starts[:, 2:3] + rise, turned.as_quat(scalar_first=True)
            starts[:, self._model.nq : self._model.nq + 6] += speeds
        envs = {name: torch.tensor(values).float().repeat(len(windows), 1) for name, values in vars(candidates).items()}
        engine = self._engine(count * len(windows))
        engine.restart(envs, *torch.tensor(starts).float().split([self._model.nq, self._model.nv], 1))

        # A step during which a new command arrives gets the old and the new in proportion, as in training.
        delay = envs["latency"] / DT
        first = torch.arange(len(windows)).repeat_interleave(count) * (self._lead + steps) + self._lead
        rows, older = first - delay[:, 0].long(), delay.frac()[..., None]
        path = torch.empty(steps + 1, len(rows), len(self._robot.joint_names))
        path[0], before = engine.sim.joint_pos(), commands.index_select(0, rows - 1)
        for step in range(steps):
            now = commands.index_select(0, rows + step)
            engine.step(now, before, older, envs["motor_strength"], out={"joint_pos": path[step + 1]})
            before = now
        angles = np.nan_to_num(path.numpy(), copy=False).reshape(steps + 1, len(windows), count, -1)
        return [_at(time / DT, angles[:, index]).swapaxes(0, 1) for index, time in enumerate(times)]

    def _commands(self, window: Window, steps: int) -> np.ndarray:
        """[step, 3, joint]: the mean of kp, kd and kp times the target over each step, from `_lead` steps early."""
        log, rows = self._log, window.stretch
        assert log.kp is not None and log.kd is not None
        edges = log.time[window.first] + DT * np.arange(-self._lead, steps + 1)
        first, last = rows.start + np.searchsorted(log.time[rows], edges[[0, -1]], "right")
        rows = slice(max(first - 1, rows.start), last)
        target = log.target[rows].clip(*self._robot.target_range.numpy())
        held = np.stack([log.kp[rows], log.kd[rows], log.kp[rows] * target], 1)
        changes = np.array([edges[0] - DT, *log.time[rows][1:], edges[-1] + DT])
        integral = np.cumsum([0 * held[0], *(held * np.diff(changes)[:, None, None])], 0)
        return np.diff(make_interp_spline(changes, integral, k=1)(edges), axis=0) / DT

    def _measured_start(self, window: Window) -> np.ndarray:
        """qpos and qvel. A walking base gets its height and its speed from the feet that are on the ground."""
        log, row, model, data = self._log, window.first, self._model, mujoco.MjData(self._model)
        offsets = log.time[window.stretch] - log.time[row]
        near = np.abs(offsets) <= max(SPEED_SPAN, 1.5 * np.median(np.diff(offsets)), np.sort(np.abs(offsets))[1])
        data.qvel[6:] = np.polyfit(offsets[near], log.pos[window.stretch][near], 1)[0]
        data.qpos[7:] = log.pos[row]
        if log.gravity is not None:
            data.qpos[3:7] = Rotation.align_vectors(UP, -log.gravity[row])[0].as_quat(scalar_first=True)
        if not self._fixed:
            data.qvel[3:6] = 0 if log.gyro is None else log.gyro[row]
            mujoco.mj_forward(model, data)
            feet = [model.body(foot).id for foot in self._robot.feet]
            soles = data.xpos[feet, 2] - self._robot.foot_radius.numpy()
            speeds = np.zeros((len(feet), 6))
            for foot, speed in zip(feet, speeds, strict=True):
                mujoco.mj_objectVelocity(model, data, mujoco.mjtObj.mjOBJ_XBODY, foot, speed, 0)
            data.qpos[2] -= soles.min()
            data.qvel[:3] = -speeds[soles < soles.min() + STANCE, 3:].mean(0)
        return np.concatenate([data.qpos, data.qvel])


class _Engine:
    """One physics step of `num_envs` candidates, as one kernel."""

    def __init__(self, robot: Robot, fixed: bool, num_envs: int) -> None:
        self.sim, self._robot = CandidateSimulator(PHYSICS, robot, num_envs, fixed), robot
        self.step = Program(self._step, num_envs, target_for(self.sim.device))

    def restart(self, envs: dict[str, Tensor], qpos: Tensor, qvel: Tensor) -> None:
        everyone, dynamics = torch.ones(len(qpos), dtype=torch.bool), Dynamics.nominal(self._robot, len(qpos))
        frictions = {"friction": envs["ground_friction"], "joint_friction": envs["joint_friction"]}
        self.sim.set_dynamics(everyone, replace(dynamics, **frictions))
        self.sim.set_joints(envs["armature"], envs["joint_damping"])
        self.sim.reset(everyone, qpos, qvel)

    def _step(self, now: Tensor, before: Tensor, older: Tensor, strength: Tensor) -> dict[str, Tensor]:
        kp, kd, pull = (now + older * (before - now)).unbind(1)
        self.sim.set_gains(kp * strength, kd * strength)
        limit = self._robot.torque_limit * strength
        self.sim.step((pull / kp.clamp(min=1e-6))[None], -limit, limit)
        return {"joint_pos": self.sim.joint_pos()}


def _at(steps: np.ndarray, path: np.ndarray) -> np.ndarray:
    """Interpolates linearly between the path's rows."""
    whole, share = steps.astype(int), (steps % 1).astype(np.float32)[:, None, None]
    return path[whole] + share * (path[whole + 1] - path[whole])
