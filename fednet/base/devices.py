"""Choosing the device."""

import ctypes
import os
import re
import sys
from pathlib import Path

from fednet.base.errors import FEDNetError


def cpu_count() -> int:
    """The cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _may_have_gpu() -> bool:
    """False spares a machine with no GPU driver the seconds that importing torch takes."""
    if sys.platform == "darwin" or Path("/dev/kfd").exists():  # Apple, ROCm
        return True
    try:
        ctypes.CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1")
    except OSError:
        return False
    return True


def resolve_device(device: str) -> str:
    """`cpu`, `mps`, `cuda` or `cuda:N`."""
    if not re.fullmatch(r"auto|cpu|mps|cuda(:\d+)?", str(device)):
        raise FEDNetError(f"Unknown device {device!r}. Valid: auto, cpu, cuda, cuda:N, mps.")
    available = ["cpu"]
    if device != "cpu" and _may_have_gpu():
        import torch

        if torch.cuda.is_available():
            available = ["cuda", *(f"cuda:{n}" for n in range(torch.cuda.device_count())), "cpu"]
        elif torch.backends.mps.is_available():
            available = ["mps", "cpu"]
    if device == "auto":
        return available[0]
    if device not in available:
        raise FEDNetError(f"No {device} device here. Valid: auto, {', '.join(available)}.")
    return device
