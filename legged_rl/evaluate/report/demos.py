"""The short runs that the report plots and films, and that `eval video=` names."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from legged_rl.deploy import Policy
from legged_rl.evaluate.headings import lane_title
from legged_rl.evaluate.obstacles import CASES, obstacle_course
from legged_rl.evaluate.runner import Sample, Trial, TrialRunner, joined
from legged_rl.evaluate.scenarios import GAIT_SPEED, WALKING_SPEED, TrialScale, conditions
from legged_rl.evaluate.success import SuccessTrials, success_conditions
from legged_rl.evaluate.suite import OBSTACLE_SPEED, PUSH_SPEEDS, suite_robot
from legged_rl.robot.model import Robot
from legged_rl.settings.schema import EvalConfig
from legged_rl.terrain import Terrain

SECONDS = 10
WORTH_FILMING = 8  # cm, the lowest riser for a Go1


@dataclass(frozen=True)
class Segment:
    end: float  # s
    caption: str
    command: np.ndarray
    push: tuple[float, float] = (0, 0)  # a step in the base's velocity, at its start


@dataclass(frozen=True)
class Demo:
    """One robot's recorded motion, as arrays [physics step, ...]."""

    robot: Robot
    terrain: Terrain
    segments: list[Segment]
    dt: float  # of a physics step
    asked: np.ndarray  # [3]: vx, vy and yaw rate
    velocity: np.ndarray  # [3]
    contact: np.ndarray  # [foot]
    torque: np.ndarray  # [joint]
    pose: np.ndarray  # [7 + every joint]

    def caption(self, time: float) -> str:
        return next((segment for segment in self.segments if time < segment.end), self.segments[-1]).caption

    @property
    def seconds(self) -> float:
        return self.segments[-1].end


def level_demo(policy: Policy, config: EvalConfig, top_speed: float = 0.0, scenario: str = "nominal") -> Demo:
    """Stands, sidesteps, turns and speeds up to 1 m/s or a higher `top_speed`.

    The last segment is in the default gait, and earlier ones take the other gaits.
    """
    robot = suite_robot(policy, config.robot)
    size = TrialScale.of(robot.scale)
    speed = size.speed
    top = max(top_speed, GAIT_SPEED * speed)
    plan = [  # the end, the gait's place in the manifest, the caption, the velocity
        (3, 3, "sideways", {"vy": 0.4 * speed}),
        (4, 2, "turn right", {"yaw_rate": -size.turn}),
        (5, 2, "turn left", {"yaw_rate": size.turn}),
        (7, 1, f"asked {0.7 * speed:.2g} m/s", {"vx": 0.7 * speed}),
        (SECONDS, 0, f"asked {top:.3g} m/s", {"vx": top}),
    ]
    gaits, segments = list(policy.manifest.get("gaits") or [None]), [Segment(1, "standing", policy.command())]
    for end, place, caption, values in plan:
        gait = gaits[place % len(gaits)]
        segments.append(Segment(end, f"{gait}, {caption}" if gait else caption, policy.command(gait, **values)))
    return _run(policy, config, conditions(size)[scenario], Terrain(), segments)


def stairs_demo(policy: Policy, config: EvalConfig, results: dict[str, Any]) -> Demo | None:
    """Climbs the highest stairs that the policy climbed in every trial.

    None if those are too low to be worth a film.
    """
    size = TrialScale(**results["scale"])
    riser = max((float(height) for height, share in results["stairs"].items() if share == 1), default=0)
    if riser < WORTH_FILMING * size.length:
        return None
    return obstacle_demo(policy, config, ("stairs", riser / size.length))


def obstacle_demo(policy: Policy, config: EvalConfig, case: tuple[str, float]) -> Demo:
    size = TrialScale.of(suite_robot(policy, config.robot).scale)
    terrain, (lane,) = obstacle_course([case], size.length)
    caption = lane_title(lane).lower()
    segments = [Segment(SECONDS, caption, policy.command(vx=OBSTACLE_SPEED * size.speed))]
    return _run(policy, config, Trial(start=(-1.5 * size.length, 0), steered=True), terrain, segments)


def push_demo(policy: Policy, config: EvalConfig, speed: float) -> Demo:
    """Three pushes of a walking robot."""
    command = policy.command(vx=WALKING_SPEED * TrialScale.of(suite_robot(policy, config.robot).scale).speed)
    pushes = {4: ("to the left", (0, speed)), 7: ("backwards", (-speed, 0)), SECONDS: ("to the right", (0, -speed))}
    segments = [Segment(end, f"pushed {way} at {speed:g} m/s", command, push) for end, (way, push) in pushes.items()]
    return _run(policy, config, Trial(), Terrain(), [Segment(1.5, "walking", command), *segments])


def trials_demo(policy: Policy, config: EvalConfig, scenario: str = "nominal") -> Demo:
    """The first trials of a task that has its own measure of success, one after another."""
    robot = suite_robot(policy, config.robot)
    task, samples, segments = SuccessTrials(policy, robot, config), list[Sample](), list[Segment]()
    while not segments or segments[-1].end < SECONDS:
        runner, command = task.begin([success_conditions(robot)[scenario]], np.array([len(segments)]))
        samples += [_motion(runner, command, sample) for sample in task.steps(runner, command)]
        values = zip(policy.manifest["commands"], command[0].tolist(), strict=True)
        drawn = "".join(f", {entry['name']} {value:.2f}" for entry, value in values if entry["low"] < entry["high"])
        segments.append(
            Segment(len(samples) * runner.control_dt, f"trial {len(segments) + 1}{drawn}", command[0].numpy(force=True))
        )
    return Demo(robot, Terrain(), segments, runner.dt, **joined(samples))


def named_demos(policy: Policy, config: EvalConfig) -> dict[str, Callable[[], Demo]]:
    """Each scenario that can be filmed, by the names and true sizes in `eval.json`."""
    robot = suite_robot(policy, config.robot)
    if "trial" in policy.manifest:
        return {name: partial(trials_demo, policy, config, name) for name in success_conditions(robot)}
    size = TrialScale.of(robot.scale)
    demos = {name: partial(level_demo, policy, config, 0, name) for name in conditions(size)}
    for speed in (speed * size.push for speed in PUSH_SPEEDS):
        demos[f"pushes_{speed:g}"] = partial(push_demo, policy, config, speed)
    for case, lane in zip(CASES, obstacle_course(CASES, size.length)[1], strict=True):
        demos[f"{lane.scenario}_{lane.size:g}"] = partial(obstacle_demo, policy, config, case)
    return dict(demos)


def _run(policy: Policy, config: EvalConfig, trial: Trial, terrain: Terrain, segments: list[Segment]) -> Demo:
    robot = suite_robot(policy, config.robot)
    runner, samples = TrialRunner(policy, robot, config, [trial], terrain), list[Sample]()
    runner.restart()
    for segment in segments:
        command = torch.tensor(segment.command[None], device=config.device)
        for step in range(round(segment.end / runner.control_dt) - len(samples)):
            samples.append(
                _motion(runner, command, runner.step(command, command.new_tensor([segment.push]) * (step == 0)))
            )
    return Demo(robot, terrain, segments, runner.dt, **joined(samples))


def _motion(runner: TrialRunner, command: Tensor, sample: Sample) -> Sample:
    error, asked = sample["error"][:, 0], command[:, :3]
    motion = {"asked": asked.expand_as(error), "velocity": asked + error, "contact": sample["foot_contact"][:, 0]}
    return motion | {"pose": runner.seen.pose(), "torque": runner.seen.joint_torque}
