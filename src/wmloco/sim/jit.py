"""Kernels that are written once, for a range of robots, and run on the CPU or on CUDA.

A kernel is `f(start, stop, *arrays)`. It may use only what both of Numba's targets support, so it allocates nothing:
its scratch space is row `start` of arrays from `scratch`.
"""

from collections.abc import Callable

import numba
import torch
from torch import Tensor

# No fastmath: it gains nothing here, and with it a kernel that was just compiled rounds unlike its cached copy.
kernel = numba.njit(cache=True, error_model="numpy", nogil=True)


def launch(function: Callable[..., None], *tensors: Tensor) -> None:
    """Run a kernel for every row of the first tensor: in one loop on the CPU, or with a CUDA thread for each."""
    if on_cuda(tensors[0]):
        from wmloco.sim.cuda import launch_on_cuda

        launch_on_cuda(function, tensors)
    else:
        function(0, len(tensors[0]), *(tensor.numpy() for tensor in tensors))


def scratch(rows: Tensor, *shape: int) -> Tensor:
    """Space of `shape` for each thread of a kernel whose first tensor is `rows`."""
    return torch.empty(len(rows) if on_cuda(rows) else 1, *shape, device=rows.device)


def on_cuda(tensor: Tensor) -> bool:
    """Numba's simulator stands in for a GPU when it is switched on."""
    return tensor.is_cuda or bool(numba.config.ENABLE_CUDASIM)
