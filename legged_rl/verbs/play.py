"""`legged-rl play`."""

import math
import socket
from collections.abc import Sequence
from pathlib import Path

from legged_rl.config import PlayConfig
from legged_rl.deploy import Policy
from legged_rl.errors import UserError, import_extra
from legged_rl.evaluate.suite import robot_config, suite_robot
from legged_rl.robot.looks import dressed, find_menagerie, load_menagerie
from legged_rl.settings import build, parse_overrides
from legged_rl.verbs.arguments import Settings, plain_console
from legged_rl.verbs.policies import find_export, later_checkpoint
from legged_rl.verbs.trust import import_for, run_of

LOOPBACK = "127.0.0.1"


def play(name: str, arguments: Sequence[str]) -> None:
    console, settings = plain_console(), Settings(arguments)
    settings.only("key for play:", "host", "port", "minutes", "meshes", "trust")
    host, folder, trust = settings.take("host") or LOOPBACK, settings.take_path("meshes"), settings.take_flag("trust")
    config, policy = build(PlayConfig, parse_overrides(settings.rest)), Policy(find_export(name))
    if "gym" in policy.manifest:
        raise UserError("play drives a robot, and this is a Gymnasium env's policy")
    if note := later_checkpoint(policy):
        console.print(note)
    import_for(policy, run_of(Path(name).expanduser()), trust)
    robot, body = suite_robot(policy), robot_config(policy)
    # An imported robot may share a name with a model whose joints count from other zeros.
    meshes = find_menagerie(robot.name, folder) if folder or body.quadruped else None
    looks = load_menagerie(meshes, robot.joint_names) if meshes else dressed(body).compile()
    try:  # viser would try port after port, and then wait for ever
        socket.create_server((host, 0)).close()
    except (OSError, TypeError):
        raise UserError(f"host={host} is not an IPv4 address of this machine") from None
    server = import_extra("viser", "play").ViserServer(host, config.port, label="legged-rl", verbose=False)
    try:
        from legged_rl.evaluate.viewer import Viewer

        viewer, port = Viewer(server, name, policy, robot, looks), server.get_port()
        if meshes:
            console.print(f"Meshes: {meshes}")
        console.print(f"Open http://{host}:{port}. Ctrl-C ends it")
        if host == LOOPBACK:
            console.print(f"From another machine, first: ssh -L {port}:{host}:{port} THIS_MACHINE")
        viewer.run(60 * (config.minutes or math.inf))
    finally:
        server.stop()
