"""The scenarios, and the results that `eval.json` holds."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import count
from typing import Any

import numpy as np
import torch
from torch import Tensor

from legged_rl.deploy import Policy
from legged_rl.deploy.runtime import HELD_KEYS
from legged_rl.errors import UserError
from legged_rl.evaluate import scores
from legged_rl.evaluate.gaits import gait_results, gait_trials
from legged_rl.evaluate.obstacles import CASES, obstacle_course
from legged_rl.evaluate.runner import SETTLE, Sample, Trace, Trial, TrialRunner
from legged_rl.evaluate.scenarios import (
    GAIT_SPEED,
    WALKING_SPEED,
    TrialScale,
    compass,
    conditions,
    push_trials,
)
from legged_rl.evaluate.speed import speed_results, speed_trials
from legged_rl.evaluate.success import run_trials
from legged_rl.evaluate.verdict import judge
from legged_rl.export.lookup import exported_robot, with_real_limits
from legged_rl.robot.model import Robot, load_robot
from legged_rl.robot.scale import Scale
from legged_rl.settings import to_yaml
from legged_rl.settings.merge import merged
from legged_rl.settings.schema import CONTROL_DT, EvalConfig, RobotConfig
from legged_rl.task.gaits import GAIT_UNITS, VELOCITY_UNITS
from legged_rl.terrain import Terrain

FORMAT_VERSION = 1
FLAT_SECONDS, OBSTACLE_SECONDS = 8.0, 12.0  # the second is a Go1's, as are the lengths and speeds below
# A slow robot gets this many times as long, while it gains PROGRESS m in each half of OBSTACLE_SECONDS.
PATIENCE, PROGRESS = 3, 0.1
COMMANDS = (
    *((0.5, 0, 0), (1, 0, 0), (-0.5, 0, 0), (-1, 0, 0), (0, 0.5, 0), (0, -0.5, 0), (0, 0, 1), (0, 0, -1)),
    *((0.5, 0.3, 0.5), (1, 0, -1), (-0.5, -0.3, 0.5), (0.8, -0.5, 0)),
)
PUSH_SPEEDS = (1, 2, 3, 4)
OBSTACLE_SPEED, OBSTACLE_TRIALS = 0.6, 10


def run_suite(policy: Policy, config: EvalConfig) -> dict[str, Any]:
    """Scores the policy on velocity tracking, unless its task has its own measure of success."""
    robot = suite_robot(policy, config.robot)
    heading = {
        "format_version": FORMAT_VERSION,
        "sim": config.sim,
        "device": config.device,
        "seed": config.seed,
        "provenance": policy.manifest.get("provenance"),
        "other_robot": robot_id(config),
        "scale": TrialScale.of(robot.scale)._asdict(),
        "power_limit": robot.power_limit,
    }
    if "trial" in policy.manifest:
        return heading | run_trials(policy, robot, config)
    results = heading | _velocity_results(policy, robot, config)
    return {"verdict": judge(results, robot.feet, policy.manifest)} | results


def _velocity_results(policy: Policy, robot: Robot, config: EvalConfig) -> dict[str, Any]:
    random, size = np.random.default_rng(config.seed), TrialScale.of(robot.scale)
    pushes = [round(speed * size.push, 6) for speed in PUSH_SPEEDS]

    attempts, changes = speed_trials(policy, robot), list(conditions(size))
    groups = _flat_trials(random, size, pushes) | attempts | gait_trials(policy, random, size)
    if "depth" in policy.manifest["inputs"]:
        groups["blanked"] = [Trial(command, blanked=True) for command in _commands(size)]
    flat = _run(policy, config, groups, Terrain(), FLAT_SECONDS)
    settled = {key: trace.select(after=SETTLE) for key, trace in flat.items()}
    results = {
        "tracking": {name: scores.tracking_errors(settled[name]) | scores.failures(flat[name]) for name in changes},
        "commands": [
            {"command": list(command)} | scores.tracking_errors(settled["nominal"].select(slice(index, index + 1)))
            for index, command in enumerate(_commands(size))
        ],
        "pushes": {f"{speed:g}": scores.survived(flat[speed]) for speed in pushes},
        **cross_obstacles(policy, config),
        "gait": scores.gait_quality(
            settled["gait"], GAIT_SPEED * size.speed, robot.mass, policy.manifest["control_dt"]
        ),
        "standing": scores.stillness(settled["standing"]) | scores.failures(flat["standing"]),
        "cut_off": {
            name: scores.cut_off([flat[key] for key in keys], robot.power_limit)
            for name, keys in (("tracking", changes), ("pushes", pushes), ("speed_attempts", attempts))
        },
        **{
            f"push_{kind}": {f"{speed:g}": scores.failures(flat[speed])[kind] for speed in pushes}
            for kind in ("falls", "trips")
        },
        **speed_results(robot, flat),
        **gait_results(policy, robot, flat),
    }
    if "blanked" in flat:
        results["tracking_blanked"] = scores.tracking_errors(settled["blanked"]) | scores.failures(flat["blanked"])
    return results


def cross_obstacles(policy: Policy, config: EvalConfig, cases: Sequence[tuple[str, float]] = CASES) -> dict[str, Any]:
    """Scenario -> size -> share crossed in time, and the like under `slow` for those that crossed later.

    A policy with a camera also takes the stairs without its image.
    """
    size = TrialScale.of(suite_robot(policy, config.robot).scale)
    (terrain, lanes), seconds = obstacle_course(cases, size.length), OBSTACLE_SECONDS * size.time
    if "depth" in policy.manifest["inputs"]:
        lanes += [replace(lane, scenario=f"{lane.scenario}_blanked") for lane in lanes if "stairs" in lane.scenario]
    starts = np.random.default_rng(config.seed).uniform((-1.2, -0.25), (-0.8, 0.25), (OBSTACLE_TRIALS, 2))
    command = (OBSTACLE_SPEED * size.speed, 0, 0)
    groups = {
        lane: [
            Trial(command, start=(x, lane.y + y), steered=True, blanked="blanked" in lane.scenario)
            for x, y in (starts * size.length).tolist()
        ]
        for lane in lanes
    }
    places = torch.tensor([(lane.goal, lane.y, lane.width / 2) for lane in lanes], device=config.device)
    goal, line, leeway = places.repeat_interleave(OBSTACLE_TRIALS, 0).T

    mark, marked_at, clock = torch.full_like(goal, -math.inf), torch.zeros_like(goal), count(1)

    def decided(sample: Sample) -> Tensor:
        (x, y, _), time = sample["position"][-1].T, next(clock) * policy.manifest["control_dt"]
        gained = x > mark + PROGRESS * size.length
        mark.copy_(x.where(gained, mark))
        marked_at.masked_fill_(gained, time)
        stuck = (time - marked_at >= seconds / 2) & (time >= seconds)
        return sample["fallen"][-1] | sample["tripped"][-1] | (x > goal) | ((y - line).abs() > leeway) | stuck

    quick: dict[str, dict[str, float]] = {}
    slow: dict[str, dict[str, float]] = {}
    traces = _run(policy, config, groups, terrain, PATIENCE * seconds, brief=True, decided=decided)
    for lane, trace in traces.items():
        times = scores.crossing_times(trace, lane.goal, lane.y, lane.width / 2)
        in_time = times <= seconds + 1e-9
        quick.setdefault(lane.scenario, {})[f"{lane.size:g}"] = float(in_time.mean())
        slow.setdefault(lane.scenario, {})[f"{lane.size:g}"] = float((np.isfinite(times) & ~in_time).mean())
    return {**quick, "slow": slow}


def nominal_tracking(policy: Policy, config: EvalConfig) -> dict[str, float]:
    """The errors of the suite's first row, at a fraction of its cost."""
    trials = [Trial(command) for command in _commands(TrialScale.of(suite_robot(policy, config.robot).scale))]
    (trace,) = _run(policy, config, {"": trials}, Terrain(), FLAT_SECONDS).values()
    return scores.tracking_errors(trace.select(after=SETTLE))


