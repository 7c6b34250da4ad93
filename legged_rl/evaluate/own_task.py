"""Trials of a task that declares its own measure of success, and their results."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from legged_rl.config import EvalConfig, TrialConfig
from legged_rl.deploy import Policy
from legged_rl.deploy.fitness import NO
from legged_rl.evaluate.inputs import example_state
from legged_rl.evaluate.rig import Rig, Sample, Trial
from legged_rl.evaluate.size import PAYLOAD, Size
from legged_rl.robot.model import Robot
from legged_rl.settings import build
from legged_rl.task.description import EXAMPLE_ENVS
from legged_rl.task.own_commands import OwnCommands
from legged_rl.task.random import Random
from legged_rl.task.resets import Resets
from legged_rl.task.success import Success
from legged_rl.task.terminations import TERMINATIONS
from legged_rl.task.terms import TermMemory
from legged_rl.terrain import Terrain

TRIALS = 100  # of each scenario
GOOD_SHARE = 0.9  # of the nominal trials, for a policy that succeeds
SUCCEEDS, FAILS = "succeeds", "fails"


def own_commands_of(policy: Policy, robot: Robot) -> OwnCommands | None:
    terms = policy.manifest.get("own_commands")
    return OwnCommands(terms, example_state(policy, robot)) if terms else None


def scenarios(robot: Robot) -> dict[str, Trial]:
    return {
        "nominal": Trial(),
        "delay_20ms": Trial(latency=0.02),
        "payload_4kg": Trial(payload=PAYLOAD * Size.of(robot.scale).payload),
        "friction_0.3": Trial(friction=0.3),
    }


class OwnTask:
    """As the manifest's `trial` describes it. A trial is on level ground, and keeps its first command."""

    def __init__(self, policy: Policy, robot: Robot, config: EvalConfig) -> None:
        self._policy, self._robot, self._config = policy, robot, config
        trial, placed = build(TrialConfig, policy.manifest["trial"], "the policy's trial."), robot.to(config.device)
        example = example_state(policy, placed)
        self.resets = Resets(trial.spawn, trial.resets, placed, EXAMPLE_ENVS)
        self.success, self.commands = Success(trial.success, example), own_commands_of(policy, placed)
        self.terminations = [TERMINATIONS.term(name, own, example)[0] for name, own in trial.terminations.items()]
        self.seconds = self.success.within + self.success.hold

    def random(self, numbers: np.ndarray) -> Random:
        """For the trials with these numbers. A trial's start and command are the same in every scenario."""
        seeds = np.stack([numbers, np.full_like(numbers, self._config.seed)], 1).astype(np.uint32).view(np.int32)
        return Random(torch.tensor(seeds, device=self._config.device))

    def begin(self, trials: list[Trial], numbers: np.ndarray) -> tuple[Rig, Tensor]:
        """At the policy's start, with each trial's command."""
        rig = Rig(self._policy, self._robot, self._config, trials, Terrain(), self.commands)
        random, entries = self.random(numbers), self._policy.manifest["commands"]
        rig.restart(self.resets.draw(random), self.success.limp)
        command = rig.pose().new_tensor(self._policy.command()).repeat(len(trials), 1)
        low, high = command.new_tensor([[entry["low"], entry["high"]] for entry in entries[:3]]).T
        command[:, :3] = random.uniform(low, high, 3)
        if self.commands:
            drawn = self.commands.draw(rig.state(command), random)
            command[:, -drawn.shape[1] :] = drawn
        return rig, command

    def steps(self, rig: Rig, command: Tensor) -> Iterator[Sample]:
        for _ in range(round(self.seconds / rig.control_dt)):
            yield rig.step(command, torch.zeros_like(command[:, :2]))


def run_trials(policy: Policy, robot: Robot, config: EvalConfig) -> dict[str, Any]:
    """The parts of `eval.json` that are particular to such a task."""
    task, changes = OwnTask(policy, robot, config), scenarios(robot)
    trials = [trial for trial in changes.values() for _ in range(TRIALS)]
    rig, command = task.begin(trials, np.tile(np.arange(TRIALS), len(changes)))
    memory: TermMemory = {}
    rows = []
    for sample in task.steps(rig, command):
        state, speed = rig.state(command), rig.seen.joint_vel.abs().view(-1, *rig.physics.joint_vel.shape)
        fallen = torch.stack([rig.lost, *(term(state, memory) for term in task.terminations)]).any(0)
        met = task.success.term(state, memory)
        rows.append(torch.stack([met, fallen, sample["tripped"][-1], sample["power"].amax(0), speed.amax((0, 2))]))
    groups = np.split(torch.stack(rows, 1).cpu().numpy(), len(changes), 2)
    scores = {name: score(own, rig.control_dt, task.success.within) for name, own in zip(changes, groups, strict=True)}
    return {"verdict": _verdict(scores["nominal"], task.success.within), "success": scores}


def score(record: np.ndarray, dt: float, within: float) -> dict[str, Any]:
    """From a record [quantity, control step, trial] of how things stood after each step."""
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
