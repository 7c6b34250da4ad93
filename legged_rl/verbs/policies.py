"""What POLICY may name on the command line."""

import math
import shlex
from pathlib import Path

from legged_rl.deploy import Policy
from legged_rl.errors import UserError, unknown
from legged_rl.files import shipped_policies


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
