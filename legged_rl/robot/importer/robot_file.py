"""Writing `robot.yaml`, with its comments."""

import textwrap
from typing import Any, NamedTuple

import numpy as np

from legged_rl.errors import printable
from legged_rl.settings.files import dump_yaml

WIDTH = 118


class Setting(NamedTuple):
    value: Any
    reason: str


def robot_yaml(heading: list[str], settings: dict[str, Setting], joints: list[str]) -> str:
    """An array has a row for each of `joints`."""
    parts = ["".join(map(_comment, heading))]
    for key, (value, reason) in settings.items():
        parts.append(f"\n{_comment(reason)}" * bool(reason) + dump_yaml({key: _plain(value, joints)}, inline=False))
    return "".join(parts)


def _plain(value: Any, joints: list[str]) -> Any:
    if not isinstance(value, np.ndarray):
        return value
    rows = np.vectorize(lambda number: float(f"{number + 0:.6g}"))(value).tolist()
    return rows[0] if rows.count(rows[0]) == len(rows) else dict(zip(joints, rows, strict=True))


def _comment(text: str) -> str:
    """Names from the file cannot break out of it."""
    indent = "  " * text.startswith("- ")
    lines = textwrap.wrap(printable(text), WIDTH, subsequent_indent=indent, break_on_hyphens=False)
    return "".join(f"# {line}\n" for line in lines) or "#\n"
