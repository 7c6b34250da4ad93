"""One link for each kind of robot. A link only reads, sends and damps, and every safety rule is in `safety.py`."""

from collections.abc import Callable
from importlib import import_module

from legged_rl.deploy.links.link import Link

# Each is a `Link` in this folder, named as module:Class.
CLASSES = [
    "go1:Go1Link",
    "go2:Go2Link",
    "g1:G1Link",
]


def _load(name: str) -> "type[Link]":
    module, kind = name.split(":")
    return getattr(import_module(f"{__name__}.{module}"), kind)


LINKS = {link.hardware.name: link for link in map(_load, CLASSES)}
HARDWARE = {name: link.hardware for name, link in LINKS.items()}
KNOWN_ROBOTS = " or ".join(", ".join(f"a {hardware.title}" for hardware in HARDWARE.values()).rsplit(", ", 1))


def open_link(hardware: str, url: str, now: "Callable[[], float]") -> Link:
    return LINKS[hardware](LINKS[hardware].connect(url), now)
