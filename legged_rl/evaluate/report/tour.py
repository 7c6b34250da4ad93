"""The short runs that the report plots and films, and that `eval video=` names."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from legged_rl.config import EvalConfig
from legged_rl.deploy import Policy
from legged_rl.evaluate.headings import lane_title
from legged_rl.evaluate.obstacles import CASES, obstacle_course
from legged_rl.evaluate.own_task import OwnTask, scenarios
from legged_rl.evaluate.rig import Rig, Sample, Trial, joined
from legged_rl.evaluate.size import GAIT_SPEED, WALKING_SPEED, Size
from legged_rl.evaluate.suite import OBSTACLE_SPEED, PUSH_SPEEDS, suite_robot
from legged_rl.robot.model import Robot
from legged_rl.terrain import Terrain

SECONDS = 10
WORTH_FILMING = 8  # cm, the lowest riser for a Go1


@dataclass(frozen=True)
class Leg:
    end: float  # s
    caption: str
    command: np.ndarray
    push: tuple[float, float] = (0, 0)  # a step in the base's velocity, at its start


@dataclass(frozen=True)
class Tour:
    """Arrays [physics step, ...]."""

    robot: Robot
    terrain: Terrain
    legs: list[Leg]
    dt: float  # of a physics step
    asked: np.ndarray  # [3]: vx, vy and yaw rate
    velocity: np.ndarray  # [3]
    contact: np.ndarray  # [foot]
    torque: np.ndarray  # [joint]
    pose: np.ndarray  # [7 + every joint]

    def caption(self, time: float) -> str:
        return next((leg for leg in self.legs if time < leg.end), self.legs[-1]).caption

    @property
    def seconds(self) -> float:
        return self.legs[-1].end


def level_tour(policy: Policy, config: EvalConfig, top_speed: float = 0.0, scenario: str = "nominal") -> Tour:
    """It ends at 1 m/s or a higher `top_speed`, in the default gait. The legs before that take the other gaits."""
    robot = suite_robot(policy, config.robot)
    size = Size.of(robot.scale)
    speed = size.speed
    top = max(top_speed, GAIT_SPEED * speed)
    plan = [  # the end, the gait's place in the manifest, the caption, the velocity
        (3, 3, "sideways", {"vy": 0.4 * speed}),
        (4, 2, "turn right", {"yaw_rate": -size.turn}),
        (5, 2, "turn left", {"yaw_rate": size.turn}),
        (7, 1, f"asked {0.7 * speed:.2g} m/s", {"vx": 0.7 * speed}),
        (SECONDS, 0, f"asked {top:.3g} m/s", {"vx": top}),
    ]
    gaits, legs = list(policy.manifest.get("gaits") or [None]), [Leg(1, "standing", policy.command())]
    for end, place, caption, values in plan:
        gait = gaits[place % len(gaits)]
        legs.append(Leg(end, f"{gait}, {caption}" if gait else caption, policy.command(gait, **values)))
    return _run(policy, config, _changes(robot)[scenario], Terrain(), legs)


def stairs_tour(policy: Policy, config: EvalConfig, results: dict[str, Any]) -> Tour | None:
    """Up the highest stairs that it climbed in every trial, if those are worth a film."""
    size = Size(**results["scale"])
    riser = max((float(own) for own, share in results["stairs"].items() if share == 1), default=0)
    if riser < WORTH_FILMING * size.length:
        return None
    return obstacle_tour(policy, config, ("stairs", riser / size.length))


def obstacle_tour(policy: Policy, config: EvalConfig, case: tuple[str, float]) -> Tour:
    size = Size.of(suite_robot(policy, config.robot).scale)
    terrain, (lane,) = obstacle_course([case], size.length)
    caption = lane_title(lane).lower()
    legs = [Leg(SECONDS, caption, policy.command(vx=OBSTACLE_SPEED * size.speed))]
    return _run(policy, config, Trial(start=(-1.5 * size.length, 0), steered=True), terrain, legs)


def push_tour(policy: Policy, config: EvalConfig, speed: float) -> Tour:
    """Three pushes of a walking robot."""
    command = policy.command(vx=WALKING_SPEED * Size.of(suite_robot(policy, config.robot).scale).speed)
    pushes = {4: ("to the left", (0, speed)), 7: ("backwards", (-speed, 0)), SECONDS: ("to the right", (0, -speed))}
    legs = [Leg(end, f"pushed {way} at {speed:g} m/s", command, push) for end, (way, push) in pushes.items()]
    return _run(policy, config, Trial(), Terrain(), [Leg(1.5, "walking", command), *legs])


def trials_tour(policy: Policy, config: EvalConfig, scenario: str = "nominal") -> Tour:
    """The first trials of a task that has its own measure of success, one after another."""
    robot = suite_robot(policy, config.robot)
    task, samples, legs = OwnTask(policy, robot, config), list[Sample](), list[Leg]()
    while not legs or legs[-1].end < SECONDS:
        rig, command = task.begin([scenarios(robot)[scenario]], np.array([len(legs)]))
        samples += [_motion(rig, command, sample) for sample in task.steps(rig, command)]
        values = zip(policy.manifest["commands"], command[0].tolist(), strict=True)
        drawn = "".join(f", {entry['name']} {value:.2f}" for entry, value in values if entry["low"] < entry["high"])
        legs.append(Leg(len(samples) * rig.control_dt, f"trial {len(legs) + 1}{drawn}", command[0].numpy(force=True)))
    return Tour(robot, Terrain(), legs, rig.dt, **joined(samples))


def named_tours(policy: Policy, config: EvalConfig) -> dict[str, Callable[[], Tour]]:
    """Each scenario that can be filmed, by the names and true sizes in `eval.json`."""
    robot = suite_robot(policy, config.robot)
    if "trial" in policy.manifest:
        return {name: partial(trials_tour, policy, config, name) for name in scenarios(robot)}
    size = Size.of(robot.scale)
    tours = {name: partial(level_tour, policy, config, 0, name) for name in _changes(robot)}
    for speed in (speed * size.push for speed in PUSH_SPEEDS):
        tours[f"pushes_{speed:g}"] = partial(push_tour, policy, config, speed)
    for case, lane in zip(CASES, obstacle_course(CASES, size.length)[1], strict=True):
        tours[f"{lane.scenario}_{lane.size:g}"] = partial(obstacle_tour, policy, config, case)
    return dict(tours)


def _changes(robot: Robot) -> dict[str, Trial]:
    return scenarios(robot) | {"delay_40ms": Trial(latency=0.04), "imu_tilt_3deg": Trial(imu_tilt=(math.radians(3), 0))}


def _run(policy: Policy, config: EvalConfig, trial: Trial, terrain: Terrain, legs: list[Leg]) -> Tour:
    robot = suite_robot(policy, config.robot)
    rig, samples = Rig(policy, robot, config, [trial], terrain), list[Sample]()
    rig.restart()
    for leg in legs:
        command = torch.tensor(leg.command[None], device=config.device)
        for step in range(round(leg.end / rig.control_dt) - len(samples)):
            samples.append(_motion(rig, command, rig.step(command, command.new_tensor([leg.push]) * (step == 0))))
    return Tour(robot, terrain, legs, rig.dt, **joined(samples))


def _motion(rig: Rig, command: Tensor, sample: Sample) -> Sample:
    error, asked = sample["error"][:, 0], command[:, :3]
    motion = {"asked": asked.expand_as(error), "velocity": asked + error, "contact": sample["foot_contact"][:, 0]}
    return motion | {"pose": rig.seen.pose(), "torque": rig.seen.joint_torque}
