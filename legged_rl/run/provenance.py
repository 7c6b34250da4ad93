"""Recording what made a policy: the command, the commit, the hardware and the training time."""

import json
import shlex
import subprocess
from collections.abc import Sequence
from importlib import metadata
from pathlib import Path
from typing import Any

from legged_rl.run import devices
from legged_rl.settings.schema import AnyConfig
from legged_rl.sim.engines import ENGINES


def provenance(
    words: Sequence[str],
    config: AnyConfig,
    ranks: int,
    before: dict[str, Any] | None,
    earlier: dict[str, Any] | None,
) -> dict[str, Any]:
    """Records the command, commit and hardware of a run.

    `before` is the record in the checkpoint that it continues or starts from.

    `earlier` is that of the policy which it started from or learns from, as that policy's export gives it.
    """
    launcher = ["legged-rl"] if ranks == 1 else ["torchrun", f"--nproc-per-node={ranks}", "-m", "legged_rl"]
    command = shlex.join([*launcher, *words])
    return {
        "command": f"{before['command']} && {command}" if before else command,
        "commit": commit(),
        "hardware": devices.describe(config.device),
        "sim": config.engine.name,
        "earlier": earlier,
    }


def versions() -> dict[str, str]:
    """The versions of the installed packages that speed depends on."""
    engines = {engine.package.partition("-")[0]: engine.package for engine in ENGINES.values()}
    packages = {"torch": "torch", **engines, "mujoco_warp": "mujoco-warp", "rsl_rl": "rsl-rl-lib"}
    return {name: metadata.version(package) for name, package in packages.items() if is_installed(package)}


def is_installed(package: str) -> bool:
    return any(metadata.distributions(name=package))


def commit() -> str | None:
    """The commit of the checkout, or of the git URL that the package came from. A wheel has none."""
    root = Path(__file__).parents[2]
    try:
        if (root / ".git").exists():
            command = ["git", "-C", str(root), "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
            return subprocess.run(command, capture_output=True, text=True, check=False).stdout.strip() or None
        source = json.loads(metadata.distribution("legged-rl").read_text("direct_url.json") or "{}")
    except (OSError, metadata.PackageNotFoundError):
        return None
    return source.get("vcs_info", {}).get("commit_id")


def provenance_of(config: AnyConfig, checkpoint: dict[str, Any]) -> dict[str, Any]:
    """The provenance for an export.

    Its steps and seconds include a teacher's, or those of the policy that `init=` named.
    """
    earlier = checkpoint["provenance"].get("earlier") or {"steps": 0, "training_seconds": 0}
    return checkpoint["provenance"] | {
        "seed": config.seed,
        "iteration": checkpoint["iteration"],
        "steps": earlier["steps"] + checkpoint["steps"],
        "training_seconds": round(earlier["training_seconds"] + checkpoint["seconds"], 1),
    }
