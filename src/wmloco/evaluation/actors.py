"""A stored policy, ready to drive robots."""

from pathlib import Path
from typing import Any, Protocol

import torch
from torch import Tensor

from wmloco.learn.checkpoint import Checkpoint, read_checkpoint
from wmloco.robot.camera import View
from wmloco.robot.motors import Drive
from wmloco.robot.signals import Control, Sensors


class Actor(Protocol):
    """A policy and its recurrent state."""

    drive: Drive
    view: View
    about: dict[str, Any]  # where the policy came from

    def begin(self, robots: int) -> None:
        """Forget everything, and expect this many robots."""

    def act(self, sensors: Sensors[Tensor]) -> Control[Tensor]:
        """The mean action, without exploration."""


class TorchActor:
    def __init__(self, checkpoint: Checkpoint) -> None:
        self.policy, config = checkpoint.policy, checkpoint.config
        self.drive, self.view, self.about = config.policy.drive, config.policy.view, checkpoint.about

    def begin(self, robots: int) -> None:
        self.carry = self.policy.initial_carry(robots)

    @torch.no_grad()
    def act(self, sensors: Sensors[Tensor]) -> Control[Tensor]:
        control, self.carry, _ = self.policy.step(self.carry, sensors)
        return control


def load_actor(policy: str | Path | None = None) -> Actor:
    """From a run's folder or a checkpoint; by default, the bundled policy."""
    return TorchActor(read_checkpoint(policy))
