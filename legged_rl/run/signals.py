"""Putting off Ctrl-C, SIGTERM and a closed terminal's SIGHUP until work can be saved."""

import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager


class Terminated(BaseException):
    """SIGTERM's counterpart to `KeyboardInterrupt`."""


class Stop:
    def __init__(self) -> None:
        self.asked: type[BaseException] | None = None
        self.on_terminate: Callable[[], None] = lambda: None

    def _interrupt(self, *_: object) -> None:
        self.asked = KeyboardInterrupt
        signal.signal(signal.SIGINT, signal.default_int_handler)

    def _terminate(self, *_: object) -> None:
        self.asked = Terminated
        self.on_terminate()


@contextmanager
def deferred_stop() -> Iterator[Stop]:
    """A signal only sets `asked`, which is raised when the block ends.

    A second Ctrl-C acts at once. A second SIGTERM does not, since a scheduler and torchrun may each send one.
    """
    stop = Stop()
    if threading.current_thread() is not threading.main_thread():  # where signals cannot be handled
        yield stop
        return
    handlers = {signal.SIGINT: stop._interrupt, signal.SIGTERM: stop._terminate}
    if sys.platform != "win32" and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # which nohup makes it
        handlers[signal.SIGHUP] = stop._terminate
    previous = {number: signal.signal(number, handler) for number, handler in handlers.items()}
    try:
        yield stop
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler or signal.SIG_DFL)  # None stands for one that was not set from Python
    if stop.asked:
        raise stop.asked