def robot_config(policy: Policy, other: RobotConfig | None = None) -> RobotConfig:
    return with_real_limits(other or exported_robot(policy))


def robot_id(config: EvalConfig) -> str | None:
    """A hash of the robot that stands in for the trained one, if any does."""
    return hashlib.sha256(to_yaml(config.robot).encode()).hexdigest()[:8] if config.robot else None


def suite_robot(policy: Policy, other: RobotConfig | None = None) -> Robot:
    """The robot that was trained or the `other`, with the manifest's gains, held pose and order of feet."""
    manifest, config = policy.manifest, robot_config(policy, other)
    names = manifest["joint_names"]
    if sorted(names) != sorted((trained := load_robot(config)).joint_names):
        raise UserError(f"the policy's joint_names are not those of robot '{config.name}'")
    if sorted(manifest.get("held_joint_pos", ())) != sorted(trained.held.names if trained.held else ()):
        raise UserError(f"the policy's held_joint_pos does not name the joints that robot '{config.name}' holds")
    if not len(manifest["kp"]) == len(manifest["kd"]) == len(names):
        raise UserError("the policy's kp and kd must have one number for each joint")
    needed = [*VELOCITY_UNITS, *(GAIT_UNITS if manifest.get("gaits") else ())]
    if [command["name"] for command in manifest["commands"][: len(needed)]] != needed:
        raise UserError(f"the suite commands {', '.join(needed)}, and this policy takes other commands")
    if not CONTROL_DT[0] <= manifest["control_dt"] <= CONTROL_DT[1]:
        raise UserError("the policy's control_dt must be from {} to {} s".format(*CONTROL_DT))
    kp, kd = (dict(zip(names, manifest[key], strict=True)) | manifest.get(HELD_KEYS[key], {}) for key in ("kp", "kd"))
    pose = config.default_joint_pos if isinstance(config.default_joint_pos, dict) else {"*": config.default_joint_pos}
    pose = merged(pose, manifest["held_joint_pos"]) if trained.held else pose
    robot = load_robot(
        replace(config, kp=kp, kd=kd, default_joint_pos=pose, feet=manifest.get("foot_names", config.feet))
    )
    return robot if manifest.get("scale_to_robot", True) else replace(robot, scale=Scale())


