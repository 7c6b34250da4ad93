"""What made a policy."""

import json
import shlex
import subprocess
from collections.abc import Sequence
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from legged_rl import hardware
from legged_rl.config import Config, GymConfig
from legged_rl.engines import ENGINES


def provenance(
    words: Sequence[str],
    config: Config | GymConfig,
    ranks: int,
    before: dict[str, Any] | None,
    earlier: dict[str, Any] | None,
) -> dict[str, Any]:
    """`before` is that of the checkpoint which this run continues or starts from.

    `earlier` is that of the policy which it started from or learns from, as that policy's export gives it.
    """
    launcher = ["legged-rl"] if ranks == 1 else ["torchrun", f"--nproc-per-node={ranks}", "-m", "legged_rl"]
    command = shlex.join([*launcher, *words])
    return {
        "command": f"{before['command']} && {command}" if before else command,
        "commit": commit(),
        "hardware": hardware.describe(config.device),
        "sim": config.sim.name if isinstance(config, Config) else "gymnasium",
        "earlier": earlier,
    }


def versions() -> dict[str, str]:
    """Of the packages that speed depends on, where they are installed."""
    engines = {engine.module: engine.distribution for engine in ENGINES.values()}
    packages = {"torch": "torch", **engines, "mujoco_warp": "mujoco-warp", "rsl_rl": "rsl-rl-lib"}
    return {name: metadata.version(package) for name, package in packages.items() if find_spec(name)}


def commit() -> str | None:
    """Of the checkout, or of the git URL that the package came from. A wheel has none."""
    root = Path(__file__).parents[2]
    try:
        if (root / ".git").exists():
            command = ["git", "-C", str(root), "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
            return subprocess.run(command, capture_output=True, text=True, check=False).stdout.strip() or None
        source = json.loads(metadata.distribution("legged-rl").read_text("direct_url.json") or "{}")
    except (OSError, metadata.PackageNotFoundError):
        return None
    return source.get("vcs_info", {}).get("commit_id")
