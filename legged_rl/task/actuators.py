"""The actuation path from a joint target to a torque: latency, torque limits, and PD control or a model."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from legged_rl.compiler import PerEnv, repeat
from legged_rl.errors import UserError
from legged_rl.robot.model import Robot
from legged_rl.sim.protocol import Physics, Simulator

# From a physics step's target, the physics before it and the model's history, to a torque and the next history.
TorqueModel = Callable[[Tensor, Physics, Tensor], tuple[Tensor, Tensor]]


def substeps(control_dt: float, physics_dt: float) -> int:
    count = round(control_dt / physics_dt)
    if count < 1 or not math.isclose(count * physics_dt, control_dt):
        raise UserError(f"the control step ({control_dt:g} s) must be a whole number of sim.dt ({physics_dt:g} s)")
    return count


def speed_limit(robot: Robot) -> Tensor:
    if robot.speed_limit is None:
        raise UserError(f"a torque-speed curve needs robot.speed_limit, and robot '{robot.name}' has none")
    return robot.speed_limit


@dataclass(frozen=True)
class DriveResult(PerEnv):
    """The outcome of some physics steps."""

    step: Tensor  # [env, 1], the number of the next one
    diverged: Tensor  # [env]
    model_failed: Tensor  # [env]: the actuator model gave a torque that is not finite, before anything else went bad
    history: Tensor | None  # of the actuator model


class Motors:
    """Torque is bounded by `torque_limit` [env, joint]. It comes from the engine's PD control, or from a `model`.

    With a `speed_limit`, the torque that drives a joint on falls in a straight line to zero at that speed. The torque
    that brakes it stays whole.
    """

    def __init__(self, torque_limit: Tensor, speed_limit: Tensor | None, model: TorqueModel | None = None) -> None:
        self._limits, self._speed_limit, self._model = (-torque_limit, torque_limit), speed_limit, model

    def bounds(self, joint_vel: Tensor) -> tuple[Tensor, Tensor]:
        """The lowest and the highest torque."""
        if self._speed_limit is None:
            return self._limits
        (low, high), share = self._limits, joint_vel * self._speed_limit.reciprocal()
        return low * (1 + share).clamp(0, 1), high * (1 - share).clamp(0, 1)

    def drive(
        self, sim: Simulator, target_at: Callable[[Tensor], Tensor], steps: range, history: Tensor | None = None
    ) -> DriveResult:
        """Takes the physics `steps` of a control step. `target_at` gives the targets for their numbers."""
        first = torch.full_like(self._limits[0][:, :1], steps.start)
        no = torch.zeros_like(first[:, 0], dtype=torch.bool)
        # A joint can reach its speed limit within a control step, so each physics step looks.
        per_step = self._speed_limit is not None or self._model is not None
        if not per_step and not sim.compiled:  # such an engine is quicker when it is given all the steps at once
            numbers = torch.arange(steps.start, steps.stop, device=sim.device)[:, None, None]
            return DriveResult(first + len(steps), sim.step(target_at(numbers), *self._limits), no, history)

        def physics_step(before: DriveResult) -> DriveResult:
            target, bounds, failed, history = target_at(before.step), self._limits, no, before.history
            if per_step:
                physics = sim.read()
                bounds = self.bounds(physics.joint_vel.where(physics.joint_vel == physics.joint_vel, 0))
            if self._model and history is not None:
                torque, history = self._model(target, physics, history)
                failed = ~before.diverged & ~torque.isfinite().all(1)
                bounds = (torque.nan_to_num().clamp(*bounds),) * 2  # so that any engine applies exactly that torque
            diverged = before.diverged | failed | sim.step(target[None], *bounds)
            return DriveResult(before.step + 1, diverged, before.model_failed | failed, history)

        return repeat(len(steps), physics_step, DriveResult(first, no, no, history))


class DelayLine:
    """Delays each env's targets by its own latency. Its queue is [env, age, joint], newest first.

    A physics step during which a new target arrives gets the old and the new in proportion to their time. So any
    latency has its effect, however long the physics step is.
    """

    def __init__(self, control_dt: float, physics_dt: float, max_latency: float, device: torch.device | str) -> None:
        self.steps = range(substeps(control_dt, physics_dt))  # of physics, in a control step
        self._depth, self._physics_dt = math.ceil(max_latency / control_dt - 1e-9) + 1, physics_dt
        # Physics steps from when each target but the oldest was sent, to the end of this control step's first.
        self._since_sent = torch.arange(self._depth - 1.0, device=device) * len(self.steps) + 1

    def holding(self, target: Tensor) -> Tensor:
        """The queue when `target` [env, joint] has been held for ever."""
        return target[:, None].repeat(1, self._depth, 1)

    def send(self, queue: Tensor, target: Tensor) -> Tensor:
        return torch.cat([target[:, None], queue[:, :-1]], 1)

    def received(self, queue: Tensor, latency: Tensor, step: Tensor) -> Tensor:
        """What the motors get in the physics step numbered `step` [..., env, 1], with `latency` [env, 1]."""
        arrived = (self._since_sent - latency / self._physics_dt + step).clamp(0, 1)
        target = queue[:, -1].expand(*arrived.shape[:-1], -1)
        for age in range(self._depth - 1):
            target = target + arrived[..., age, None] * (queue[:, age] - queue[:, age + 1])
        return target
