"""Whole jobs for the threads that torch has already. A pool of our own would fight torch's for the cores."""

import ctypes
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

import torch

Result = TypeVar("Result")
Function = ctypes.CFUNCTYPE(None, ctypes.c_void_p)

TORCH = ctypes.CDLL(torch._C.__file__)  # with the libraries that it loads
HAS_OPENMP = hasattr(TORCH, "GOMP_parallel")
_set_mkl_threads = getattr(ctypes.PyDLL(torch._C.__file__), "MKL_Set_Num_Threads_Local", None)  # for the caller
TEAM = ctypes.c_int64(1)  # threads that a kernel is to use. It reads this as it starts, so a tape fits any number
_shared: list[int] = []  # the threads of each `taken_from_torch` that is under way


def available() -> int:
    if not HAS_OPENMP:
        return 1
    return _shared[-1] if _shared else torch.get_num_threads()


@contextmanager
def taken_from_torch(threads: int | None = None) -> Iterator[None]:
    """Within it each torch operation has one thread, and so rounds alike however many `threads` take the jobs."""
    usual = torch.get_num_threads()
    _shared.append(threads or available())
    TEAM.value = available()
    if usual > 1:
        torch.set_num_threads(1)
    try:
        yield
    finally:
        _shared.pop()
        TEAM.value = available()
        if usual > 1:
            torch.set_num_threads(usual)


def run(jobs: Sequence[Callable[[], Result]]) -> list[Result]:
    """Each thread takes the next job that is left. Outside `taken_from_torch`, the caller takes them all."""
    if not _shared or available() == 1 or len(jobs) == 1:
        return [job() for job in jobs]
    results: list[Any] = [None] * len(jobs)
    errors: list[BaseException] = []
    left, with_gradients = iter(list(enumerate(jobs))), torch.is_grad_enabled()

    def work(_: object) -> None:
        try:  # nothing can be raised through OpenMP
            torch.get_num_threads()  # a thread's first call sets it up, and would undo the next line
            if _set_mkl_threads:
                _set_mkl_threads(1)
            with torch.set_grad_enabled(with_gradients):
                for number, job in left:
                    results[number] = job()
        except BaseException as error:
            errors.append(error)

    TORCH.GOMP_parallel(Function(work), None, available(), 0)
    if errors:
        raise errors[0]
    return results
