"""Reading `key=value` by Hydra's grammar."""

from collections.abc import Sequence
from dataclasses import fields
from itertools import islice
from pathlib import Path
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override
from hydra.errors import HydraException

from legged_rl.errors import UserError
from legged_rl.settings.merge import REMOVED, Change
from legged_rl.settings.validate import unknown_key

GROUPS = ("task", "robot", "terrain", "sim", "algo", "model", "preset")
VERBS_KEYS = dict.fromkeys(("out", "resume", "init", "trust"), "It belongs to `legged-rl train`, or to cli.main")
VERBS_KEYS["checkpoint"] = "It goes with init=, distill, export or eval"


def parse_overrides(overrides: Sequence[str]) -> dict[str, Any]:
    """Plain `key=value` pairs, with values read by Hydra's grammar."""
    return {override.get_key_element(): override.value() for override in map(_parse, overrides)}


def expand_sweep(text: str, limit: int) -> list[str]:
    """The overrides, up to `limit`, that a sweep such as `seed=1,2` or `seed=range(5)` stands for."""
    key, _, value = text.partition("=")
    if key in GROUPS:
        return [text] if Path(value).expanduser().is_file() else [f"{key}={choice}" for choice in value.split(",")]
    override = _parse(text, sweep=True)
    if not override.is_sweep_override():
        return [text]
    if not (override.is_choice_sweep() or override.is_range_sweep()):
        raise UserError(f"'{text}' cannot be swept: list its values as 1,2 or range(1,3)")
    if not (choices := [f"{key}={choice}" for choice in islice(override.sweep_string_iterator(), limit)]):
        raise UserError(f"'{text}' gives no values")
    return choices


def _parse(text: str, sweep: bool = False) -> Override:
    try:
        override = OverridesParser.create().parse_overrides([text])[0]
    except HydraException:
        raise UserError(f"cannot read '{text}': write key=value, with a list as [1,2]") from None
    if override.is_sweep_override() and not sweep:
        raise UserError(f"'{text}' gives several values: give one, or a list as [1,2], or sweep with train --multirun")
    return override


def read_change(text: str) -> Change:
    """Parses one override. A group's choice is taken as it stands, since Hydra's grammar cannot read every path."""
    key, _, value = text.lstrip("+").partition("=")
    if key in (*GROUPS, *VERBS_KEYS):
        return key, value
    override = _parse(text)
    return override.get_key_element().lstrip("+~"), REMOVED if override.is_delete() else override.value()


def refuse_unknown(key: str, schema: type) -> None:
    """Raises if the key's first part is unknown. The schema judges the rest when the config is built."""
    if key in VERBS_KEYS:
        raise UserError(f"{key}= is not a setting of a config. {VERBS_KEYS[key]}")
    if key.partition(".")[0] not in {field.name for field in fields(schema)}:
        raise unknown_key(key, schema, others=(*GROUPS, *VERBS_KEYS))
