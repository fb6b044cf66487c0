"""The mixture-of-experts backbone."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.functional import silu

from wmloco.nets.layers import linear


class MixtureOfExperts(nn.Module):
    """Σ_k softmax(gate)_k expert_k(x), after an optional layer that the experts share.

    The first layer comes in two parts, so that inputs which change at 10 Hz are multiplied once for five steps.
    """

    def __init__(self, fast: int, slow: int, shared: int, experts: int, layers: Sequence[int], outputs: int) -> None:
        super().__init__()
        self.split = (experts, experts * layers[0])
        first = shared or sum(self.split)
        self.fast, self.slow = linear(fast, first), nn.Linear(slow, first, bias=False)
        self.fan_out = nn.Sequential(nn.SiLU(), linear(shared, sum(self.split))) if shared else nn.Identity()
        self.deeper = nn.ModuleList(
            nn.ModuleList(linear(a, b, gain=1.4) for _ in range(experts)) for a, b in pairwise(layers)
        )
        self.heads = linear(experts * layers[-1], outputs, gain=0.1)

    def forward(self, fast: Tensor, context: Tensor) -> tuple[Tensor, Tensor]:
        """The outputs, and the experts' weights. `context` is `self.slow` of the slow inputs."""
        logits, hidden = self.fan_out(self.fast(fast) + context).split(self.split, dim=-1)
        weights = logits.softmax(dim=-1)
        hidden = silu(hidden).unflatten(-1, (self.split[0], -1))
        for layer in self.deeper:
            assert isinstance(layer, nn.ModuleList)
            hidden = silu(torch.stack([expert(x) for expert, x in zip(layer, hidden.unbind(-2), strict=True)], dim=-2))
        return self.heads((hidden * (self.split[0] * weights)[..., None]).flatten(-2)), weights
