"""A second process, with a link of its own, that damps the robot when the controller is killed or hangs.

The controller writes a byte into a pipe before each command. The pipe closes however that process ends.
"""

import contextlib
import json
import os
import queue
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from legged_rl.deploy.links import open_link
from legged_rl.deploy.links.link import Link
from legged_rl.errors import UserError

# A dropped SSH connection sends SIGHUP. Ctrl-Z would leave the robot stiff on its last targets.
STOP_SIGNALS = [
    getattr(signal, f"SIG{name}") for name in ("INT", "TERM", "HUP", "QUIT", "TSTP") if hasattr(signal, f"SIG{name}")
]
TIMEOUT = 0.1  # s. The controller faults by itself after such a stall, so the two never fight
LAST_DAMPINGS, DAMPING_GAP = 10, 0.01  # several, since a datagram can be lost; s between them
READY = b"ready\n"
# It imports nothing from the current folder, which `-c` puts first on the path.
WATCHDOG = "import os, sys; del sys.path[0]; __import__(os.environ['WATCHED_BY'], fromlist=['main']).main()  # watchdog"


@contextlib.contextmanager
def watching(hardware: str, url: str) -> "Iterator[Callable[[], object]]":
    """Yields the function that announces a command, once the watchdog can reach the robot.

    It has a session of its own, and its command line names neither the program nor the policy. So what kills the
    controller by its process group or its name spares it.
    """
    paths = [str(Path(__file__).absolute().parents[2]), *filter(None, [os.environ.get("PYTHONPATH")])]
    environment = dict(os.environ, PYTHONPATH=os.pathsep.join(paths), OPENBLAS_NUM_THREADS="1", WATCHED_BY=__name__)
    command = [sys.executable, "-c", WATCHDOG]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen(command, env=environment, start_new_session=True, **pipes) as process:  # type: ignore[call-overload]
        with contextlib.suppress(OSError):
            process.stdin.write(json.dumps([hardware, url]).encode() + b"\n")
        if READY not in iter(process.stdout.readline, b""):
            raise UserError("the watchdog did not start, so nothing was sent")
        os.set_blocking(process.stdin.fileno(), False)
        yield lambda: os.write(process.stdin.fileno(), b".")


def main() -> None:
    for number in STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)
    hardware, url = json.loads(sys.stdin.buffer.readline())
    link = open_link(hardware, url, time.monotonic)
    beats: "queue.Queue[bool]" = queue.Queue()

    def listen() -> None:
        while os.read(0, 4096):
            beats.put(True)
        beats.put(False)

    threading.Thread(target=listen, daemon=True).start()
    os.write(1, READY)
    if not beats.get():  # a robot that the controller never commanded is not ours to damp
        return
    alive, timeout = True, TIMEOUT
    while alive:
        try:
            alive, timeout = beats.get(timeout=timeout), TIMEOUT
        except queue.Empty:
            timeout = DAMPING_GAP
            with contextlib.suppress(OSError):
                link.damp()
    leave_damped(link, time.sleep)


def leave_damped(link: Link, sleep: "Callable[[float], None]") -> None:
    """Sends damping several times, since a robot goes on with its last command for ever."""
    for _ in range(LAST_DAMPINGS - 1):
        with contextlib.suppress(OSError):  # the next may get through
            link.damp()
        sleep(DAMPING_GAP)
    link.damp()
