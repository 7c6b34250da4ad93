"""The command line of `legged-rl deploy`, and of the `deploy.pyz` in an export folder."""

import contextlib
import math
import re
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from legged_rl.deploy.controller import Controller, DriveOptions
from legged_rl.deploy.hardware import Hardware
from legged_rl.deploy.links import KNOWN_ROBOTS, LINKS, open_link
from legged_rl.deploy.links.link import Link
from legged_rl.deploy.loop import Clock, run_loop
from legged_rl.deploy.preflight import hardware_for, refuse_by_verdict, speed_limits, verdict_lines
from legged_rl.deploy.record import Record
from legged_rl.deploy.runtime import Policy
from legged_rl.deploy.safety import FAULT, WAITING, SafetyStateMachine
from legged_rl.deploy.watchdog import watching
from legged_rl.errors import UserError, unknown
from legged_rl.run.paths import refuse_if_taken, unused_path

KEYS = ("url", "minutes", "out", "excite", *DriveOptions._fields)
REHEARSALS = ("sim", "loopback")
ON_LOOPBACK = r"tcpq://127\.0\.0\.1:\d+|dds://lo\?domain=0*[1-9]\d*"  # where the second of those listens


class Request(NamedTuple):
    policy: Policy
    hardware: Hardware
    url: str
    seconds: float
    out: Path
    options: DriveOptions
    excite: bool = False


def read_request(policy: Policy, arguments: "Sequence[str]") -> Request:
    """Refuses every mistake, shows the verdict, and opens no connection."""
    given = {}
    for key, _, value in (text.partition("=") for text in arguments):
        if key not in KEYS:
            raise unknown("key for deploy:", key, KEYS)
        if not value:
            raise UserError(f"{key}= needs a value")
        given[key] = value
    hardware, excite = hardware_for(policy), given.pop("excite", "false").lower()
    if excite not in ("true", "false"):
        raise UserError(f"excite must be true or false, not '{excite}'")
    url, out = given.pop("url", ""), Path(given.pop("out", "") or unused_path("deploy")).expanduser()
    link = LINKS[hardware.name]
    if url not in REHEARSALS and not re.fullmatch(link.url_pattern, url):
        raise UserError(
            f"there is no default address: for a {hardware.title}, pass {link.url_help}, or rehearse with url=sim"
        )
    refuse_if_taken(out)
    numbers = {key: _positive(key, value) for key, value in given.items()}
    if excite == "false":  # the excitation takes only the policy's pose and gains
        refuse_by_verdict(policy, url in REHEARSALS or bool(re.fullmatch(ON_LOOPBACK, url)))
        print("\n".join(verdict_lines(policy)), flush=True)
    seconds = 60 * numbers.pop("minutes", math.inf)
    options, limits = DriveOptions(**numbers)._asdict(), speed_limits(policy)
    options = {key: min(value, limits.get(key, math.inf)) for key, value in options.items()}
    return Request(policy, hardware, url, seconds, out, DriveOptions(**options), excite == "true")


def drive_robot(request: Request) -> int:
    clock = Clock()
    link = open_link(request.hardware.name, request.url, clock.now)
    with watching(request.hardware.name, request.url) as announce:
        return drive(request, link, clock, announce)


def drive(request: Request, link: Link, clock: Clock, announce: "Callable[[], object]" = lambda: None) -> int:
    """The exit status: 1 after a fault, 128 and the signal's number after a signal, or else 0."""
    controller = Controller(request.policy, request.hardware, request.options)
    machine = SafetyStateMachine(controller, link, clock.now, request.excite, announce)
    request.out.mkdir(parents=True, exist_ok=True)
    with contextlib.closing(Record(request.out / "record.csv", request.hardware)) as record:
        stopped_by = run_loop(machine, clock, record, request.seconds)
    if machine.mode == WAITING and not stopped_by:
        raise UserError(
            f"no motor command was sent to url={request.url}, because {machine.reason or 'the time ran out'}"
        )
    with contextlib.suppress(OSError):  # the terminal may be gone
        ending = "No motor command was sent" if machine.mode == WAITING else "Damping was sent"
        print(f"{ending}. Record: {record.path}" + (f", cut short: {record.error}" if record.error else ""), flush=True)
    return 1 if machine.mode == FAULT else 128 + stopped_by if stopped_by else 0


def main() -> int:
    """The entry point of `deploy.pyz`, which lies in the export folder."""
    program, *arguments = sys.argv
    if {"-h", "--help"} & set(arguments):
        print(f"Runs the policy beside it on {KNOWN_ROBOTS}. Keys: {' '.join(key + '=' for key in KEYS)}")
        return 0
    try:
        request = read_request(Policy(Path(program).parent), arguments)
        if request.url in REHEARSALS:
            raise UserError(f"url={request.url} needs the simulator: rehearse with `legged-rl deploy`")
        return drive_robot(request)
    except (UserError, OSError) as error:
        print(f"deploy.pyz: {error}", file=sys.stderr)
        return 2


def _positive(key: str, text: str) -> float:
    with contextlib.suppress(ValueError):
        if 0 < float(text) < math.inf:
            return float(text)
    raise UserError(f"{key} must be a number above 0, not '{text}'")
