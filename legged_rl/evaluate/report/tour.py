"""The short runs that the report plots and films."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from legged_rl.config import EvalConfig
from legged_rl.deploy import Policy
from legged_rl.evaluate.obstacles import obstacle_course
from legged_rl.evaluate.rig import Rig, Trial, joined
from legged_rl.evaluate.size import GAIT_SPEED, Size
from legged_rl.evaluate.suite import OBSTACLE_SPEED, suite_robot
from legged_rl.robot.model import Robot
from legged_rl.terrain import Terrain

SECONDS = 10
WORTH_FILMING = 8  # cm, the lowest riser for a Go1


@dataclass(frozen=True)
class Leg:
    end: float  # s
    caption: str
    command: np.ndarray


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
    pose: np.ndarray  # [7 + joint]

    def caption(self, time: float) -> str:
        return next(leg.caption for leg in self.legs if time < leg.end)


def level_tour(policy: Policy, config: EvalConfig, results: dict[str, Any]) -> Tour:
    """It ends at the suite's top speed, in the default gait. The legs before that take the other gaits."""
    speed = Size(**results["scale"]).speed
    top = max((results["top_speed"] or {}).get("asked", 0), GAIT_SPEED * speed)
    plan = [  # the end, the gait's place in the manifest, the caption, the velocity
        (3, 3, "sideways", {"vy": 0.4 * speed}),
        (4, 2, "turn right", {"yaw_rate": -1.0}),
        (5, 2, "turn left", {"yaw_rate": 1.0}),
        (7, 1, f"asked {0.7 * speed:.2g} m/s", {"vx": 0.7 * speed}),
        (SECONDS, 0, f"asked {top:.3g} m/s", {"vx": top}),
    ]
    gaits, legs = list(policy.manifest.get("gaits") or [None]), [Leg(1, "standing", policy.command())]
    for end, place, caption, values in plan:
        gait = gaits[place % len(gaits)]
        legs.append(Leg(end, f"{gait}, {caption}" if gait else caption, policy.command(gait, **values)))
    return _run(policy, config, Trial(), Terrain(), legs)


def stairs_tour(policy: Policy, config: EvalConfig, results: dict[str, Any]) -> Tour | None:
    """Up the highest stairs that it climbed in every trial, if those are worth a film."""
    size = Size(**results["scale"])
    riser = max((float(own) for own, share in results["stairs"].items() if share == 1), default=0)
    if riser < WORTH_FILMING * size.length:
        return None
    legs = [Leg(SECONDS, f"{riser:g} cm stairs", policy.command(vx=OBSTACLE_SPEED * size.speed))]
    terrain, _ = obstacle_course([("stairs", riser / size.length)], size.length)
    return _run(policy, config, Trial(start=(-1.5 * size.length, 0), steered=True), terrain, legs)


def _run(policy: Policy, config: EvalConfig, trial: Trial, terrain: Terrain, legs: list[Leg]) -> Tour:
    robot = suite_robot(policy, config.robot)
    rig, samples = Rig(policy, robot, config, [trial], terrain), []
    rig.restart()
    for step in range(round(SECONDS / rig.control_dt)):
        leg = next(leg for leg in legs if step * rig.control_dt < leg.end)
        command = torch.tensor(leg.command[None], device=config.device)
        sample = rig.step(command, torch.zeros_like(command[:, :2]))
        error, contact = sample["error"][:, 0], sample["foot_contact"][:, 0]
        motion = {"asked": command[:, :3].expand_as(error), "velocity": command[:, :3] + error, "pose": rig.seen.pose()}
        samples.append(motion | {"contact": contact, "torque": rig.seen.joint_torque})
    return Tour(robot, terrain, legs, rig.dt, **joined(samples))
