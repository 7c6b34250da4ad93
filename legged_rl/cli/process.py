"""Setting up the process for a long run: allocator and thread settings, and output that survives a closed pipe."""

import ctypes
import errno
import io
import os
import platform
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from typing import Any

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # from glibc's malloc.h
KEPT_BYTES = 2**30
OLD_GLIBC_MOST = 2**25  # the highest M_MMAP_THRESHOLD that glibc takes before 2.35


def tune_process() -> None:
    """Sets the thread and allocator options that speed up a CPU, unless the environment has its own.

    Call it before torch is imported.
    """
    # By default torch's idle threads spin for so long that they take the cores from MuJoCo's.
    os.environ.setdefault("GOMP_SPINCOUNT", "30000")
    # glibc hands each large tensor's memory back to the kernel, and the next one pays a fault for every page.
    tuned_by_user = os.environ.keys() & {"MALLOC_TRIM_THRESHOLD_", "MALLOC_MMAP_THRESHOLD_"}
    if platform.libc_ver()[0] == "glibc" and not tuned_by_user:
        mallopt = ctypes.CDLL(None).mallopt
        # Setting either threshold stops glibc from raising both, so one that is refused would stay at 128 KiB.
        if any(mallopt(M_MMAP_THRESHOLD, size) for size in (KEPT_BYTES, OLD_GLIBC_MOST)):
            mallopt(M_TRIM_THRESHOLD, KEPT_BYTES)


@contextmanager
def lasting_output() -> Iterator[None]:
    if isinstance(sys.stdout, io.TextIOWrapper):  # nor may a name that the terminal cannot show end a run
        sys.stdout.reconfigure(errors="backslashreplace")
    stdout, stderr = _Lasting(sys.stdout), _Lasting(sys.stderr)
    hook = threading.excepthook
    # TensorBoard's thread may meet a full disk first. The next write raises that error again, and it is then reported.
    threading.excepthook = lambda failure: (
        None if type(failure.thread).__module__.startswith("tensorboard") else hook(failure)
    )
    try:
        with redirect_stdout(stdout), redirect_stderr(stderr):
            yield
    finally:
        threading.excepthook = hook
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
