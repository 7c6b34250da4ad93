"""`url=sim`: the controller against the simulated bridge, with a script at the remote."""

import math
from dataclasses import replace
from functools import partial
from typing import Any

from legged_rl.deploy.go1.command import Request, connect, drive
from legged_rl.deploy.go1.simulated import SimulatedBridge
from legged_rl.settings import load_exported_robot, load_robot_file

SECONDS = 30.0  # unless minutes= says otherwise
STAND_AT, RUN_AT, PRESS = 0.5, 2.5, 0.1  # s
STICKS: tuple[dict[str, Any], ...] = (
    {"left_stick": (0, 0.8)},
    {"left_stick": (-0.6, 0)},
    {"right_stick": (-0.8, 0)},
    {"left_stick": (0, -0.6)},
    {},
)
HOLD = 2.5  # s for each of STICKS, which then repeat


def rehearse(request: Request) -> int:
    """The exit status, which is 1 if the power tripped."""
    request = request._replace(seconds=SECONDS if math.isinf(request.seconds) else request.seconds)
    # The body is the one that was trained, which may carry an arm. The motors and the cut-off are a real Go1's.
    stock, trained = load_robot_file("go1"), load_exported_robot("go1", request.policy.folder / "robot.yaml")
    bus, robot = connect("memq://"), replace(stock, quadruped=trained.quadruped or stock.quadruped)
    bridge = SimulatedBridge(bus, robot, partial(operate, end=request.seconds), paced=True)
    print(f"Rehearsing for {request.seconds:g} s on a simulated Go1. A script works the remote")
    status = drive(request, bus, bridge)
    if bridge.tripped:
        print(f"The power cut-off tripped at {robot.power_limit:g} W: a real Go1 would have collapsed")
    return status or int(bridge.tripped)


def operate(time: float, end: float) -> dict[str, Any]:
    """Stands, runs and goes through the sticks, with the next gait for each. It lets go, and stops before the `end`."""
    turn, since = divmod(time - RUN_AT, HOLD)
    buttons = {
        "R2": any(0 <= time - moment < PRESS for moment in (STAND_AT, RUN_AT)),
        "R1": turn > 0 and since < PRESS,
        "L2": time > end - 1,
    }
    return buttons | (STICKS[int(turn) % len(STICKS)] if RUN_AT <= time < end - 2 else {})
