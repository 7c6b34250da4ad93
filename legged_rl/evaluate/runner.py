"""Running an export through a batch of trials, and recording what happens."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from legged_rl.deploy import Policy
from legged_rl.deploy.power import BRIDGE_DT, TRIP_COUNT
from legged_rl.evaluate.inputs import PolicyInputs
from legged_rl.robot.model import Robot
from legged_rl.robot.rotations import into_frame, tilt_frame, to_matrix
from legged_rl.robot.scale import GRAVITY
from legged_rl.settings import build
from legged_rl.settings.schema import CameraConfig, EvalConfig, SimConfig
from legged_rl.sim.engines import ENGINES
from legged_rl.sim.factory import make_simulator
from legged_rl.sim.protocol import Physics
from legged_rl.task.actuator_model import ActuatorModel
from legged_rl.task.actuators import DelayLine, Motors, speed_limit
from legged_rl.task.camera import Camera
from legged_rl.task.depth import DepthRenderer
from legged_rl.task.feet import Soles
from legged_rl.task.randomisation import DomainParams
from legged_rl.task.state import EpisodeState, State
from legged_rl.task.user_commands import UserCommands
from legged_rl.terrain import HeightMap, Terrain

PHYSICS_DT = 0.002  # s, or the nearest shorter step that fits the policy
SETTLE = 2.0  # s at the start of a trial, which its errors leave out
FALL_TILT = np.radians(72)
LOW_SHARE, LOW_SECONDS = 0.5, 0.25  # a base that stays below that share of its height for so long rests on folded legs
START_OFFSET = 0.05  # rad; the seed moves each joint by up to this

Sample = dict[str, Tensor]  # the part of a `Trace` that one control step makes


@dataclass(frozen=True)
class Trial:
    command: tuple[float, ...] = (0, 0, 0)  # the policy's further commands take their defaults
    next_command: tuple[float, ...] = ()
    change_time: float = math.inf  # to `next_command`
    latency: float = 0.0
    payload: float = 0.0
    friction: float = 0.8
    imu_tilt: tuple[float, float] = (0, 0)  # rad about x and y
    push: tuple[float, float] = (0, 0)  # step in world velocity
    push_time: float = 0.0
    start: tuple[float, float] = (0, 0)
    steered: bool = False  # the yaw command holds the robot on its line along x
    blanked: bool = False  # the camera gives no readings
    torque_speed_curve: bool = False  # even for a policy that was trained without


@dataclass(frozen=True)
class Trace:
    """What happened in a batch of trials, as arrays [physics step, trial, ...]."""

    position: np.ndarray  # [3]
    forward: np.ndarray  # [3], the base's x axis
    error: np.ndarray  # [3]: vx, vy and yaw rate in the body frame, less the command
    fallen: np.ndarray
    tripped: np.ndarray  # whether the power cut-off has tripped by now. The simulated robot goes on
    power: np.ndarray  # summed absolute joint power
    saturation: np.ndarray  # share of joints at their torque limit
    target: np.ndarray  # [joint], as the policy last gave it
    foot_pos: np.ndarray  # [foot, 3], of the sole's middle, at the height of its lowest point
    foot_vel: np.ndarray  # [foot, 3], of that lowest point
    foot_contact: np.ndarray  # [foot]
    dt: float  # s from one row to the next

    def select(self, trials: slice = slice(None), after: float = 0.0) -> "Trace":
        arrays = {name: array[round(after / self.dt) :, trials] for name, array in vars(self).items() if name != "dt"}
        return Trace(**arrays, dt=self.dt)


class TrialRunner:
    """Runs a policy through a batch of trials, on the robot that it was trained for, without randomisation.

    With `user_commands`, those columns of a command are as they were drawn. Without, the policy reads them as they are.
    """

    def __init__(
        self,
        policy: Policy,
        robot: Robot,
        config: EvalConfig,
        trials: list[Trial],
        terrain: Terrain,
        user_commands: UserCommands | None = None,
    ) -> None:
        self._policy, self._robot = policy, robot.to(config.device)
        self.control_dt: float = policy.manifest["control_dt"]
        defaults = tuple(policy.command())
        trials = [
            replace(trial, command=_filled(trial.command, defaults), next_command=_filled(trial.next_command, defaults))
            for trial in trials
        ]
        self._trials = {
            name: torch.tensor(
                [getattr(trial, name) for trial in trials], dtype=torch.float32, device=config.device
            ).reshape(len(trials), -1)
            for name in vars(trials[0])
        }
        self._inputs, self._user_commands, names = PolicyInputs(policy, self._robot), user_commands, robot.joint_names
        self._ground = HeightMap(terrain, config.device)
        self._imu_frame = tilt_frame(self._trials["imu_tilt"])

        period = policy.manifest.get("actuator_dt", self.control_dt)  # for which a target or a torque is held
        self.dt = period / math.ceil(period / PHYSICS_DT - 1e-9)
        iterations = ENGINES[config.sim].eval_iterations or ENGINES[config.sim].solver_iterations
        physics = SimConfig(
            config.sim, self.dt, "all", iterations, 50, [0, 0, -GRAVITY], lagged_feet=False, self_collisions=True
        )
        self._sim = make_simulator(physics, robot, terrain, len(trials), config.device)
        self._everyone = torch.ones(len(trials), dtype=torch.bool, device=config.device)
        changes = {name: self._trials[name] for name in ("friction", "payload", "latency", "imu_tilt")}
        self._variation = replace(DomainParams.nominal(self._robot, len(trials)), **changes)
        settings = policy.manifest.get("actuator")
        self._model = ActuatorModel(settings, self._robot, period, len(trials)) if settings else None
        self._model_steps = round(period / self.dt)
        curved = self._trials["torque_speed_curve"].bool() | bool(policy.manifest.get("torque_speed_curve"))
        top_speed = speed_limit(self._robot).where(curved, torch.inf) if curved.any() else None
        self._motors = Motors(self._robot.torque_limit * self._variation.strength(self._robot), top_speed)
        offsets = np.random.default_rng(config.seed).uniform(-START_OFFSET, START_OFFSET, (len(trials), len(names)))
        joints = self._robot.default_joint_pos + self._robot.kp.new_tensor(offsets)
        upright = joints.new_tensor([1.03 * robot.height, 1, 0, 0, 0]).expand(len(trials), -1)
        qpos = torch.cat([self._trials["start"], upright, joints], 1)
        qpos[:, 2] += self._ground(*self._trials["start"].T)
        self._start = qpos, torch.zeros_like(qpos[:, 1:])
        self._latency = self._variation.delay(self._robot)
        self._delay = DelayLine(self.control_dt, self.dt, float(self._latency.max()), config.device)
        self._renderer = self._make_renderer(len(trials))
        self.camera = self._renderer.camera if self._renderer else None

    def run(self, seconds: float, brief: bool = False, decided: Callable[[Sample], Tensor] | None = None) -> Trace:
        """The trials, from their start. What follows the sample in which one is `decided` means nothing, and the trace
        ends once all are.
        """
        trials, samples = self._trials, list[Sample]()
        push_step = (trials["push_time"] / self.control_dt).round()
        self.restart()
        parked = ~self._everyone
        for step in range(round(seconds / self.control_dt)):
            command = trials["command"].where(step * self.control_dt < trials["change_time"], trials["next_command"])
            samples.append(self.step(command, trials["push"] * (push_step == step), brief))
            if decided and (fresh := decided(samples[-1]) & ~parked).any():
                self._park(fresh, seconds)
                parked |= fresh
                if parked.all():
                    break
        return Trace(**joined(samples), dt=self.control_dt if brief else self.dt)

    def restart(self, start: tuple[Tensor, Tensor] | None = None, limp: float = 0.0) -> None:
        """Restarts the trials from `start`, a qpos and a qvel, or else standing.

        The motors are off for `limp` s first.
        """
        self._sim.reset(self._everyone, *(start or self._start))
        self.hand_over(None)
        off = torch.zeros_like(self._start[0][:, 7:])
        if count := round(limp / self.dt):
            self._sim.step(off.expand(count, -1, -1), off, off)
        self.physics, self._steps = self._sim.read(), 0
        self._sent, self.images = self._delay.holding(self.physics.joint_pos), dict[str, Tensor]()
        self._past = EpisodeState.at_start(self.physics.joint_vel)
        self._overload = self._low_for = torch.zeros_like(off[:, 0])
        self._tripped = ~self._everyone
        if self._model:
            self._history = self._model.no_history(len(off))
        if self._renderer:
            self._poses = self._renderer.camera.holding(self.physics)

    def hand_over(self, policy: Policy | None) -> None:
        """Gives control to another policy with the same joints and control step, or back to the first for None.

        The policy's state is reset.
        """
        self._active, robot = PolicyInputs(policy, self._robot) if policy else self._inputs, self._robot
        self._active.reset()
        if policy:
            kp, kd = (robot.kp.new_tensor(policy.manifest[key])[self._active.from_policy] for key in ("kp", "kd"))
            robot = replace(robot, kp=kp, kd=kd)
        self._sim.set_dynamics(self._everyone, self._variation.dynamics(robot, pd_control=not self._model))

    def state(self, command: Tensor) -> State:
        """The true state now, as terms read it."""
        robot, setup = self._robot, self._active.setup
        state = State.read(robot, setup, self.physics, self._ground, self._variation, command, self._past)
        return self._user_commands.followed(state) if self._user_commands and self._active is self._inputs else state

    def step(self, command: Tensor, push: Tensor, brief: bool = False) -> Sample:
        """Takes one control step. It samples each physics step or, if `brief`, only the last, which is quicker."""
        sim, trials = self._sim, self._trials
        if self._renderer:
            camera = self._renderer.camera
            self._poses = camera.follow(self._poses, self.physics, ~self._everyone)
            if self._steps % camera.period == 0:
                latency = torch.full_like(command[:, 0], sum(camera.config.latency) / 2)
                self.images = {"depth": self._renderer.frame(self._poses, latency) * (1 - trials["blanked"][..., None])}
        self._steps += 1
        command, target, lost = self._act(command.clone())
        (phase, action), past = self._active.clock_and_action(command), self._past
        self._past = EpisodeState(action, past.action, phase, past.steps + 1, self.physics.joint_vel, past.terminated)
        sim.push(pad(push, (0, 1)))
        self._sent, steps = self._delay.send(self._sent, target), self._delay.steps
        numbers = torch.arange(len(steps), device=sim.device)[:, None, None]
        rows = []
        for index, sent in enumerate(self._delay.received(self._sent, self._latency, numbers).split(1)):
            bounds = self._motors.bounds(self.physics.joint_vel)
            if self._model:
                if index % self._model_steps == 0:
                    torque, self._history = self._model.torque(self._variation, sent[0], self.physics, self._history)
                lost = lost | ~torque.isfinite().all(1)
                diverged = sim.step(sent, *[torque.nan_to_num().clamp(*bounds)] * 2)
            else:
                diverged = sim.step(sent, *bounds)
            if diverged.any():
                sim.reset(diverged, *self._start)
            self.physics = sim.read()
            lost = lost | diverged
            rows.append((lost, self._watch_power(), *bounds, *vars(self.physics).values()))
        rows = rows[-1:] if brief else rows
        diverged, tripped, low, high, *physics = map(torch.cat, zip(*rows, strict=True))
        down = (diverged.view(len(rows), -1) | self._on_its_belly()).flatten()
        self.seen = Physics(*physics)  # with the looks end to end
        sample = self._sample(command.repeat(len(rows), 1), target.repeat(len(rows), 1), down, (low, high))
        self.lost = lost  # the trials whose physics diverged in this step, or whose targets were not finite
        return {name: values.unflatten(0, (len(rows), -1)) for name, values in (sample | {"tripped": tripped}).items()}

    def pose(self) -> Tensor:
        """[trial, 7 + every joint]: the base's position and quaternion, and the joints in the robot's order."""
        return self.physics.pose()

    def _park(self, trials: Tensor, seconds: float) -> None:
        """Lifts finished trials into the air. An engine that goes on stepping them is far quicker without contacts."""
        aloft = self._start[0].clone()
        aloft[:, 2] = GRAVITY * seconds**2
        self._sim.reset(trials, aloft, self._start[1])
        self._sim.skip_envs(trials)

    def _watch_power(self) -> Tensor:
        """The trials in which the cut-off has tripped, after one more physics step."""
        if limit := self._robot.power_limit:
            self._overload, tripped = overload(self._overload, _power(self.physics) > limit, self.dt)
            self._tripped = self._tripped | tripped
        return self._tripped

    def _on_its_belly(self) -> Tensor:
        """Returns the trials whose robot lies on the ground, and is called once every control step.

        On stairs the ground below the base may be a step above that below the feet.
        """
        physics, robot = self.physics, self._robot
        below_feet = self._ground(*physics.foot_pos[..., :2].unbind(-1)).mean(1)
        height = physics.base_pos[:, 2] - self._ground(*physics.base_pos[:, :2].T).minimum(below_feet)
        self._low_for = (self._low_for + self.control_dt) * (height < LOW_SHARE * robot.height)
        return (height < robot.belly_height) | (self._low_for > LOW_SECONDS)

    def _make_renderer(self, count: int) -> DepthRenderer | None:
        manifest = self._policy.manifest
        if "depth" not in manifest["inputs"]:
            return None
        config = build(CameraConfig, manifest.get("camera"), "the policy's camera.")
        return DepthRenderer(Camera(config, self.control_dt, self._sim.device), self._ground, count, 0.0)

    def _act(self, command: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The command after steering, the targets, and the trials in which those are not finite, which is a fall."""
        physics = self.physics
        frame = to_matrix(physics.base_quat)
        heading = torch.atan2(frame[:, 1, 0], frame[:, 0, 0])
        off_line = physics.base_pos[:, 1] - self._trials["start"][:, 1]
        command[:, 2] += self._trials["steered"][:, 0] * (-2 * heading - off_line).clamp(-1, 1)
        target = self._active.act(self.state(command).measured(self._imu_frame), self.images)
        lost = ~target.isfinite().all(1)
        if lost.any():
            self._active.policy.reset(lost.cpu().numpy())
            target = target.where(~lost[:, None], self._robot.default_joint_pos)
        return command, target.clamp(*self._robot.target_range), lost

    def _sample(self, command: Tensor, target: Tensor, down: Tensor, bounds: tuple[Tensor, Tensor]) -> Sample:
        physics = self.seen
        (low, high), torque = bounds, physics.joint_torque
        frame = to_matrix(physics.base_quat)
        soles = Soles.of(self._robot, physics.foot_pos, physics.foot_vel, physics.foot_axes, physics.foot_ang_vel)
        velocity = torch.cat([into_frame(frame, physics.base_world_vel)[:, :2], physics.base_ang_vel[:, 2:]], 1)
        return {
            "position": physics.base_pos,
            "forward": frame[:, :, 0].clone(),  # a view would keep its whole source alive
            "error": velocity - command[:, :3],
            "fallen": down | (frame[:, 2, 2] < np.cos(FALL_TILT)),
            "power": _power(physics),
            "saturation": ((torque <= 0.999 * low) | (torque >= 0.999 * high)).float().mean(1),
            "target": target,
            "foot_pos": torch.cat([soles.pos[..., :2].mean(2), soles.pos[..., 2:].amin(2)], -1),
            "foot_vel": soles.vel.take_along_dim(soles.pos[..., 2:].argmin(2, keepdim=True), 2)[:, :, 0],
            "foot_contact": physics.foot_force.norm(dim=-1) > self._robot.contact_force,
        }


def joined(samples: list[Sample]) -> dict[str, np.ndarray]:
    return {name: torch.cat([sample[name] for sample in samples]).cpu().numpy() for name in samples[0]}


def overload(count: Tensor, above: Tensor, dt: float) -> tuple[Tensor, Tensor]:
    """The cut-off's count after a step of `dt` that was `above` the power limit or not, and whether it trips."""
    count = (count + 2 * above - 1).clamp(min=0)
    return count, count >= round(TRIP_COUNT * BRIDGE_DT / dt)


def _power(physics: Physics) -> Tensor:
    return (physics.joint_torque * physics.joint_vel).abs().sum(1)


def _filled(command: tuple[float, ...], defaults: tuple[float, ...]) -> tuple[float, ...]:
    return command + defaults[len(command) :]