def _run(
    policy: Policy, config: EvalConfig, groups: dict[Any, list[Trial]], terrain: Terrain, seconds: float, **options: Any
) -> dict[Any, Trace]:
    trials = [trial for group in groups.values() for trial in group]
    trace = TrialRunner(policy, suite_robot(policy, config.robot), config, trials, terrain).run(seconds, **options)
    ends = np.cumsum([len(group) for group in groups.values()])
    return {key: trace.select(slice(end - len(groups[key]), end)) for key, end in zip(groups, ends, strict=True)}


def _commands(size: TrialScale) -> list[tuple[float, float, float]]:
    return [(vx * size.speed, vy * size.speed, yaw_rate * size.turn) for vx, vy, yaw_rate in COMMANDS]


def _flat_trials(random: np.random.Generator, size: TrialScale, pushes: Sequence[float]) -> dict[Any, list[Trial]]:
    """Tracking trials by the name of the change, and push trials by speed."""
    commands, groups = _commands(size), dict[Any, list[Trial]]()
    for name, trial in conditions(size).items():
        tilts = compass(trial.imu_tilt[0], len(commands))  # each command has its IMU tilted in another direction
        groups[name] = [
            replace(trial, command=command, imu_tilt=tilt) for command, tilt in zip(commands, tilts, strict=True)
        ]
    groups |= {speed: push_trials((WALKING_SPEED * size.speed, 0, 0), speed, random) for speed in pushes}
    return groups | {"gait": [Trial((GAIT_SPEED * size.speed, 0, 0))] * 2, "standing": [Trial()] * 2}
