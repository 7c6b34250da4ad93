"""Whole jobs for the threads that torch has already. A pool of our own would fight torch's for the cores."""

import ctypes
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

import torch

Result = TypeVar("Result")
Function = ctypes.CFUNCTYPE(None, ctypes.c_void_p)

TORCH = ctypes.CDLL(torch._C.__file__)  # with the libraries that it loads
MAX_THREADS = 256
HAS_OPENMP = hasattr(TORCH, "GOMP_parallel")
_HOLDING_PYTHON = ctypes.PyDLL(torch._C.__file__)  # for short calls, after which another thread might have the lock
ABI_VERSION = 2 << 56 | 10 << 48  # torch 2.10, the first whose stable interface has lists
_shared: list[int] = []  # the threads of each `taken_from_torch` that is under way


def available() -> int:
    if not HAS_OPENMP:
        return 1
    return _shared[-1] if _shared else min(torch.get_num_threads(), MAX_THREADS)


@contextmanager
def taken_from_torch(threads: int | None = None) -> Iterator[None]:
    """Gives each torch operation one thread, so that it rounds alike however many `threads` take the jobs."""
    usual = torch.get_num_threads()
    _shared.append(threads or available())
    if usual > 1:
        torch.set_num_threads(1)
    try:
        yield
    finally:
        _shared.pop()
        if usual > 1:
            torch.set_num_threads(usual)


def together(function: Callable[[int, int], None]) -> None:
    """Calls a function on every thread, with the thread's number and their count.

    Outside `taken_from_torch` there is one.
    """
    if not _shared or available() == 1:
        function(0, 1)
        return
    errors: list[BaseException] = []
    with_gradients = torch.is_grad_enabled()

    def work(_: object) -> None:
        try:  # nothing can be raised through OpenMP
            torch.get_num_threads()  # a thread's first call sets it up, and would undo the next lines
            if hasattr(_HOLDING_PYTHON, "MKL_Set_Num_Threads_Local"):
                _HOLDING_PYTHON.MKL_Set_Num_Threads_Local(1)
            with torch.set_grad_enabled(with_gradients):
                function(_HOLDING_PYTHON.omp_get_thread_num(), _HOLDING_PYTHON.omp_get_num_threads())
        except BaseException as error:
            errors.append(error)

    TORCH.GOMP_parallel(Function(work), None, available(), 0)
    if errors:
        raise errors[0]


def run(jobs: Sequence[Callable[[], Result]]) -> list[Result]:
    """Runs the jobs. Each thread takes the next job that is left."""
    if len(jobs) == 1:
        return [jobs[0]()]
    results: list[Any] = [None] * len(jobs)
    left = iter(list(enumerate(jobs)))

    def work(thread: int, threads: int) -> None:
        for number, job in left:
            results[number] = job()

    together(work)
    return results


def address_of(name: str) -> int:
    """The address of one of torch's C functions, or 0 if it has none of that name."""
    return ctypes.cast(getattr(TORCH, name, 0), ctypes.c_void_p).value or 0


def native_operation(name: str, schema: str, address: int) -> Any:
    """Makes the machine code at `address` an operation of torch's, through the C interface that torch keeps stable."""
    torch.library.define(f"legged_rl::{name}", schema)
    library = ctypes.c_void_p()
    TORCH.aoti_torch_library_init_impl(b"legged_rl", b"CompositeExplicitAutograd", b"", 0, ctypes.byref(library))
    TORCH.torch_library_impl(library, name.encode(), ctypes.c_void_p(address), ctypes.c_uint64(ABI_VERSION))
    return getattr(torch.ops.legged_rl, name).default
