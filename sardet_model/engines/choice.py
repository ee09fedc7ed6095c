"""Pick the engine for a device, without loading torch where it is not needed."""

import ctypes
import os
import sys
from pathlib import Path

from sardet_model.engines import Engine
from sardet_model.weights import Weights
lazy from sardet_model.engines.cpu import CpuEngine
lazy from sardet_model.engines.pytorch import TorchEngine, load_part, torch_device


def usable_cores() -> int:
    """The cores that this process may use, by its affinity and its container's quota."""
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    group = Path("/sys/fs/cgroup")
    for names in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        if all((group / name).is_file() for name in names):
            quota, period = " ".join((group / name).read_text() for name in names).split()
            if quota.isdigit():
                cores = min(cores, -(-int(quota) // int(period)))
    return cores


def resolve_device(name: str) -> str:
    """`auto`, `cpu`, `cuda` or `cuda:N` -> `cpu` or a CUDA device that exists."""
    if name == "cpu" or (name == "auto" and not _has_cuda_driver()):
        return "cpu"
    return str(torch_device(name))


def _has_cuda_driver() -> bool:
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    return True


def open_engine(weights: Weights, device: str, part: str = "network", cores: int = 0) -> Engine:
    """`part` is "network" or "gate". On the CPU, `cores` defaults to all that are usable."""
    device = resolve_device(device)
    if device == "cpu":
        return CpuEngine(weights, part, cores or usable_cores())
    return TorchEngine(load_part(weights, part), torch_device(device))
