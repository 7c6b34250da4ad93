"""The robot that an export is for, and the real one that it stands for. It needs no torch."""

from dataclasses import replace

from legged_rl.config import RobotConfig
from legged_rl.deploy import Policy
from legged_rl.deploy.hardware import HARDWARE
from legged_rl.robot.identity import identify
from legged_rl.robot.spec import build_spec
from legged_rl.settings import load_robot_file


def hardware_of(robot: RobotConfig) -> str | None:
    """By its joints or, if those were changed, by its name."""
    return identify(robot, [load_robot_file(name) for name in HARDWARE]) or (
        robot.name if robot.name in HARDWARE else None
    )


def exported_robot(policy: Policy) -> RobotConfig:
    file, name = policy.folder / "robot.yaml", policy.manifest["robot"]
    return load_robot_file(name if name in HARDWARE and not file.exists() else file)


def with_real_limits(robot: RobotConfig) -> RobotConfig:
    """A real robot has its motors' limits even if a policy was trained without them."""
    if not (name := hardware_of(robot)):
        return robot
    stock, joints = load_robot_file(name), HARDWARE[name].joints
    speed_limit = robot.speed_limit or (stock.speed_limit if set(build_spec(robot)[1]) == set(joints) else None)
    return replace(robot, speed_limit=speed_limit, power_limit=robot.power_limit or stock.power_limit)
