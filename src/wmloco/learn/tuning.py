"""Process-wide settings that make training on a CPU faster."""

import contextlib
import ctypes
import platform
from collections.abc import Iterator

import torch

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # glibc's mallopt


def keep_freed_memory() -> None:
    """By default glibc returns each large tensor to the system, and the next one pays for fresh pages."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_MMAP_THRESHOLD, 32 << 20)
        libc.mallopt(_TRIM_THRESHOLD, 512 << 20)


@contextlib.contextmanager
def fast_products() -> Iterator[None]:
    """Let torch hand matrix products to oneDNN, which is twice as fast as its default on processors with bfloat16.

    Tensors stay float32. oneDNN may round a product's inputs to bfloat16.
    """
    matmul = torch.backends.mkldnn.matmul  # type: ignore[attr-defined]
    earlier, matmul.fp32_precision = matmul.fp32_precision, "bf16"
    try:
        yield
    finally:
        matmul.fp32_precision = earlier
