"""`legged-rl play`."""

import math
import socket
from collections.abc import Sequence
from pathlib import Path

from legged_rl.config import EvalConfig, PlayConfig
from legged_rl.deploy import Policy
from legged_rl.errors import UserError, import_extra
from legged_rl.evaluate.inputs import PolicyInputs
from legged_rl.evaluate.own_task import OwnTask, own_commands_of
from legged_rl.evaluate.suite import robot_config, suite_robot
from legged_rl.files import shipped_policies
from legged_rl.robot.looks import dressed, find_menagerie, load_menagerie
from legged_rl.settings import build, parse_overrides
from legged_rl.task.own import NotImported
from legged_rl.verbs.arguments import Settings, plain_console
from legged_rl.verbs.own_code import import_for, run_of
from legged_rl.verbs.policies import find_export, later_checkpoint

LOOPBACK = "127.0.0.1"


def play(name: str, arguments: Sequence[str]) -> None:
    console, settings = plain_console(), Settings(arguments)
    settings.only("key for play:", "host", "port", "minutes", "meshes", "recover", "trust")
    host, folder, trust = settings.take("host") or LOOPBACK, settings.take_path("meshes"), settings.take_flag("trust")
    recover = settings.take("recover")
    config, policy = build(PlayConfig, parse_overrides(settings.rest)), Policy(find_export(name))
    if "gym" in policy.manifest:
        raise UserError("play drives a robot, and this is a Gymnasium env's policy")
    if note := later_checkpoint(policy):
        console.print(note)
    import_for(policy, run_of(Path(name).expanduser()), trust)
    robot, body = suite_robot(policy), robot_config(policy)
    recovery, own_commands, task = _recovery(policy, recover, trust), None, None
    try:
        own_commands = own_commands_of(policy, robot)
        task = OwnTask(policy, robot, EvalConfig()) if "trial" in policy.manifest else None
    except NotImported as reason:
        console.print(f"Note: the robot starts standing, and reads its commands as they are set, since {reason}")
    # An imported robot may share a name with a model whose joints count from other zeros.
    stock = body.quadruped or policy.manifest.get("hardware") == robot.name
    meshes = find_menagerie(robot.name, folder) if folder or stock else None
    looks = load_menagerie(meshes, robot.whole.joint_names) if meshes else dressed(body).compile()
    try:  # viser would try port after port, and then wait for ever
        socket.create_server((host, 0)).close()
    except (OSError, TypeError):
        raise UserError(f"host={host} is not an IPv4 address of this machine") from None
    server = import_extra("viser", "play").ViserServer(host, config.port, label="legged-rl", verbose=False)
    try:
        from legged_rl.evaluate.viewer import Viewer

        viewer, port = Viewer(server, name, policy, robot, looks, recovery, own_commands, task), server.get_port()
        if meshes:
            console.print(f"Meshes: {meshes}")
        console.print(f"Open http://{host}:{port}. Ctrl-C ends it")
        if host == LOOPBACK:
            console.print(f"From another machine, first: ssh -L {port}:{host}:{port} THIS_MACHINE")
        viewer.run(60 * (config.minutes or math.inf))
    finally:
        server.stop()


def _recovery(policy: Policy, choice: str | None, trust: bool) -> Policy | None:
    """By default the shipped one of the policy's robot, unless the policy's own task goes on after a fall."""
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
