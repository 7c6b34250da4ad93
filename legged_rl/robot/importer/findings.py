"""The problems and repairs that `legged-rl check` reports."""

from collections.abc import Iterable
from dataclasses import dataclass, field

LISTED = 6


@dataclass
class Findings:
    problems: list[str] = field(default_factory=list)  # may stop it from learning, or make it unlike the real robot
    repairs: list[str] = field(default_factory=list)  # were changed or guessed, and are likely harmless


def listing(names: Iterable[str]) -> str:
    found = list(dict.fromkeys(names))
    return ", ".join(found[:LISTED]) + f" and {len(found) - LISTED} more" * (len(found) > LISTED)
