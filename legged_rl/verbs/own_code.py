"""The user's code that an export needs, which only its run can supply."""

from pathlib import Path

from legged_rl.config import Config
from legged_rl.deploy import Policy
from legged_rl.export.robot_controller import describe_actuator
from legged_rl.run.folder import RunFolder
from legged_rl.run.trust import allow, in_gym_id, named_code
from legged_rl.task.own import import_functions


def run_of(folder: Path) -> RunFolder | None:
    """The run that it is, or whose export it is."""
    full = folder.resolve()
    return RunFolder.find(folder) or (RunFolder.find(full.parent) if full.name == "export" else None)


def import_for(policy: Policy, run: RunFolder | None, trust: bool) -> None:
    """Readies the code that scoring or driving the policy needs. Only a run can supply the user's terms."""
    manifest = policy.manifest
    if "gym" in manifest:
        allow(in_gym_id(str(manifest["gym"]["id"])), policy.folder, trust)
    elif run and isinstance(config := run.config(), Config):
        manifest |= describe_actuator(config)  # which the first exports did not record
        if manifest.keys() & {"own_inputs", "own_commands", "trial", "actuator"}:
            allow(named_code(config), run.path, trust)
            import_functions(config)
