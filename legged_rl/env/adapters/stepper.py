"""What the adapters for other libraries share: steps into new tensors, a history, and the task's schedules."""

from typing import Any

import torch
from torch import Tensor

from legged_rl.compiler import when
from legged_rl.env.locomotion import LocomotionEnv
from legged_rl.errors import UserError
from legged_rl.rollout import Field, Slot
from legged_rl.task.camera import FULL_SCALE

MAX_HISTORY = 200
STEP_FIELDS = {"reward": Field()} | dict.fromkeys(("terminated", "truncated", "valid"), Field(dtype=torch.bool))
GROUPS = {"observation": "actor", "privileged": "critic", "estimator_target": "estimated", "depth": "depth"}

Observations = dict[str, Tensor]  # by the names in `GROUPS`


class Stepper:
    """Steps the env into new tensors.

    Every episode may run to its time limit, the first ones too. Nothing that it returns is changed later.
    """

    def __init__(self, env: LocomotionEnv, history: int, run_steps: int | None) -> None:
        if not isinstance(env, LocomotionEnv):
            raise UserError(f"an adapter takes a robot's env from make_env, not a {type(env).__name__}")
        if history not in range(1, MAX_HISTORY + 1):
            raise UserError(f"history must be a whole number of frames from 1 to {MAX_HISTORY}, not {history!r}")
        if run_steps is not None and not run_steps >= 0:
            raise UserError(f"run_steps must be 0 or more, not {run_steps!r}")
        self.env, self._history = env, history
        self._run_steps = env.task.run_steps if run_steps is None else run_steps
        self._period = env.task.camera.period if env.task.camera else 1
        self.steps = 0  # of each env
        self.observations: Observations = {}

    def reset(self) -> None:
        rows = self._rows(observed_only=True, with_image=True)
        self.env.reset(Slot(rows))
        self.env.time_left = torch.full_like(self.env.time_left, self.env.episode_steps)
        self.observations = self._grouped(rows, None)

    def step(self, action: Any) -> dict[str, Tensor]:
        """The fields of the step. An env whose episode had ended begins its next one, and ignores its action.

        An episode in which a number goes bad is truncated, and keeps its last good observation.
        """
        env, ended = self.env, self.env.memory["ended"]
        action = torch.as_tensor(action, device=env.device)
        if action.shape == (env.num_envs, env.action_size):  # the env refuses any other
            action = action.float().masked_fill(ended[:, None], 0)
        if self.steps % env.task.rollout_steps == 0:
            env.prepare(min(self.steps / self._run_steps, 1) if self._run_steps else 1)
        self.steps += 1
        rows = self._rows(observed_only=False, with_image=self.steps % self._period == 0)
        env.step(action, Slot(rows))
        lost = rows["fault"] > 0
        env.end_episodes(lost)
        self.observations = when(lost, lambda: self.observations, self._grouped(rows, ended))
        return rows | {"truncated": rows["truncated"] | lost}

    def restart_ended(self) -> None:
        """Resets the envs whose episode has ended at once, where `step` would spend a step on it."""
        ended, rows = self.env.memory["ended"], self._rows(observed_only=True, with_image=False)
        self.env.restart_ended(Slot(rows))
        self.observations = when(ended, lambda: self._grouped(rows, None), self.observations)

    def _rows(self, observed_only: bool, with_image: bool) -> dict[str, Tensor]:
        env = self.env
        return {
            name: torch.empty(env.num_envs, *field.shape, dtype=field.dtype, device=env.device)
            for name, field in (env.schema | STEP_FIELDS).items()
            if (field.observed or not observed_only) and (with_image or name not in env.images)
        }

    def _grouped(self, rows: dict[str, Tensor], first: Tensor | None) -> Observations:
        """Builds the observation groups.

        `first` masks the envs whose episode begins with these rows, and is None if all do.

        The actor's frames are side by side, oldest first. An episode's first frame stands in for those before it.
        """
        groups = {group: rows[name] for name, group in GROUPS.items() if name in rows}
        if "depth" in groups:
            groups["depth"] = groups["depth"].movedim(-1, 1) / FULL_SCALE
        frame = groups["actor"]
        if self._history > 1:
            groups["actor"] = frame.repeat(1, self._history)
            if first is not None:
                shifted = torch.cat([self.observations["actor"][:, frame.shape[1] :], frame], 1)
                groups["actor"] = groups["actor"].where(first[:, None], shifted)
        return self.observations | groups
