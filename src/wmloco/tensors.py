"""Small helpers for batched code that runs on any device."""

import numpy as np
import torch
from torch import Tensor


class Constant:
    """Values that are copied to each device once. Floats become float32."""

    def __init__(self, values: object) -> None:
        array = np.asarray(values)
        self._array = array.astype(np.float32) if array.dtype.kind == "f" else array
        self._copies: dict[torch.device, Tensor] = {}

    def beside(self, other: Tensor) -> Tensor:
        """On the device of `other`."""
        if other.device not in self._copies:
            self._copies[other.device] = torch.tensor(self._array, device=other.device)
        return self._copies[other.device]


def select(mask: Tensor, chosen: Tensor, other: Tensor) -> Tensor:
    """`chosen` for the robots in `mask` (N,), and `other` for the rest."""
    mask = mask.reshape(-1, *[1] * (other.dim() - 1))
    if other.dtype == torch.bool:  # onnxruntime has no Where for these
        return (mask & chosen) | (~mask & other)
    return torch.where(mask, chosen, other)


def renew(owner: object, mask: Tensor, **values: Tensor | float) -> None:
    """Give the robots in `mask` (N,) new values of some of `owner`'s attributes. Unlike indexing by the mask, this
    does not make the host wait for a GPU."""
    for name, new in values.items():
        old = getattr(owner, name)
        setattr(owner, name, select(mask, new if isinstance(new, Tensor) else old.new_full((), new), old))
