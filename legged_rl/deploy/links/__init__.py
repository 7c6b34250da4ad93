"""A link to each kind of robot. A link only reads, sends and damps."""

from collections.abc import Callable

from legged_rl.deploy.links.g1 import G1Link
from legged_rl.deploy.links.go1 import Go1Link
from legged_rl.deploy.links.go2 import Go2Link
from legged_rl.deploy.links.link import Link

LINKS: "dict[str, type[Link]]" = {link.hardware.name: link for link in (Go1Link, Go2Link, G1Link)}


def open_link(hardware: str, url: str, now: "Callable[[], float]") -> Link:
    return LINKS[hardware](LINKS[hardware].connect(url), now)
