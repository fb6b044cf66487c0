"""What lies just ahead of each robot along its course."""

from dataclasses import dataclass

import torch
from torch import Tensor

from wmloco.robot.g1 import GRAVITY
from wmloco.terrain.course import ROLE, X0, X1, Y0, Y1, Role

_LANDING_HEIGHT = 0.6  # of the pelvis or the centre of mass, with the leading foot out in front


@dataclass
class Ahead:
    """The gap that each pelvis is over or before, and the nearest beam. Every field is (N,)."""

    past_edge: Tensor  # how far the pelvis is past the gap's near edge
    gap_width: Tensor  # 0 if the next box follows at once, or there is none
    beam_distance: Tensor  # along the course: 0 on the beam, and infinite if there is none
    beam_y: Tensor  # of its centre line
    beam_width: Tensor

    @property
    def at_beam(self) -> Tensor:
        """On a beam, or within a stride of it."""
        return self.beam_distance < 0.8

    def overshoot(self, height: Tensor, velocity_w: Tensor) -> Tensor:
        """How far past the gap's far edge a body at this height would come down, if it flew freely from here."""
        forward, _, up = velocity_w.unbind(1)
        drop = height - _LANDING_HEIGHT
        seconds = (up + (up.square() + 2 * GRAVITY * drop).clamp(min=0).sqrt()).clamp(min=0) / GRAVITY
        return self.past_edge + forward * seconds - self.gap_width


def look_ahead(boxes: Tensor, x: Tensor) -> Ahead:
    starts, rows = boxes[..., X0] - x[:, None], torch.arange(len(boxes), device=boxes.device)
    begun = (starts <= 0).sum(dim=1).clamp(min=1)
    near, far = boxes[rows, begun - 1, X1], boxes[rows, begun.clamp(max=boxes.shape[1] - 1), X0]
    apart = starts.maximum(x[:, None] - boxes[..., X1]).clamp(min=0)
    distance, nearest = apart.masked_fill(boxes[..., ROLE] != Role.BEAM, torch.inf).min(dim=1)
    right, left = boxes[rows, nearest, Y0 : Y1 + 1].unbind(1)
    width = (far - near).clamp(min=0) * (far < boxes[:, 0, X1])
    return Ahead(x - near, width, distance, (right + left) / 2, left - right)
