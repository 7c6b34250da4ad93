"""Trials of a task that declares its own measure of success, and their results."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from legged_rl.deploy import Policy
from legged_rl.deploy.preflight import NO
from legged_rl.evaluate.inputs import example_state
from legged_rl.evaluate.runner import Sample, Trial, TrialRunner
from legged_rl.evaluate.scenarios import TrialScale, conditions
from legged_rl.robot.model import Robot
from legged_rl.settings import build
from legged_rl.settings.schema import EvalConfig, TrialConfig
from legged_rl.task.description import EXAMPLE_ENVS
from legged_rl.task.random import Random
from legged_rl.task.resets import Resets
from legged_rl.task.terminations import TERMINATIONS, Success
from legged_rl.task.terms import TermMemory
from legged_rl.task.user_commands import UserCommands
from legged_rl.terrain import Terrain

TRIALS = 100  # of each scenario
GOOD_SHARE = 0.9  # of the nominal trials, for a policy that succeeds
SUCCEEDS, FAILS = "succeeds", "fails"


def user_commands_of(policy: Policy, robot: Robot) -> UserCommands | None:
    terms = policy.manifest.get("own_commands")
    return UserCommands(terms, example_state(policy, robot)) if terms else None


def success_conditions(robot: Robot) -> dict[str, Trial]:
    """Such a task is scored under the suite's first four conditions."""
    return dict(list(conditions(TrialScale.of(robot.scale)).items())[:4])


class SuccessTrials:
    """The trials that the manifest's `trial` entry describes.

    A trial is on level ground, and keeps its first command.
    """

    def __init__(self, policy: Policy, robot: Robot, config: EvalConfig) -> None:
        self._policy, self._robot, self._config = policy, robot, config
        trial, placed = build(TrialConfig, policy.manifest["trial"], "the policy's trial."), robot.to(config.device)
        example = example_state(policy, placed)
        self.resets = Resets(trial.spawn, trial.resets, placed, EXAMPLE_ENVS)
        self.success, self.commands = Success(trial.success, example), user_commands_of(policy, placed)
        self.terminations = [
            TERMINATIONS.term(name, settings, example)[0] for name, settings in trial.terminations.items()
        ]
        self.seconds = self.success.within + self.success.hold

    def random(self, numbers: np.ndarray) -> Random:
        """The random numbers of the trials with these numbers.

        A trial's start and command are the same in every scenario.
        """
        seeds = np.stack([numbers, np.full_like(numbers, self._config.seed)], 1).astype(np.uint32).view(np.int32)
        return Random(torch.tensor(seeds, device=self._config.device))

    def begin(self, trials: list[Trial], numbers: np.ndarray) -> tuple[TrialRunner, Tensor]:
        """Returns a runner at the moment when the policy takes over, and each trial's command."""
        runner = TrialRunner(self._policy, self._robot, self._config, trials, Terrain(), self.commands)
        random, entries = self.random(numbers), self._policy.manifest["commands"]
        runner.restart(self.resets.draw(random), self.success.limp)
        command = runner.pose().new_tensor(self._policy.command()).repeat(len(trials), 1)
        low, high = command.new_tensor([[entry["low"], entry["high"]] for entry in entries[:3]]).T
        command[:, :3] = random.uniform(low, high, 3)
        if self.commands:
            drawn = self.commands.draw(runner.state(command), random)
            command[:, -drawn.shape[1] :] = drawn
        return runner, command

    def steps(self, runner: TrialRunner, command: Tensor) -> Iterator[Sample]:
        for _ in range(round(self.seconds / runner.control_dt)):
            yield runner.step(command, torch.zeros_like(command[:, :2]))


def run_trials(policy: Policy, robot: Robot, config: EvalConfig) -> dict[str, Any]:
    """The parts of `eval.json` that are particular to such a task."""
    task, changes = SuccessTrials(policy, robot, config), success_conditions(robot)
    trials = [trial for trial in changes.values() for _ in range(TRIALS)]
    runner, command = task.begin(trials, np.tile(np.arange(TRIALS), len(changes)))
    memory: TermMemory = {}
    rows = []
    for sample in task.steps(runner, command):
        state, speed = runner.state(command), runner.seen.joint_vel.abs().view(-1, *runner.physics.joint_vel.shape)
        fallen = torch.stack([runner.lost, *(term(state, memory) for term in task.terminations)]).any(0)
        met = task.success.term(state, memory)
        rows.append(torch.stack([met, fallen, sample["tripped"][-1], sample["power"].amax(0), speed.amax((0, 2))]))
    groups = np.split(torch.stack(rows, 1).cpu().numpy(), len(changes), 2)
    scores = {
        name: score(group, runner.control_dt, task.success.within) for name, group in zip(changes, groups, strict=True)
    }
    return {"verdict": _verdict(scores["nominal"], task.success.within), "success": scores}


def score(record: np.ndarray, dt: float, within: float) -> dict[str, Any]:
    """Scores a record [quantity, control step, trial] that was taken after each step."""
    met, fallen, tripped, power, speed = record
    held = np.logical_and.accumulate(met[::-1] > 0).sum(0)  # steps up to the end
    seconds = (len(met) - held + 1) * dt
    succeeded = (held > 0) & (seconds <= within + dt / 2) & ~fallen.any(0) & ~tripped.any(0)
    return {
        "successes": int(succeeded.sum()),
        "trials": len(succeeded),
        "falls": int(fallen.any(0).sum()),
        "trips": int(tripped.any(0).sum()),
        "seconds": float(np.median(seconds[succeeded])) if succeeded.any() else None,
        "peak_power": float(np.median(power.max(0))),
        "peak_joint_speed": float(np.median(speed.max(0))),
    }


def _verdict(nominal: dict[str, Any], within: float) -> dict[str, Any]:
    tripping = "It would trip the power cut-off in {trips} of {trials} trials.".format(**nominal)
    return {
        "answer": NO,
        "advice": "deploy does not run it on a robot, since only the velocity suite can clear a policy for that.",
        "limits": [],
        "outcome": SUCCEEDS if nominal["successes"] >= GOOD_SHARE * nominal["trials"] else FAILS,
        "summary": "Succeeds within {0:g} s in {successes} of {trials} trials.".format(within, **nominal),
        "warnings": [tripping] * bool(nominal["trips"]),
    }
