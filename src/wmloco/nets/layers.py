"""Small building blocks."""

import math
from collections.abc import Sequence
from itertools import pairwise

from torch import Tensor, nn


def linear(inputs: int, outputs: int, gain: float = 1.0) -> nn.Linear:
    """A layer whose outputs start with `gain` times the spread of its inputs."""
    layer = nn.Linear(inputs, outputs)
    nn.init.normal_(layer.weight, std=gain / math.sqrt(inputs))
    nn.init.zeros_(layer.bias)
    return layer


def mlp(inputs: int, widths: Sequence[int], activate_last: bool = False) -> nn.Sequential:
    layers = [part for a, b in pairwise([inputs, *widths]) for part in (linear(a, b), nn.SiLU())]
    return nn.Sequential(*(layers if activate_last else layers[:-1]))


def symlog(x: Tensor) -> Tensor:
    """sign(x) log(1 + |x|)"""
    return x.sign() * x.abs().log1p()
