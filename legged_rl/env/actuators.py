"""The way from a joint target to the motors."""

import math

import torch
from torch import Tensor

from legged_rl.errors import UserError
from legged_rl.robot.model import Robot
from legged_rl.sim.protocol import Simulator


def substeps(control_dt: float, physics_dt: float) -> int:
    count = round(control_dt / physics_dt)
    if count < 1 or not math.isclose(count * physics_dt, control_dt):
        raise UserError(f"the control step ({control_dt:g} s) must be a whole number of sim.dt ({physics_dt:g} s)")
    return count


def speed_limit(robot: Robot) -> Tensor:
    if robot.speed_limit is None:
        raise UserError(f"a torque-speed curve needs robot.speed_limit, and robot '{robot.name}' has none")
    return robot.speed_limit


class Motors:
    """Torque is bounded by `torque_limit` [env, joint].

    With a `speed_limit`, the torque that drives a joint on falls in a straight line to zero at that speed. The torque
    that brakes it stays whole.
    """

    def __init__(self, torque_limit: Tensor, speed_limit: Tensor | None) -> None:
        self._limits, self._speed_limit = (-torque_limit, torque_limit), speed_limit

    def bounds(self, joint_vel: Tensor) -> tuple[Tensor, Tensor]:
        """The lowest and the highest torque."""
        if self._speed_limit is None:
            return self._limits
        (low, high), share = self._limits, joint_vel / self._speed_limit
        return low * (1 + share).clamp(0, 1), high * (1 - share).clamp(0, 1)

    def drive(self, sim: Simulator, targets: Tensor) -> Tensor:
        """As `Simulator.step`. A joint can reach its speed limit within a control step, so each physics step looks."""
        if self._speed_limit is None:
            return sim.step(targets, *self._limits)
        diverged = torch.zeros(sim.num_envs, dtype=torch.bool, device=sim.device)
        for target in targets.split(1):
            diverged |= sim.step(target, *self.bounds(sim.read().joint_vel.nan_to_num()))
        return diverged


class DelayLine:
    """Delays each env's targets by its own latency.

    A physics step during which a new target arrives gets the old and the new in proportion to their time. So any
    latency has its effect, however long the physics step is.
    """

    def __init__(self, initial: Tensor, control_dt: float, physics_dt: float, max_latency: float) -> None:
        depth = math.ceil(max_latency / control_dt - 1e-9) + 1
        self.queue = initial.repeat(depth, 1, 1)  # [age, env, joint], newest first
        self._physics_dt = physics_dt
        ends = (torch.arange(substeps(control_dt, physics_dt), device=initial.device) + 1) * physics_dt
        ages = torch.arange(depth, device=initial.device) * control_dt
        self._since_sent = (ends[:, None] + ages)[:, :-1, None, None]  # [step, age, 1, 1], at the step's end

    def reset(self, mask: Tensor, target: Tensor) -> None:
        """As if `target` had been held for ever."""
        self.queue = torch.where(mask[:, None], target, self.queue)

    def __call__(self, target: Tensor, latency: Tensor) -> Tensor:
        """Sends `target` [env, joint] with `latency` [env, 1]. Returns what the motors get: [step, env, joint]."""
        self.queue = torch.cat([target[None], self.queue[:-1]])
        arrived = ((self._since_sent - latency) / self._physics_dt).clamp(0, 1)
        return self.queue[-1] + (arrived * (self.queue[:-1] - self.queue[1:])).sum(1)
