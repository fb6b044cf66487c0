"""The gait clock, whose rate the policy bends with one extra action."""

import torch
from torch import Tensor

from wmloco.robot.motors import CONTROL_DT

FREQUENCY = 1.25  # gait cycles a second, at a pace of 0
BRAKING = 1.5  # m/s², at up to 1 m/s; from a run, in proportion to the speed


def ease_command(command: Tensor, last_speed: Tensor) -> Tensor:
    """The command, with its speed falling no faster than `BRAKING`: a robot on stones needs a step or two to stop."""
    slowest = last_speed - CONTROL_DT * BRAKING * last_speed.clamp(min=1)
    return torch.stack([torch.maximum(command[:, 0], slowest), command[:, 1]], dim=1)


def advance_phase(phase: Tensor, pace: Tensor, command: Tensor) -> Tensor:
    """The phase one step on. At zero command it stops at the next 0 or 0.5, where both feet are down."""
    most = 1.5 + 0.6 * (command[:, 0] - 1).clamp(min=0)  # a run needs quicker steps, and a leap slower ones
    ahead = phase + CONTROL_DT * FREQUENCY * torch.exp(0.3 * pace.clamp(-most, most))
    standing = command.abs().sum(dim=1) == 0
    return torch.where(standing, torch.minimum(ahead, torch.ceil(2 * phase) / 2), ahead) % 1
