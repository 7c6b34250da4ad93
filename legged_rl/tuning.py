"""Process-wide settings that make training faster on a CPU. The user's own environment variables win."""

import ctypes
import os
import platform

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # from glibc's malloc.h
KEPT_BYTES = 2**30
OLD_GLIBC_MOST = 2**25  # the highest M_MMAP_THRESHOLD that glibc takes before 2.35


def tune_process() -> None:
    """Call it before torch is imported."""
    # By default torch's idle threads spin for so long that they take the cores from MuJoCo's.
    os.environ.setdefault("GOMP_SPINCOUNT", "30000")
    # glibc hands each large tensor's memory back to the kernel, and the next one pays a fault for every page.
    tuned_by_user = os.environ.keys() & {"MALLOC_TRIM_THRESHOLD_", "MALLOC_MMAP_THRESHOLD_"}
    if platform.libc_ver()[0] == "glibc" and not tuned_by_user:
        mallopt = ctypes.CDLL(None).mallopt
        # Setting either threshold stops glibc from raising both, so one that is refused would stay at 128 KiB.
        if any(mallopt(M_MMAP_THRESHOLD, size) for size in (KEPT_BYTES, OLD_GLIBC_MOST)):
            mallopt(M_TRIM_THRESHOLD, KEPT_BYTES)
