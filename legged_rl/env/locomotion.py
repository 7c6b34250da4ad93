"""Velocity tracking, for any robot and any engine.

A step uses masks and fixed shapes throughout, so that it never waits for the device.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad

from legged_rl.config import Config, own_function
from legged_rl.env.actuator_model import ActuatorModel
from legged_rl.env.actuators import DelayLine, Motors, speed_limit
from legged_rl.env.camera import Camera
from legged_rl.env.commands import Commands
from legged_rl.env.control import Control
from legged_rl.env.faults import BOUND, Faults
from legged_rl.env.levels import Levels
from legged_rl.env.metrics import error_metrics, reward_shares
from legged_rl.env.observations import OBSERVATIONS
from legged_rl.env.observer import Observer
from legged_rl.env.own import import_functions
from legged_rl.env.randomisation import Variation, uniform
from legged_rl.env.rewards import REWARDS
from legged_rl.env.rotations import from_rotation_vector, tilt_frame
from legged_rl.env.scaling import fit
from legged_rl.env.state import State
from legged_rl.env.terminations import TERMINATIONS
from legged_rl.env.terms import REQUIRED
from legged_rl.errors import UserError
from legged_rl.robot.model import Robot
from legged_rl.rollout import Field, Rollout, Slot
from legged_rl.sim.protocol import Simulator
from legged_rl.terrain import Course, HeightMap, Terrain

SPAWN_HEIGHT = 1.1  # times the standing height, which leaves room for the legs' random offsets
FOOTPRINT = 0.9  # standing heights from the base. A robot starts above all the ground that near, or between its feet
SETTLING_TIME = 1.0  # s after a push or a new command, which the reported tracking errors leave out


class LocomotionEnv:
    """Follows `legged_rl.learn.Env`. After a step or a reset, `state` is the truth and `sensors` what was read."""

    _SAVED = ("_action", "_phase", "_steps_left", "_settling", "_ended", "_restarted")
    discrete = False
    clipped: Tensor | None = None

    def __init__(self, config: Config, robot: Robot, sim: Simulator, course: Course | None = None) -> None:
        import_functions(config)
        task, robot = fit(config.task, robot)
        self.task = task
        self._terrain = config.terrain
        self.sim = sim
        self.num_envs, self.device = count, device = sim.num_envs, sim.device
        self.robot = robot = robot.to(device)
        self.action_size = len(robot.joint_names)
        self._footprint = max(FOOTPRINT * robot.height, math.hypot(*robot.stance_size) / 2)
        self.control = Control(task, robot)
        self.commands = Commands(task.commands, robot, count, task.control_dt)
        self.ground = HeightMap(course.terrain if course else Terrain(), device)
        self.levels = Levels(course, config.terrain, count, task.control_dt, device) if course else None
        self.num_bins = self.commands.grid.size
        self._episode_steps = max(round(task.episode_length / task.control_dt), 1)
        self._delay = DelayLine(
            robot.default_joint_pos.repeat(count, 1), task.control_dt, sim.dt, task.randomisation.latency[1]
        )
        self._action = torch.zeros(count, self.action_size, device=device)
        self._phase = torch.zeros(count, 1, device=device)
        self._steps_left = torch.zeros(count, dtype=torch.long, device=device)
        self._settling = torch.zeros(count, device=device)  # s left
        self._ended = torch.zeros(count, dtype=torch.bool, device=device)  # on the last step
        self._restarted = torch.zeros_like(self._ended)  # since the last redraw of the variation
        self._actuator = ActuatorModel(task.actuator, robot, count) if task.actuator else None
        self._vary(~self._ended, Variation.draw(task.randomisation, robot, count))
        self.camera = Camera(task.camera, self.ground, task.control_dt, sim.read()) if task.camera else None
        self.images: tuple[str, ...] = ("depth",) if self.camera else ()
        self.state = self.sensors = self._read(self._action, ~self._ended)

        terms = config.observations()
        self.observer = Observer("actor", terms.actor, self.state, noisy=True)
        self._noisy = {"observation": self.observer}
        if config.teacher:
            teachers = config.of_teacher().observations().actor
            self._noisy["teacher_observation"] = Observer("actor", teachers, self.state, noisy=True)
        self._true = {"privileged": Observer("critic", terms.critic, self.state)}
        if terms.estimated:
            self._true["estimator_target"] = Observer("estimated", terms.estimated, self.state)
        observers = self._noisy | self._true
        mirrors = {name: observer.mirror() for name, observer in observers.items()} | {"action": robot.joint_mirror}
        self.mirrors = {name: matrix for name, matrix in mirrors.items() if matrix is not None and config.robot.mirror}
        self._noise = {name: observer.noise * task.sensor_noise for name, observer in self._noisy.items()}
        if not task.rewards:
            raise UserError("task.rewards needs at least one term")
        rewards = [REWARDS.bind(*term, {"weight": REQUIRED, "ramp_from": 1.0}) for term in task.rewards.items()]
        self._rewards = [function for function, _ in rewards]
        self._full_weights = torch.tensor([own["weight"] for _, own in rewards], device=device)
        self._ramp_from = torch.tensor([own["ramp_from"] for _, own in rewards], device=device)
        self._terminations = [TERMINATIONS.bind(*term, {})[0] for term in task.terminations.items()]
        for term in (*self._rewards, *self._terminations):  # one that needs what this task lacks says so now
            term(self.state)
        self.terms = {name: observer.sizes for name, observer in observers.items()}
        self._faults = Faults(self._quantities(), device)
        self._set_ramp(1.0)
        self._draw_starts()
        self.schema = {
            **{name: Field((observer.size,), observed=True) for name, observer in observers.items()},
            "bin": Field(dtype=torch.long, observed=True),
            "disturbed": Field(dtype=torch.bool),
            "settled": Field(dtype=torch.bool),
            "reward_terms": Field((len(rewards),)),
            "tracking_error": Field((2,)),
            "fault": Field(),
        }
        if self.camera:
            self.schema["depth"] = Field((*self.camera.shape, 1), torch.uint8, observed=True, period=self.camera.period)

    def reset(self, slot: Slot) -> None:
        everyone = torch.ones_like(self._ended)
        self._restart(everyone)
        # First episodes are cut short at random, so that time limits do not all fall in one rollout.
        self._steps_left = torch.randint_like(self._steps_left, 1, self._episode_steps + 1)
        self.commands.replace(everyone)
        self._draw_starts()
        self.state = self._read(self._action, everyone)
        self._ended = self._observe(slot, [], torch.empty_like(self._settling))

    def step(self, action: Tensor, slot: Slot) -> None:
        previous_action, self._action = self._action, self.control.limit(action)
        pushed = self._push()
        # A motor steers its encoder's reading to the target, so an offset moves the joint itself.
        target = self.control.target(self._action) - self.variation.encoder_offset
        targets = self._delay(target, self.variation.latency)
        if self._actuator:
            diverged = self._actuator.drive(self.sim, targets, self._motors, self.variation)
        else:
            diverged = self._motors.drive(self.sim, targets)
        flags = torch.stack([self._actuator.failed, diverged], 1) if self._actuator else diverged[:, None]
        motion = [self._action, flags * BOUND]
        self._phase = self.control.tick(self._phase, self.commands.value)
        self._steps_left = self._steps_left - 1

        restart = self._ended | diverged
        self._restart(restart)
        self.state = state = self._read(previous_action, restart)
        valid = ~restart
        fallen = torch.zeros_like(valid)
        for term in self._terminations:
            fallen |= term(state)
        terminated = fallen & valid
        crossed = self.levels.crossed(state) if self.levels else torch.zeros_like(valid)
        truncated = ((self._steps_left <= 0) | crossed) & valid & ~fallen
        self._ended = terminated | truncated
        if self.levels:
            self.levels.step(state, restart, fallen, crossed, self._ended)

        terms = torch.stack([term(state) for term in self._rewards], 1, out=slot["reward_terms"])
        terms.mul_(self._weights).masked_fill_(restart[:, None], 0)
        errors = torch.stack([state.planar_error, state.yaw_error], 1, out=slot["tracking_error"])
        disturbed = pushed | self.commands.step(errors, restart, self._ended)
        self._settling = (self._settling - self.task.control_dt).masked_fill(disturbed, SETTLING_TIME)
        self._settling = self._settling.masked_fill(restart, 0)
        self.state = replace(state, command=self.commands.value)

        # A step on which any number went bad does not count. Unless its env has just restarted, it does so next.
        bad = self._observe(slot, [*motion, terms], slot["fault"])
        self._ended |= bad & ~diverged
        counted = torch.logical_and(valid, ~bad, out=slot["valid"])
        for name, flag in (("terminated", terminated), ("truncated", truncated), ("settled", self._settling <= 0)):
            torch.logical_and(flag, counted, out=slot[name])
        torch.clamp(terms.masked_fill_(bad[:, None], 0).sum(1), min=0, out=slot["reward"])
        slot.write(disturbed=disturbed)

    def prepare(self, progress: float, total: Callable[[Tensor], Tensor] = torch.clone) -> None:
        """Moves the schedules and the curriculum, and redraws the robots that restarted in the last rollout."""
        self._set_ramp(min(progress / self.task.ramp, 1.0) if self.task.ramp else 1.0)
        self.commands.widen(total)
        self._draw_starts()
        drawn = Variation.draw(self.task.randomisation, self.robot, self.num_envs)
        self._vary(self._restarted, self.variation.updated(self._restarted, drawn))
        self._restarted = torch.zeros_like(self._restarted)

    def report(self, rollout: Rollout) -> dict[str, Tensor]:
        weights = self.commands.grid.weights
        return (
            reward_shares(rollout, list(self.task.rewards))
            | error_metrics(rollout, self.num_bins, self._true.get("estimator_target"))
            | self._faults.count(rollout["fault"])
            | (self.levels.report() if self.levels else {})
            | {"bins/weight": weights, "curriculum": weights.mean()}
        )

    def state_dict(self) -> dict[str, Any]:
        return {
            "sim": self.sim.state_dict(),
            "commands": self.commands.state_dict(),
            "variation": dict(vars(self.variation)),
            "delay": self._delay.queue,
            "levels": self.levels.state_dict() if self.levels else {},
            "camera": self.camera and self.camera.poses,
            "actuator": self._actuator and self._actuator.past,
        } | {name.lstrip("_"): getattr(self, name) for name in self._SAVED}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        variation = Variation(**{name: value.to(self.device) for name, value in state["variation"].items()})
        self._vary(torch.ones_like(self._ended), variation)
        self.sim.load_state_dict(state["sim"])
        self.commands.load_state_dict(state["commands"])
        if self.levels:
            self.levels.load_state_dict(state["levels"])
        if self.camera:
            self.camera.poses = state["camera"].to(self.device)
        if self._actuator:
            self._actuator.past = state["actuator"].to(self.device)
        self._delay.queue = state["delay"].to(self.device)
        for name in self._SAVED:
            setattr(self, name, state[name.lstrip("_")].to(self.device))

    def adopt_curriculum(self, state: dict[str, Any]) -> None:
        """That of another env's `state_dict`, if it has as many bins."""
        if len(weights := state["commands"]["weights"]) == self.num_bins:
            self.commands.grid.weights = weights.to(self.device)

    def why_not_loadable(self, state: dict[str, Any]) -> str | None:
        if state["sim"].keys() != self.sim.state_dict().keys():
            return "the engine is another"
        if (count := len(state["ended"])) != self.num_envs:
            return f"num_envs was {count}"
        return None

    def load_curricula(self, state: dict[str, Any]) -> None:
        self.adopt_curriculum(state)
        if self.levels:
            self.levels.adopt(state["levels"])

    def _quantities(self) -> list[tuple[str, int]]:
        """Those that a step checks, with their widths."""
        motors = [(self._actuator.label, 1)] if self._actuator else []
        rewards = [(REWARDS.label(name, own_function(name, own)), 1) for name, own in self.task.rewards.items()]
        observations = [
            (term.label or OBSERVATIONS.label(name), observer.sizes[name])
            for observer in (self._noisy | self._true).values()
            for name, term in observer.terms.items()
        ]
        return [("the action", self.action_size), *motors, ("the physics", 1), *rewards, *observations]

    def _set_ramp(self, level: float) -> None:
        self._weights = self._full_weights * (self._ramp_from + (1 - self._ramp_from) * level)
        pushes = self.task.pushes
        self._push_speed = pushes.speed * (pushes.ramp_from + (1 - pushes.ramp_from) * level)

    def _vary(self, changed: Tensor, variation: Variation) -> None:
        self.variation = variation
        dynamics = variation.dynamics(self.robot)
        if self._actuator:  # Genesis would go on damping by kd
            dynamics = replace(dynamics, kp=0 * dynamics.kp, kd=0 * dynamics.kd)
        self.sim.set_dynamics(changed, dynamics)
        top_speed = speed_limit(self.robot) if self.task.torque_speed_curve else None
        self._motors = Motors(self.robot.torque_limit * variation.motor_strength, top_speed)
        self._imu_frame = tilt_frame(variation.imu_tilt)

    def _push(self) -> Tensor:
        chosen = torch.rand(self.num_envs, 1, device=self.device) < self.task.control_dt / self.task.pushes.interval
        speed = self._push_speed * torch.rand_like(self._phase).sqrt() * chosen  # evenly over a disc
        if self.levels:
            speed = speed * (1 - (1 - self._terrain.hardest_push) * self.levels.difficulty[:, None])
        direction = self._within(torch.pi, 1)
        planar = speed * torch.cat([direction.cos(), direction.sin()], 1)
        self.sim.push(pad(planar, (0, 1)))
        return planar.any(1)

    def _draw_starts(self) -> None:
        """Each env's next first pose and next command. Few envs need either in a rollout, so steps draw neither."""
        robot, spawn = self.robot, self.task.spawn
        joints = (robot.default_joint_pos + self._within(spawn.joint_pos, self.action_size)).clamp(*robot.joint_range)
        position = pad(joints.new_full((self.num_envs, 1), SPAWN_HEIGHT * robot.height), (2, 0))
        heading = from_rotation_vector(pad(self._within(torch.pi, 1), (2, 0)))
        velocity = pad(self._within(spawn.velocity, 6), (0, self.action_size))
        if self.levels:
            position[:, :2] = self.levels.draw_offsets()
        self._start = torch.cat([position, heading, joints], 1), velocity
        self.commands.draw_next(self._terrain.crossing, self.levels.difficulty > 0 if self.levels else None)

    def _restart(self, mask: Tensor) -> None:
        """Everything that remembers the old episode is reset here, together."""
        qpos, qvel = self._start
        if self.levels:
            qpos = qpos + pad(self.levels.centre, (0, qpos.shape[1] - 2))
            qpos[:, 2] += self.ground.highest(qpos[:, :2], self._footprint)
        self.sim.reset(mask, qpos, qvel)
        self._delay.reset(mask, qpos[:, 7:])
        if self._actuator:
            self._actuator.reset(mask)
        self._action = self._action.masked_fill(mask[:, None], 0)
        self._phase = self._phase.masked_fill(mask[:, None], 0)
        self._steps_left = self._steps_left.masked_fill(mask, self._episode_steps)
        self._restarted = self._restarted | mask

    def _within(self, limit: float, width: int) -> Tensor:
        return uniform(-limit, limit, self.num_envs, width, device=self.device)

    def _read(self, previous_action: Tensor, restarted: Tensor) -> State:
        physics, own = self.sim.read(), (self.commands.value, self._action, previous_action, self._phase)
        if self.camera:
            self.camera.follow(physics, restarted)
        return State.read(self.robot, physics, self.ground, self.variation, *own)

    def _observe(self, slot: Slot, earlier: list[Tensor], fault: Tensor) -> Tensor:
        """Returns the envs in which the `earlier` values or the observations went bad."""
        self.sensors = self.state.measured(self._imu_frame)
        for name, observer in self._noisy.items():
            observer(self.sensors, out=slot[name]).addcmul_(self._within(1.0, observer.size), self._noise[name])
        for name, observer in self._true.items():
            observer(self.state, out=slot[name])
        slot.write(bin=self.commands.bin)
        if (camera := self.camera) and "depth" in slot:
            low, high = camera.config.latency
            latency = uniform(low, high, self.num_envs, device=self.device)
            depth = camera.noisy(camera.frame(latency), self.task.sensor_noise)
            slot["depth"].copy_(camera.nearness(depth).round_()[..., None])
        rows = [slot[name] for name in self.terms]
        bad = self._faults.find([*earlier, *rows], fault)
        for row in rows:
            row.nan_to_num_(0, 0, 0).clamp_(-BOUND, BOUND)
        return bad
