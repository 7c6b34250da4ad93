"""Telling a biped from its settings alone, before any model is built."""

from contextlib import suppress
from fnmatch import fnmatchcase
from typing import Any
from xml.etree import ElementTree


def is_biped(feet: Any, mjcf: Any) -> bool:
    """Whether `robot.feet` names two of the bodies in `robot.mjcf`. Settings that make no robot are refused later."""
    with suppress(ElementTree.ParseError, TypeError):
        bodies = [body.get("name", "") for body in ElementTree.fromstring(mjcf).iter("body")]
        return sum(any(name == foot or fnmatchcase(name, foot) for foot in feet) for name in bodies) == 2
    return False
