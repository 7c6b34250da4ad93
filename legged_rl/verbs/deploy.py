"""`legged-rl deploy`. It imports no torch."""

from collections.abc import Sequence

from legged_rl.deploy import Policy
from legged_rl.deploy.command import REHEARSALS, drive_robot, read_request
from legged_rl.deploy.simulated.rehearsal import rehearse
from legged_rl.errors import UserError
from legged_rl.export import bundle
from legged_rl.export.robots import exported_robot, hardware_of
from legged_rl.robot.spec import build_spec
from legged_rl.settings import load_robot_file
from legged_rl.verbs.arguments import Settings
from legged_rl.verbs.policies import find_export, later_checkpoint


def deploy(name: str, arguments: Sequence[str]) -> int:
    settings, policy = Settings(arguments), Policy(find_export(name))
    if settings.peek("url") not in REHEARSALS and (settings.peek("robot") or settings.peek("base")):
        raise UserError("robot= and base= describe a simulated robot, so they need url=sim or url=loopback")
    other, fixed = settings.take("robot"), settings.take_base()
    if "gym" not in policy.manifest and "hardware" not in policy.manifest:  # as in an export of the first release
        policy.manifest["hardware"] = hardware_of(exported_robot(policy))
    print(f"Deploying {policy.folder}")
    if note := later_checkpoint(policy):
        print(note)
    request = read_request(policy, settings.rest, ("robot", "base"))
    program = policy.folder / bundle.NAME
    if not program.is_file() or program.read_bytes() != bundle.bundle():
        advice = f"{program} is missing or from another release, and may lack safeguards: export the run again"
        if request.url == "loopback":
            raise UserError(advice)
        print(f"Note: {advice}")
    if request.url not in REHEARSALS:
        return drive_robot(request)
    robot = load_robot_file(other) if other else exported_robot(policy)
    if hardware_of(robot) != request.hardware.name or set(build_spec(robot)[1]) != set(request.hardware.joints):
        raise UserError(f"robot '{robot.name}' is not a {request.hardware.title}, which this policy is for")
    return rehearse(request, robot, request.excite if fixed is None else fixed)
