"""Rehearsals, in which the controller drives a simulated robot and a script works the remote."""

import math
import subprocess
import sys
from collections.abc import Callable
from contextlib import closing, suppress

import numpy as np

from legged_rl.deploy.command import Request, drive
from legged_rl.deploy.controller import Controller
from legged_rl.deploy.links import LINKS
from legged_rl.deploy.links.link import BUTTONS, Remote
from legged_rl.deploy.power import BRIDGE_DT
from legged_rl.deploy.simulated.body import SimulatedBody
from legged_rl.deploy.simulated.go1 import SimulatedGo1
from legged_rl.deploy.simulated.robot import SimulatedRobot
from legged_rl.deploy.simulated.unitree import SimulatedG1, SimulatedGo2
from legged_rl.errors import UserError
from legged_rl.settings.schema import RobotConfig

ROBOTS: dict[str, type[SimulatedRobot]] = {"go1": SimulatedGo1, "go2": SimulatedGo2, "g1": SimulatedG1}
SECONDS = 30.0  # unless minutes= says otherwise
STAND_AT, RUN_AT, PRESS = 0.3, 2.3, 0.1  # s from the first command
LIE_DOWN, STOP = 4.0, 0.5  # s before the end
LOWER, HOIST = 2.5, 3.0  # s more for a robot on a rope, before it walks and after it has halted
STICKS = ((0, 1, 0, 0), (-0.6, 0, 0, 0), (0, 0, -0.8, 0), (0, -0.6, 0, 0), (0, 0, 0, 0))
HOLD, SETTLE = 2.5, 1.0  # s for each of STICKS, which then repeat; and s of that which are not scored
TREMOR = 0.002  # of a stick's travel
AFTERMATH = 0.5  # s for which the robot is watched after the controller's process has ended


def rehearse(request: Request, robot: RobotConfig, fixed: bool) -> int:
    """The exit status, which is 1 if the power tripped or the robot was left stiff."""
    hardware, kind = request.hardware, ROBOTS.get(request.hardware.name)
    if kind is None:
        raise UserError(f"there is no simulated {hardware.title} to rehearse on")
    seconds = SECONDS + kind.handover_seconds if math.isinf(request.seconds) else request.seconds
    request, body = request._replace(seconds=seconds), SimulatedBody(robot, hardware, fixed)
    script = ScriptedOperator(Controller(request.policy, hardware, request.options), seconds, fixed)
    place = " that hangs" if fixed else " on a rope" * bool(body.rope)
    print(f"Rehearsing for {seconds:g} s on a simulated {hardware.title}{place}. A script works the remote", flush=True)
    if request.url == "sim":
        robots_end, links_end = kind.in_memory()
        simulated = kind(robots_end, body, script, paced=True)
        status = drive(request, LINKS[hardware.name](links_end, simulated.now), simulated)
        simulated.receive()
    else:
        bus, url = kind.on_loopback()
        with closing(bus):
            status = run_bundle(request._replace(url=url), simulated := kind(bus, body, script, paced=True))
    print(f"{script.summary()}Peak power {body.cut_off.peak:.0f} W")
    if body.cut_off.tripped:
        print(f"The power cut-off tripped at {hardware.cut_off:g} W: a real {hardware.title} would have collapsed")
    if commanded := simulated.commanded_at is not None:
        print("The robot was left STIFF" if body.stiff else "The robot was left damped")
    return status or int(body.cut_off.tripped or (commanded and body.stiff))


def run_bundle(
    request: Request,
    robot: SimulatedRobot,
    python: str = sys.executable,
    watch: Callable[[subprocess.Popen[bytes]], object] = lambda process: None,
) -> int:
    """Steps the robot while the export's `deploy.pyz` runs, and returns its exit status as a shell gives it."""
    keys = {"url": request.url, "minutes": request.seconds / 60, "out": request.out, "excite": request.excite}
    keys |= {key: value for key, value in request.options._asdict().items() if value}
    program = (request.policy.folder / "deploy.pyz").absolute()
    with subprocess.Popen([python, program, *(f"{key}={value}" for key, value in keys.items())]) as process:
        print(f"deploy.pyz is process {process.pid}, on {request.url}", flush=True)
        try:
            while process.poll() is None:
                with suppress(KeyboardInterrupt):  # it gets Ctrl-C too, and needs a robot to damp
                    robot.sleep(BRIDGE_DT)
                    watch(process)
        finally:
            process.kill()
    for _ in range(round(AFTERMATH / BRIDGE_DT)):
        robot.sleep(BRIDGE_DT)
    return process.returncode if process.returncode >= 0 else 128 - process.returncode


class ScriptedOperator:
    """Stands, runs and goes through the sticks, with the next gait for each. It lies down and stops before the `end`.

    A robot on a rope is lowered once its policy runs, and hoisted in place of lying down.
    It also notes how well the robot follows.
    """

    def __init__(self, controller: Controller, end: float, fixed: bool) -> None:
        self._controller, self._end, self._fixed, self._random = controller, end, fixed, np.random.default_rng(0)
        self._asked = [controller.velocity(np.array(sticks)) for sticks in STICKS]
        self._squares, self._count, self._fastest = np.zeros(3), 0, 0.0

    def __call__(self, robot: SimulatedRobot) -> Remote:
        time = -1.0 if robot.commanded_at is None else robot.now() - robot.commanded_at
        rope, left = None if self._fixed else robot.body.rope, self._end - robot.now()
        turn, since = divmod(time - RUN_AT - LOWER * bool(rope), HOLD)
        halt = STOP if self._fixed else LIE_DOWN + HOIST * bool(rope)
        lie_down = 0 <= halt - left < PRESS and turn >= 0 and not self._fixed
        if rope:
            rope.hoisted = time < RUN_AT or left < halt - 1
        buttons = {
            "R2": lie_down or any(0 <= time - moment < PRESS for moment in (STAND_AT, RUN_AT)),
            "R1": turn > 0 and since < PRESS,
            "L2": left < STOP,
        }
        choice = int(turn) % len(STICKS) if turn >= 0 and left > halt else None
        if choice is not None and robot.body.stiff:
            self._fastest = max(self._fastest, np.abs(robot.body.data.qvel[6:]).max())
            if since > SETTLE:
                self._squares += np.square(robot.body.velocity() - self._asked[choice])
                self._count += 1
        sticks = np.array(STICKS[-1 if choice is None else choice]) + TREMOR * self._random.standard_normal(4)
        return Remote(sticks, np.array([buttons.get(name, False) for name in BUTTONS]))

    def summary(self) -> str:
        if self._fixed:
            return f"Fastest joint {self._fastest:.1f} rad/s. "
        if not self._count:
            return "No tracking error, since it did not walk for long enough. "
        forward, sideways, yaw = self._squares / self._count
        return f"Tracking error {math.sqrt(forward + sideways):.3f} m/s and {math.sqrt(yaw):.3f} rad/s. "
