"""Choosing the device, and describing this machine's hardware."""

import os
import platform
import shutil
import subprocess
from pathlib import Path

import torch

from legged_rl.errors import UserError

OLDER_CUDA = "pip install --force-reinstall torch==2.13.0 --index-url https://download.pytorch.org/whl/cu126"
CPU_INFO = Path("/proc/cpuinfo")
NVIDIA_DRIVER_GPUS = Path("/proc/driver/nvidia/gpus")


def choose_device(asked: str | None) -> str:
    """CUDA when it works. An NVIDIA GPU that does not work is an error, unless the user asked for the CPU."""
    if asked is not None and asked != "cuda":
        return asked
    problem = _cuda_problem()
    if problem is None:
        return "cuda"
    if has_nvidia_gpu():
        raise UserError(
            f"there is an NVIDIA GPU, but torch cannot use it: {problem}. PyPI's torch needs a GPU from Turing on, and "
            f"driver 580 or later. For older ones: {OLDER_CUDA}. To leave the GPU idle, pass device=cpu."
        )
    if asked:
        raise UserError(f"device=cuda is not available: no NVIDIA GPU is visible, and {problem}. Use device=cpu.")
    return "cpu"


def has_nvidia_gpu() -> bool:
    """Asks the driver, not torch. GPUs that the user has hidden with CUDA_VISIBLE_DEVICES do not count."""
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return False
    if not shutil.which("nvidia-smi"):
        return False
    try:
        listing = subprocess.run(["nvidia-smi", "-L"], capture_output=True, text=True, timeout=30, check=False)
    except (OSError, subprocess.TimeoutExpired):
        return NVIDIA_DRIVER_GPUS.is_dir()
    # With a driver that does not match its libraries, nvidia-smi fails although the kernel sees the GPU.
    return "GPU " in listing.stdout if listing.returncode == 0 else NVIDIA_DRIVER_GPUS.is_dir()


def cpu_has_bfloat16() -> bool:
    """Elsewhere torch emulates it, which is far slower than float32."""
    return "avx512_bf16" in _cpu_info("flags").split()


def gpu_has_bfloat16() -> bool:
    return torch.cuda.is_bf16_supported(including_emulation=False)


def describe(device: str) -> str:
    cpu = f"{torch.get_num_threads()} threads of {_cpu_info('model name') or platform.machine()}"
    return f"{torch.cuda.get_device_name()}, {cpu}" if device == "cuda" else cpu


def _cuda_problem() -> str | None:
    if torch.version.cuda is None:
        return f"torch {torch.__version__} is built without CUDA"
    try:  # is_available() is also true for a GPU that this build has no kernels for
        torch.ones(1, device="cuda").add(1).item()
    except (RuntimeError, AssertionError) as error:
        return str(error).strip().splitlines()[0].rstrip(".")
    return None


def _cpu_info(key: str) -> str:
    lines = CPU_INFO.read_text().splitlines() if CPU_INFO.exists() else []
    return next((line.partition(":")[2].strip() for line in lines if line.startswith(key)), "")
