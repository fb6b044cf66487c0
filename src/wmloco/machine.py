"""What this machine gives us."""

import contextlib
import platform
import re
from collections.abc import Iterator
from pathlib import Path

import joblib
import psutil
import torch


def cores() -> int:
    """Within the affinity mask, a container's quota, and `OMP_NUM_THREADS` or `torch.set_num_threads`."""
    return min(torch.get_num_threads(), joblib.cpu_count())


def free_memory(device: torch.device) -> int:
    """In bytes, within a container's limit."""
    if device.type == "cuda":
        return torch.cuda.mem_get_info(device)[0]
    free, limit = psutil.virtual_memory().available, Path("/sys/fs/cgroup/memory.max")
    return min(free, int(text)) if limit.exists() and (text := limit.read_text().strip()).isdigit() else free


def processor() -> str:
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    return named[1] if named else platform.processor() or platform.machine()


@contextlib.contextmanager
def torch_threads(count: int) -> Iterator[None]:
    earlier = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(earlier)
