"""Launching a kernel of `wmloco.sim.jit` on CUDA, with one thread for each robot."""

import functools
from collections.abc import Callable
from typing import Any

from numba import cuda
from torch import Tensor

_BLOCK = 32  # threads


@functools.cache
def cuda_kernel(function: Callable[..., None]) -> Any:
    @cuda.jit(fastmath=True)
    def one_each(arrays: tuple[Any, ...]) -> None:
        robot = cuda.grid(1)
        if robot < len(arrays[0]):
            function(robot, robot + 1, *arrays)

    return one_each


def launch_on_cuda(function: Callable[..., None], tensors: tuple[Tensor, ...]) -> None:
    """On the default stream, which is torch's too. Tensors on the CPU are for Numba's simulator."""
    arrays = tuple(cuda.as_cuda_array(tensor, sync=False) if tensor.is_cuda else tensor.numpy() for tensor in tensors)
    cuda_kernel(function)[-(-len(tensors[0]) // _BLOCK), _BLOCK](arrays)
