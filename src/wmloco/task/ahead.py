"""What lies just ahead of each robot along its course."""

from dataclasses import dataclass

import torch
from torch import Tensor

from wmloco.sim.state import RobotState
from wmloco.terrain.course import ROLE, X0, X1, Y0, Y1, Role

_GRAVITY = 9.81
_LANDING_HEIGHT = 0.6  # of the pelvis, with the leading foot out in front


@dataclass
class Ahead:
    """The gap that each pelvis is over or before, and the nearest beam. Every field is (N,)."""

    past_edge: Tensor  # how far the pelvis is past the gap's near edge
    gap_width: Tensor  # 0 if the next box follows at once
    beam_distance: Tensor  # along the course: 0 on the beam, and infinite if there is none
    beam_y: Tensor  # of its centre line
    beam_width: Tensor

    def overshoot(self, robot: RobotState, support_height: Tensor) -> Tensor:
        """How far past the gap's far edge the pelvis would come down, if it flew freely from here."""
        forward, _, up = robot.velocity_w.unbind(1)
        drop = robot.position_w[:, 2] - support_height - _LANDING_HEIGHT
        seconds = (up + (up.square() + 2 * _GRAVITY * drop).clamp(min=0).sqrt()).clamp(min=0) / _GRAVITY
        return self.past_edge + forward * seconds - self.gap_width


def look_ahead(boxes: Tensor, x: Tensor) -> Ahead:
    starts, rows = boxes[..., X0] - x[:, None], torch.arange(len(boxes), device=boxes.device)
    following = (starts <= 0).sum(dim=1).clamp(1, boxes.shape[1] - 1)
    near, far = boxes[rows, following - 1, X1], boxes[rows, following, X0]
    apart = starts.maximum(x[:, None] - boxes[..., X1]).clamp(min=0)
    distance, nearest = apart.masked_fill(boxes[..., ROLE] != Role.BEAM, torch.inf).min(dim=1)
    right, left = boxes[rows, nearest, Y0 : Y1 + 1].unbind(1)
    width = (far - near).clamp(min=0) * (far < boxes[:, 0, X1])
    return Ahead(x - near, width, distance, (right + left) / 2, left - right)
