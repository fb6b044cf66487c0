"""The recurrent state-space model, which ticks once for each depth frame.

h_t = GRU(h_{t-1}, z_{t-1}, a_{t-1})     prior p(z_t | h_t)     posterior q(z_t | h_t, e_t)
(proprioception, depth, reward) = D(h_t, z_t)                   f_t = g(h_t)
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from wmloco.nets.config import WorldModelConfig
from wmloco.nets.layers import mlp


class Gaussian(NamedTuple):
    mean: Tensor
    std: Tensor

    def detach(self) -> Gaussian:
        return Gaussian(self.mean.detach(), self.std.detach())

    def kl(self, other: Gaussian) -> Tensor:
        """KL(self ‖ other), summed over the last axis."""
        spread = self.std.square() + (self.mean - other.mean).square()
        return ((other.std / self.std).log() + spread / (2 * other.std.square()) - 0.5).sum(dim=-1)


class Prediction(NamedTuple):
    proprioception: Tensor  # in symlog
    image: Tensor
    reward: Tensor  # summed over the steps since the last tick


class WorldModel(nn.Module):
    """The state (h, z) is the caller's. When the view is reflected between two ticks, half of the units of h and
    z change sign, which gives the model a natural place for whatever points left or right."""

    parity: Tensor

    def __init__(
        self, config: WorldModelConfig, actions: int, embedding: int, proprioception: int, pixels: int
    ) -> None:
        super().__init__()
        self.sizes = memory, latent = config.memory, config.latent
        self.outputs = (proprioception, pixels, 1)
        self.entry = mlp(latent + actions, [config.hidden], activate_last=True)
        self.gru = nn.GRUCell(config.hidden, memory)
        self.prior_layers = mlp(memory, [config.hidden, 2 * latent])
        self.posterior_layers = mlp(memory + embedding, [config.hidden, 2 * latent])
        self.decoder = mlp(memory + latent, [config.hidden, sum(self.outputs)])
        self.depth_decoder = mlp(memory + latent, [*config.depth_decoder, pixels]) if config.depth_decoder else None
        parity = torch.cat([torch.where(torch.arange(size) < size // 2, 1.0, -1.0) for size in self.sizes])
        self.register_buffer("parity", parity, persistent=False)

    def remember(self, memory: Tensor, latent: Tensor, actions: Tensor, first: Tensor, flipped: Tensor) -> Tensor:
        """h_t, from the last state and the actions since. Where `first`, nothing of the past is left."""
        state = torch.cat([memory, latent], dim=1) * torch.where(flipped[:, None], self.parity, 1.0)
        memory, latent = torch.where(first[:, None], 0.0, state).split(self.sizes, dim=1)
        return self.gru(self.entry(torch.cat([latent, torch.where(first[:, None], 0.0, actions)], dim=1)), memory)

    def prior(self, memory: Tensor) -> Gaussian:
        mean, spread = self.prior_layers(memory).chunk(2, dim=-1)
        return Gaussian(mean, 2 * spread.sigmoid() + 0.05)

    def posterior(self, memory: Tensor, embedding: Tensor) -> Gaussian:
        mean, spread = self.posterior_layers(torch.cat([memory, embedding], dim=-1)).chunk(2, dim=-1)
        return Gaussian(mean, (spread - 1).sigmoid() + 0.05)

    def decode(self, memory: Tensor, latent: Tensor) -> Prediction:
        proprioception, image, reward = self.decoder(torch.cat([memory, latent], dim=-1)).split(self.outputs, dim=-1)
        return Prediction(proprioception, image, reward[..., 0])
