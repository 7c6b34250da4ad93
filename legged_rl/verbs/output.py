"""Printing that outlasts its reader, so that `train | head` or a closed terminal does not cost a run."""

import errno
import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from typing import Any


@contextmanager
def lasting_output() -> Iterator[None]:
    if isinstance(sys.stdout, io.TextIOWrapper):  # nor may a name that the terminal cannot show end a run
        sys.stdout.reconfigure(errors="backslashreplace")
    stdout, stderr = _Lasting(sys.stdout), _Lasting(sys.stderr)
    with redirect_stdout(stdout), redirect_stderr(stderr):
        yield
    stdout.flush()


class _Lasting:
    """A text stream that goes to the null device once its reader is gone."""

    def __init__(self, stream: Any) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        with self._unless_gone():
            self._stream.write(text)
        return len(text)

    def flush(self) -> None:
        with self._unless_gone():
            self._stream.flush()

    @contextmanager
    def _unless_gone(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if error.errno not in (errno.EPIPE, errno.EIO, errno.EINVAL):  # a pipe, a terminal, a pipe on Windows
                raise
            with open(os.devnull, "w") as null:  # noqa: PTH123
                os.dup2(null.fileno(), self._stream.fileno())
