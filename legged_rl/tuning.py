"""Process-wide settings that make training faster on a CPU. The user's own environment variables win."""

import ctypes
import os
import platform

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # from glibc's malloc.h
KEPT_BYTES = 2**30


def tune_process() -> None:
    """Call it before torch is imported."""
    # By default torch's idle threads spin for so long that they take the cores from MuJoCo's.
    os.environ.setdefault("GOMP_SPINCOUNT", "30000")
    # glibc hands each large tensor's memory back to the kernel, and the next one pays a fault for every page.
    if platform.libc_ver()[0] == "glibc" and not os.environ.keys() & {
        "MALLOC_TRIM_THRESHOLD_",
        "MALLOC_MMAP_THRESHOLD_",
    }:
        for option in (M_TRIM_THRESHOLD, M_MMAP_THRESHOLD):
            ctypes.CDLL(None).mallopt(option, KEPT_BYTES)
