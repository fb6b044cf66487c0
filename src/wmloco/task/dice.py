"""The environment's one source of random numbers."""

import torch
from torch import Tensor

from wmloco.stateful import Stateful


class Dice(Stateful):
    """Uniform draws. `randomness`, from 0 to 1, is how far the robot and its senses may stray from nominal.

    `exposure` (N,) scales it for each robot, in draws whose first axis is the robots.
    """

    def __init__(self, seed: int, randomness: float, device: torch.device, exposure: Tensor | None = None) -> None:
        self.device, self.generator = device, torch.Generator(device).manual_seed(seed)
        self.randomness = float(randomness)
        self.exposure = (torch.ones(1) if exposure is None else exposure).to(device)

    def between(self, low: float, high: float, *shape: int) -> Tensor:
        return torch.empty(shape, device=self.device).uniform_(min(low, high), max(low, high), generator=self.generator)

    def error(self, half_width: float, *shape: int) -> Tensor:
        """Around zero, scaled by `randomness`."""
        return self.between(-half_width, half_width, *shape) * self._scale(shape)

    def stray(self, nominal: float, span: tuple[float, float], *shape: int) -> Tensor:
        """Within `span` at full `randomness`, and `nominal` at none."""
        return nominal + self._scale(shape) * (self.between(*span, *shape) - nominal)

    def happens(self, chance: float, *shape: int) -> Tensor:
        """True with `chance`, scaled by `randomness`."""
        return self.between(0, 1, *shape) < chance * self._scale(shape)

    def _scale(self, shape: tuple[int, ...]) -> Tensor:
        return self.randomness * self.exposure.view(-1, *[1] * (len(shape) - 1))
