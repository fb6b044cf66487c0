"""A stored policy, ready to drive robots."""

from pathlib import Path
from typing import Any, Protocol

import torch
from torch import Tensor

from wmloco.deploy.runtime import OnnxPolicy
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
        self.policy, config = checkpoint.policy, checkpoint.policy.config
        self.drive, self.view, self.about = config.drive, config.view, checkpoint.about

    def begin(self, robots: int) -> None:
        self.carry = self.policy.initial_carry(robots)

    @torch.no_grad()
    def act(self, sensors: Sensors[Tensor]) -> Control[Tensor]:
        control, self.carry, self.decision = self.policy.step(self.carry, sensors)
        return control


class OnnxActor:
    def __init__(self, path: str | Path) -> None:
        self.policy = OnnxPolicy(path)
        card = self.policy.card
        self.drive, self.view, self.about = card.drive, card.camera.view, self.policy.origin

    def begin(self, robots: int) -> None:
        self.state = self.policy.initial_state(robots)

    def act(self, sensors: Sensors[Tensor]) -> Control[Tensor]:
        if sensors.depth is not None:
            self.depth = sensors.depth
        inputs = {name: values.numpy() for name, values in (sensors._asdict() | {"depth": self.depth}).items()}
        target, self.state = self.policy.step(inputs, self.state)
        unused = torch.zeros(len(target))  # only rewards read more than the targets
        return Control(torch.from_numpy(target), torch.zeros(len(target), self.drive.driven), unused, unused)


def load_actor(policy: str | Path | None = None) -> Actor:
    """From a run's folder, a checkpoint or an ONNX file; by default, the bundled policy."""
    if policy is not None and Path(policy).suffix.lower() == ".onnx":
        return OnnxActor(policy)
    return TorchActor(read_checkpoint(policy))
