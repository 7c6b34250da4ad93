"""What made a policy."""

import json
import shlex
import subprocess
from collections.abc import Sequence
from importlib import metadata
from pathlib import Path
from typing import Any

from legged_rl import hardware
from legged_rl.config import Config


def provenance(arguments: Sequence[str], config: Config, earlier: dict[str, Any] | None) -> dict[str, Any]:
    """`earlier` is that of the checkpoint which this run continues or starts from."""
    command = shlex.join(["legged-rl", "train", *arguments])
    return {
        "command": f"{earlier['command']} && {command}" if earlier else command,
        "commit": _commit(),
        "hardware": hardware.describe(config.device),
        "sim": config.sim.name,
    }


def _commit() -> str | None:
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
