"""`legged-rl deploy`. It imports no torch."""

from collections.abc import Sequence

from legged_rl.deploy.go1.command import connect, drive, read_request
from legged_rl.deploy.go1.loop import Clock
from legged_rl.verbs.policies import find_export, later_checkpoint


def deploy(policy: str, arguments: Sequence[str]) -> int:
    request = read_request(find_export(policy), arguments)
    print(f"Deploying {request.policy.folder}")
    if note := later_checkpoint(request.policy):
        print(note)
    if request.url == "sim":
        from legged_rl.deploy.go1.rehearsal import rehearse

        return rehearse(request)
    return drive(request, connect(request.url), Clock())
