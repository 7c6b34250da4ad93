"""Finding an export by its name, and the robot that it is for. This module does not import torch."""

import math
import shlex
from dataclasses import replace
from functools import cache
from pathlib import Path

from legged_rl.deploy import Policy
from legged_rl.deploy.links import HARDWARE
from legged_rl.errors import UserError, unknown
from legged_rl.robot.identity import identify
from legged_rl.robot.spec import build_spec
from legged_rl.settings import load_robot_file
from legged_rl.settings.files import data_folder, shipped_policies
from legged_rl.settings.schema import RobotConfig


def find_export(policy: str) -> Path:
    """The export folder of a run, an export folder itself, or that of a shipped policy."""
    path = Path(policy).expanduser()
    if path.is_file():
        raise UserError(f"{policy} is a file: give the folder of an export or of a run")
    if (path / "export").is_dir():
        return path / "export"
    if (path / "checkpoints").is_dir():
        raise UserError(f"{policy} has no export yet: write it with `legged-rl export`")
    if path.exists():
        return path
    shipped = shipped_policies()
    if policy not in shipped:
        raise unknown("folder or shipped policy", policy, shipped)
    return shipped[policy]


def later_checkpoint(policy: Policy) -> str | None:
    """A note, if the policy is a run's export and that run has a later checkpoint."""
    run, iteration = policy.folder.parent, policy.manifest.get("provenance", {}).get("iteration", math.inf)
    latest = max((int(path.stem) for path in run.glob("checkpoints/*.pt") if path.stem.isdecimal()), default=0)
    if policy.folder.name != "export" or latest <= iteration:
        return None
    return (
        f"This is the run's export, of iteration {iteration}. For its latest checkpoint, of iteration {latest}, first "
        f"run: legged-rl export {shlex.quote(str(run))}"
    )


def hardware_of(robot: RobotConfig) -> str | None:
    """The name of the real robot that this one describes, told by its joints or else by its name."""
    return identify(robot, list(_stock_robots().values())) or (robot.name if robot.name in HARDWARE else None)


def exported_robot(policy: Policy) -> RobotConfig:
    file, name = policy.folder / "robot.yaml", policy.manifest["robot"]
    return load_robot_file(name if name in HARDWARE and not file.exists() else file)


def with_real_limits(robot: RobotConfig) -> RobotConfig:
    """Fills in the real robot's speed and power limits, which hold even if a policy was trained without them."""
    if not (stock := _stock_robots().get(hardware_of(robot) or "")):
        return robot
    same_joints = set(build_spec(robot)[1]) == set(HARDWARE[stock.name].joints)
    speed_limit = robot.speed_limit or (stock.speed_limit if same_joints else None)
    return replace(robot, speed_limit=speed_limit, power_limit=robot.power_limit or stock.power_limit)


@cache
def _stock_robots() -> dict[str, RobotConfig]:
    """The shipped robots that have a link."""
    files = (data_folder("configs") / "robot" / f"{name}.yaml" for name in HARDWARE)
    return {file.stem: load_robot_file(file) for file in files if file.exists()}
