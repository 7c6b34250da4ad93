"""The env: a task's step, with the memory that it runs on."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from legged_rl.compiler import Program, Table, map_tensors, named_tensors, target_for
from legged_rl.env.memory import Schedules
from legged_rl.env.metrics import error_metrics, reward_shares
from legged_rl.env.step import Fields, Step
from legged_rl.errors import UserError
from legged_rl.robot.rotations import tilt_frame
from legged_rl.robot.scale import Scale
from legged_rl.rollout import Rollout, Slot
from legged_rl.sim.protocol import Simulator
from legged_rl.task.depth import DepthRenderer
from legged_rl.task.description import Task
from legged_rl.task.state import State
from legged_rl.task.terrain_curriculum import TerrainCurriculum
from legged_rl.terrain import Course, HeightMap, Terrain

STEPS_BEFORE_COMPARING = 15  # by when robots have landed, so that comparing with the CPU covers the contacts


class LocomotionEnv:
    """Many robots on one task, as a `legged_rl.learn.Env`. Its tensors are allocated once, and keep their addresses."""

    def __init__(self, task: Task, sim: Simulator, course: Course | None) -> None:
        self.task, self.sim, self.robot = task, sim, task.robot
        self.num_envs, self.device = sim.num_envs, sim.device
        self.action_size, self.discrete, self.clipped = task.action_size, task.discrete, task.clipped
        self.num_bins, self.schema, self.images = task.num_bins, task.schema, task.images
        self.mirrors, self.terms = task.mirrors, task.terms
        self.schedules = Schedules.at_start(task.commands.grid.weights_at_start)
        target = target_for(self.device) if sim.compiled else None
        block = target.block if target else self.num_envs
        self.ground = HeightMap(course.terrain if course else Terrain(), self.device)
        self.terrain_curriculum = None
        if course:
            self.terrain_curriculum = TerrainCurriculum(
                course, task.terrain, self.num_envs, block, task.config.control_dt, self.device
            )
        self.renderer = task.camera and DepthRenderer(task.camera, self.ground, self.num_envs, task.config.sensor_noise)
        self._step = Step(task, sim, self.schedules, self.ground, self.terrain_curriculum)
        memory, _ = self._step.start(self.terrain_curriculum.first_tiles() if self.terrain_curriculum else None)
        self.memory, self.episode_steps = Table(memory, block), self._step.episode_steps
        self._restart_program = Program(self._restart, self.num_envs, target) if target else None
        self.program: Program | None = None
        self._state_program: Program | None = None
        if target:
            self._state_program = Program(lambda: dict(named_tensors(self._read_state())), self.num_envs, target)
            self.program = Program(self._advance, self.num_envs, target)
            self.program.build(memory.episode.action)
            if target.device.type != "cpu":
                self.compare_with_cpu()
        self.replayable = self.program is not None and not self.program.calls_python

    @property
    def notes(self) -> list[str]:
        """Sentences for the user, on how the task was fitted to the robot."""
        scale, notes = self.robot.scale, []
        if self.task.why_no_mirror:
            notes.append(f"It trains without symmetry, which is slower, since {self.task.why_no_mirror}.")
        if scale != Scale():
            factors = f"lengths by {scale.length:g}, speeds by {scale.pace:.2g}, masses by {scale.mass:g}"
            notes.append(f"The task is scaled from a Go1: {factors}")
        return notes

    @cached_property
    def state(self) -> State:
        """The truth, after the last step or reset. Later steps leave it as it is."""
        if not self._state_program:
            return self._read_state()
        tensors = iter(self._state_program().values())
        return map_tensors(lambda _: next(tensors), self.task.example)

    @property
    def sensors(self) -> State:
        """The state as the robots' own sensors read it, with their biases but without their noise."""
        return self.state.measured(tilt_frame(self.state.variation.imu_tilt))

    @property
    def time_left(self) -> Tensor:
        """The control steps [env] until each episode's time limit."""
        return self.memory["episode.steps_left"]

    @time_left.setter
    def time_left(self, steps: Tensor) -> None:
        self.memory["episode.steps_left"] = steps

    def reset(self, slot: Slot) -> None:
        memory, fields = self._step.start(self.memory.read().tile)
        self.memory.write(memory)
        slot.write(**fields)
        self._finish(slot)

    def step(self, action: Tensor, slot: Slot) -> None:
        wanted = [self.num_envs, self.action_size]
        if not torch.is_tensor(action):
            raise UserError(f"the action must be a tensor {wanted}, not a {type(action).__name__}")
        if list(action.shape) != wanted or not action.is_floating_point() or action.device.type != self.device.type:
            raise UserError(
                f"the action must be a tensor {wanted} of floats on {self.device}, not {list(action.shape)} of "
                f"{action.dtype} on {action.device}"
            )
        action = action.detach().to(torch.float32)
        if self.program:
            self.program(action, out=slot)  # type: ignore[arg-type]
        else:
            slot.write(**self._advance(action))
        self._finish(slot)

    def end_episodes(self, mask: Tensor) -> None:
        """Makes the masked envs reset on their next step."""
        self.memory["ended"] = self.memory["ended"] | mask

    def restart_ended(self, slot: Slot) -> None:
        """Resets the envs whose episode has ended, without a step.

        The observed fields that it writes hold only for the envs whose episode had ended.
        """
        if self._restart_program:
            self._restart_program(out=slot)  # type: ignore[arg-type]
        else:
            slot.write(**self._restart())
        self._finish(slot)

    def prepare(self, progress: float, total: Callable[[Tensor], Tensor] = torch.clone) -> None:
        """Moves the ramp, and opens the bins around those in which a command has succeeded on any rank."""
        vars(self).pop("state", None)  # replayed steps run no Python, and so cannot do this
        schedules, config = self.schedules, self.task.config
        schedules.ramp.fill_(min(progress / config.ramp, 1.0) if config.ramp else 1.0)
        succeeded, gain = total(schedules.bin_successes) > 0, config.commands.weight_gain
        schedules.set_bin_weights(self.task.commands.grid.widened(schedules.bin_weights, succeeded, gain))
        schedules.bin_successes.zero_()

    def report(self, rollout: Rollout) -> dict[str, Tensor]:
        weights, tracks = self.schedules.bin_weights.clone(), self.task.commands.has_velocity
        return (
            reward_shares(rollout, list(self.task.config.rewards), self.task.config.reward_floor)
            | error_metrics(rollout, self.num_bins, self.task.observation_groups.get("estimator_target"), tracks)
            | self._step.faults.count(rollout["fault"])
            | (self.terrain_curriculum.report(self.memory["tile.level"]) if self.terrain_curriculum else {})
            | ({"bins/weight": weights, "curriculum": weights.mean()} if tracks else {})
        )

    def state_dict(self) -> dict[str, Any]:
        schedules = {name: value.clone() for name, value in vars(self.schedules).items()}
        return {"sim": self.sim.state_dict(), "memory": self.memory.state_dict(), "schedules": schedules}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.memory.load_state_dict(state["memory"])
        self._step.set_dynamics(torch.ones_like(self.memory["ended"]), self.memory.read().variation)
        self.sim.load_state_dict(state["sim"])
        for name, value in vars(self.schedules).items():
            value.copy_(state["schedules"][name].view_as(value))
        vars(self).pop("state", None)

    def adopt_curriculum(self, state: dict[str, Any]) -> None:
        """Takes over the command curriculum from another env's `state_dict`, if that has as many bins."""
        if len(weights := state["schedules"]["bin_weights"]) == self.num_bins:
            self.schedules.set_bin_weights(weights)

    def why_not_loadable(self, state: dict[str, Any]) -> str | None:
        if state["sim"].keys() != self.sim.state_dict().keys():
            return "the engine is another"
        if (count := len(state["memory"]["ended"])) != self.num_envs:
            return f"num_envs was {count}"
        return None

    def load_curricula(self, state: dict[str, Any]) -> None:
        self.adopt_curriculum(state)
        if self.terrain_curriculum:
            self.memory["tile.level"] = self.terrain_curriculum.adopted(
                state["memory"]["tile.level"], self.memory["tile.level"]
            )

    def compare_with_cpu(self) -> None:
        """Raises a `UserError` unless a compiled step gives on the CPU what it gives here. It changes nothing."""
        assert self.program
        before, action = self.state_dict(), torch.zeros(self.num_envs, self.action_size, device=self.device)
        for _ in range(STEPS_BEFORE_COMPARING):
            self.program(action)
        self.program.compare_with_cpu(action)
        self.load_state_dict(before)

    def _read_state(self) -> State:
        return self._step.state(self.memory.read(), self.sim.read())

    def _advance(self, action: Tensor) -> Fields:
        memory, fields = self._step(self.memory.read(), action)
        self.memory.write(memory)
        return fields

    def _restart(self) -> Fields:
        memory, fields = self._step.restart(self.memory.read())
        self.memory.write(memory)
        return fields

    def _finish(self, slot: Slot) -> None:
        """Drops the cached state, and renders a depth image on the steps that renew it."""
        vars(self).pop("state", None)
        if self.renderer and "depth" in slot:
            slot["depth"].copy_(self.renderer.expose(self.memory["camera_poses"]))
