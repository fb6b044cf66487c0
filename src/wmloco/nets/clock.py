"""The gait clock, whose rate the policy bends with one extra action."""

import torch
from torch import Tensor

from wmloco.robot.motors import CONTROL_DT

FREQUENCY = 1.25  # gait cycles a second, at a pace of 0
BRAKING = 1.5  # m/s²


def ease_command(command: Tensor, last_speed: Tensor) -> Tensor:
    """The command, with its speed falling no faster than `BRAKING`: a robot on stones needs a step or two to stop."""
    return torch.stack([torch.maximum(command[:, 0], last_speed - CONTROL_DT * BRAKING), command[:, 1]], dim=1)


def advance_phase(phase: Tensor, pace: Tensor, command: Tensor) -> Tensor:
    """The phase one step on. At zero command it stops at the next 0 or 0.5, where both feet are down."""
    ahead = phase + CONTROL_DT * FREQUENCY * torch.exp(0.3 * pace.clamp(-1.5, 1.5))
    standing = command.abs().sum(dim=1) == 0
    return torch.where(standing, torch.minimum(ahead, torch.ceil(2 * phase) / 2), ahead) % 1
