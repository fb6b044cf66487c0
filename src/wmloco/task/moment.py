"""What a reward term may read."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from wmloco.robot import g1
from wmloco.robot.motors import CONTROL_DT
from wmloco.robot.signals import Control
from wmloco.sim.probe import FootProbe
from wmloco.sim.state import RobotState
from wmloco.task.ahead import Ahead


def to_heading_frame(vector_w: Tensor, heading: Tensor) -> tuple[Tensor, Tensor]:
    """The forward and leftward components of vectors (..., 2 or 3), for headings that broadcast to (...)."""
    cos, sin = heading.cos(), heading.sin()
    return cos * vector_w[..., 0] + sin * vector_w[..., 1], cos * vector_w[..., 1] - sin * vector_w[..., 0]


@dataclass
class Moment:
    """N robots at the end of one control step."""

    robot: RobotState
    before: RobotState  # at the start of the step
    feet: FootProbe
    boxes: Tensor  # (N, K, 7)
    ahead: Ahead
    control: Control[Tensor]
    previous_action: Tensor  # (N, driven joints)
    command: Tensor  # (N, 2): forward speed and yaw rate
    heading_error: Tensor  # (N,)
    contact: Tensor  # (N, 2) bool
    contact_time: Tensor  # (N, 2): seconds since each foot last landed or lifted
    support_height: Tensor  # (N,): a running mean of the ground under the stance feet
    stalled: Tensor  # (N,): seconds since the last 10 cm of progress
    sequential_score: Tensor  # (N,)
    stone_score: Tensor  # (N,)

    @cached_property
    def standing(self) -> Tensor:
        """Whether the command is zero. (N,)"""
        return (self.command == 0).all(dim=1)

    @cached_property
    def heading(self) -> Tensor:
        return self.robot.heading

    @cached_property
    def tracking(self) -> Tensor:
        """exp(-e² / 0.25) for the error e in horizontal velocity. (N,)"""
        forward, left = to_heading_frame(self.robot.velocity_w, self.heading)
        return torch.exp(-((forward - self.command[:, 0]).square() + left.square()) / 0.25)

    @cached_property
    def foot_velocity_w(self) -> Tensor:
        """(N, 2, 3)"""
        return (self.robot.foot_position_w - self.before.foot_position_w) / CONTROL_DT

    @cached_property
    def mass_velocity_w(self) -> Tensor:
        """Of the centre of mass. (N, 3)"""
        return (self.robot.centre_of_mass_w - self.before.centre_of_mass_w) / CONTROL_DT

    @cached_property
    def stance_width(self) -> Tensor:
        """How far the left foot is to the left of the right one. (N,)"""
        feet = self.robot.foot_position_w
        return to_heading_frame(feet[:, 0] - feet[:, 1], self.heading)[1]

    @cached_property
    def sole_clearance(self) -> Tensor:
        """Height of each sole's centre above the ground. (N, 2)"""
        return self.robot.foot_position_w[..., 2] - g1.FOOT_HALF_SIZE[2] - self.feet.ground
