"""Drive a policy from a browser.

arguments:
  POLICY               a run folder, an export folder, or a shipped policy such as go1_flat
  port= host=          where to listen; by default on loopback. The page has no password
  meshes=DIR           a copy of MuJoCo Menagerie, for the robot's looks
  recover=POLICY|none  what gets it up after a fall; by default go1_recover
  minutes=             exit after this long
  trust=true           import the Python code that someone else's files name

example:
  legged-rl play go1_gaits
"""

import math
import socket
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from legged_rl.cli.arguments import Arguments, plain_console
from legged_rl.deploy import Policy
from legged_rl.errors import UserError, import_extra
from legged_rl.evaluate.inputs import PolicyInputs
from legged_rl.evaluate.success import SuccessTrials, user_commands_of
from legged_rl.evaluate.suite import robot_config, suite_robot
from legged_rl.export.lookup import find_export, later_checkpoint
from legged_rl.export.trained import import_for, run_of
from legged_rl.robot.visual import find_menagerie, load_menagerie, visual_spec
from legged_rl.settings import build, parse_overrides
from legged_rl.settings.files import shipped_policies
from legged_rl.settings.schema import EvalConfig, Minutes
from legged_rl.settings.validate import Section, within
from legged_rl.task.user_code import NotImported

LOOPBACK = "127.0.0.1"


@dataclass
class PlayConfig(Section):
    port: Annotated[int, within(1, 65535)] = 8080
    minutes: Minutes | None = None


def run(arguments: Arguments, path: str) -> None:
    console = plain_console()
    host, folder, trust = (
        arguments.take("host") or LOOPBACK,
        arguments.take_path("meshes"),
        arguments.take_flag("trust"),
    )
    recover = arguments.take("recover")
    config, policy = build(PlayConfig, parse_overrides(arguments.rest)), Policy(find_export(path))
    policy.require_robot("play")
    if note := later_checkpoint(policy):
        console.print(note)
    import_for(policy, run_of(Path(path).expanduser()), trust)
    robot, body = suite_robot(policy), robot_config(policy)
    recovery, user_commands, task = _recovery(policy, recover, trust), None, None
    try:
        user_commands = user_commands_of(policy, robot)
        task = SuccessTrials(policy, robot, EvalConfig()) if "trial" in policy.manifest else None
    except NotImported as reason:
        console.print(f"Note: the robot starts standing, and reads its commands as they are set, since {reason}")
    # An imported robot may share a name with a model whose joints count from other zeros.
    stock = body.quadruped or policy.manifest.get("hardware") == robot.name
    meshes = find_menagerie(robot.name, folder) if folder or stock else None
    visual = load_menagerie(meshes, robot.whole.joint_names) if meshes else visual_spec(body).compile()
    try:  # viser would try port after port, and then wait for ever
        socket.create_server((host, 0)).close()
    except (OSError, TypeError):
        raise UserError(f"host={host} is not an IPv4 address of this machine") from None
    server = import_extra("viser", "play").ViserServer(host, config.port, label="legged-rl", verbose=False)
    try:
        from legged_rl.evaluate.viewer import Viewer

        viewer, port = Viewer(server, path, policy, robot, visual, recovery, user_commands, task), server.get_port()
        if meshes:
            console.print(f"Meshes: {meshes}")
        console.print(f"Open http://{host}:{port}. Ctrl-C ends it")
        if host == LOOPBACK:
            console.print(f"From another machine, first: ssh -L {port}:{host}:{port} THIS_MACHINE")
        viewer.run(60 * (config.minutes or math.inf))
    finally:
        server.stop()


def _recovery(policy: Policy, choice: str | None, trust: bool) -> Policy | None:
    """The policy that gets the robot up after a fall.

    By default it is the one shipped for this robot, unless the driven policy's own task goes on after a fall.
    """
    manifest = policy.manifest
    default = shipped_policies().get(f"{manifest.get('hardware', manifest['robot'])}_recover")
    if choice is None:
        other = Policy(default) if default and manifest.get("trial", {}).get("terminations") != {} else None
        return None if other and _misfit(policy, other) else other
    if choice.lower() == "none":
        return None
    other = Policy(find_export(choice))
    if reason := _misfit(policy, other):
        raise UserError(f"recover={choice} {reason}")
    import_for(other, run_of(Path(choice).expanduser()), trust)
    PolicyInputs(other, suite_robot(other))  # so that a term which it lacks shows now, and not after the first fall
    return other


def _misfit(policy: Policy, other: Policy) -> str | None:
    ours, theirs = policy.manifest, other.manifest
    if sorted(theirs.get("joint_names", ())) != sorted(ours["joint_names"]):
        return "has other joints than the policy"
    if theirs["control_dt"] != ours["control_dt"]:
        return "has another control step than the policy"
    return "reads a depth image" if "depth" in theirs["inputs"] else None
