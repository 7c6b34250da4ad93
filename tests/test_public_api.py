"""`public_api.txt` has each released function with its parameters, and `=` after those that have a default."""

import inspect
from pathlib import Path
from pkgutil import resolve_name

import pytest

RELEASED = [line.split() for line in Path(__file__).with_name("public_api.txt").read_text().splitlines()]


@pytest.mark.parametrize("line", RELEASED, ids=lambda line: line[0])
def test_every_released_way_to_call_it_still_binds(line):
    name, *parameters = line
    signature = inspect.signature(resolve_name(f"legged_rl.{name}"))
    signature.bind(**{word: None for word in parameters if not word.endswith("=")})
    named = [own.name for own in signature.parameters.values() if own.kind not in (own.VAR_POSITIONAL, own.VAR_KEYWORD)]
    assert named[: len(parameters)] == [word.rstrip("=") for word in parameters]
