"""Run a policy on a Go1, a Go2 or a G1, or rehearse that. Untried on hardware.

arguments:
  POLICY                    a run folder, an export folder, or a shipped policy such as go1_flat
  url=udpm://GROUP:PORT     a Go1's LCM bridge. There is no default url
  url=dds://...             a Go2 or a G1, as 'url=dds://INTERFACE?domain=N'
  url=sim|loopback          rehearse: in this process, or with deploy.pyz in its own
  robot=FILE base=fixed     rehearse on another robot.yaml, or hung up
  excite=true               play a gentle motion for fit on a hanging robot
  max_speed= max_yaw_rate=  m/s and rad/s at full stick
  contact_counts=           the foot sensor's reading above which a foot is down
  minutes=                  damp the motors and exit after this long
  out=DIR                   for record.csv

example:
  legged-rl deploy go1_flat url=sim
"""

from legged_rl.cli.arguments import Arguments
from legged_rl.deploy import Policy
from legged_rl.deploy.command import REHEARSALS, drive_robot, read_request
from legged_rl.deploy.simulated.rehearsal import rehearse
from legged_rl.errors import UserError
from legged_rl.export import bundle
from legged_rl.export.lookup import exported_robot, find_export, hardware_of, later_checkpoint
from legged_rl.robot.spec import build_spec
from legged_rl.settings import load_robot_file


def run(arguments: Arguments, path: str) -> int:
    policy = Policy(find_export(path))
    policy.require_robot("deploy")
    if arguments.peek("url") not in REHEARSALS and (arguments.peek("robot") or arguments.peek("base")):
        raise UserError("robot= and base= describe a simulated robot, so they need url=sim or url=loopback")
    other, fixed = arguments.take("robot"), arguments.take_base()
    if "hardware" not in policy.manifest:  # as in an export of the first release
        policy.manifest["hardware"] = hardware_of(exported_robot(policy))
    print(f"Deploying {policy.folder}")
    if note := later_checkpoint(policy):
        print(note)
    request = read_request(policy, arguments.rest)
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
