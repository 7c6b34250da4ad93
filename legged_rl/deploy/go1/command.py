"""The command line of `legged-rl deploy`, and of the `deploy.pyz` in an export folder."""

import contextlib
import math
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from legged_rl.deploy.go1.fitness import refuse_unfit
from legged_rl.deploy.go1.link import Link
from legged_rl.deploy.go1.loop import Clock, run_loop
from legged_rl.deploy.go1.pilot import FAULT, WAITING, Pilot, Tuning
from legged_rl.deploy.go1.record import Record
from legged_rl.deploy.runtime import Policy
from legged_rl.errors import UserError, import_extra, unknown
from legged_rl.folders import refuse_if_taken, unused_path

KEYS = ("url", "minutes", "out", *Tuning._fields)
URL = re.compile(r"sim|memq://|\w+://[^:?].*")  # where a URL has no host, LCM would fill in the robot's group
NO_URL = "there is no default address: pass the bridge's as url=udpm://GROUP:PORT, or rehearse with url=sim"


class Request(NamedTuple):
    policy: Policy
    url: str
    seconds: float
    out: Path
    tuning: Tuning


def read_request(folder: Path, arguments: "Sequence[str]") -> Request:
    """Refuses every mistake, and opens no connection."""
    given = {}
    for key, _, value in (text.partition("=") for text in arguments):
        if key not in KEYS:
            raise unknown("key for deploy:", key, KEYS)
        if not value:
            raise UserError(f"{key}= needs a value")
        given[key] = value
    policy = Policy(folder)
    refuse_unfit(policy)
    url, out = given.pop("url", ""), Path(given.pop("out", "") or unused_path("deploy")).expanduser()
    if not URL.fullmatch(url):
        raise UserError(NO_URL)
    refuse_if_taken(out)
    numbers = {key: _positive(key, value) for key, value in given.items()}
    return Request(policy, url, 60 * numbers.pop("minutes", math.inf), out, Tuning(**numbers))


def connect(url: str) -> Any:
    lcm = import_extra("lcm", "deploy")
    with contextlib.suppress(RuntimeError):
        bus = lcm.LCM(url)
        if bus.fileno() >= 0:  # LCM sets up its receiver only now
            return bus
    raise UserError(f"LCM cannot open url={url}")


def drive(request: Request, bus: Any, clock: Clock) -> int:
    """The exit status: 1 after a fault, 128 and the signal's number after a signal, or else 0."""
    link = Link(bus, clock.now)
    pilot = Pilot(request.policy, link, request.tuning)
    request.out.mkdir(parents=True, exist_ok=True)
    with contextlib.closing(Record(request.out / "record.csv")) as record:
        stopped_by = run_loop(pilot, link, clock, record, request.seconds)
    if pilot.mode == WAITING and not stopped_by:
        raise UserError(f"nothing was sent to url={request.url}, because {pilot.reason}")
    with contextlib.suppress(OSError):  # the terminal may be gone
        ending = "Damping was sent" if link.has_sent else "Nothing was sent"
        print(f"{ending}. Record: {record.path}" + (f", cut short: {record.error}" if record.error else ""), flush=True)
    return 1 if pilot.mode == FAULT else 128 + stopped_by if stopped_by else 0


def main() -> int:
    """Of `deploy.pyz`, which lies in the export folder."""
    program, *arguments = sys.argv
    if {"-h", "--help"} & set(arguments):
        print(f"Runs the policy beside it on a Go1. Keys: {' '.join(key + '=' for key in KEYS)}")
        return 0
    try:
        request = read_request(Path(program).parent, arguments)
        if request.url == "sim":
            raise UserError("url=sim needs the simulator: rehearse with `legged-rl deploy`")
        return drive(request, connect(request.url), Clock())
    except (UserError, OSError) as error:
        print(f"deploy.pyz: {error}", file=sys.stderr)
        return 2


def _positive(key: str, text: str) -> float:
    with contextlib.suppress(ValueError):
        if 0 < float(text) < math.inf:
            return float(text)
    raise UserError(f"{key} must be a number above 0, not '{text}'")
