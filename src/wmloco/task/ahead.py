"""What lies just ahead of each robot along its course."""

import torch
from torch import Tensor

from wmloco.terrain.course import ROLE, X0, X1, Role


def gap_ahead(boxes: Tensor, x: Tensor) -> tuple[Tensor, Tensor]:
    """How far `x` is past the near edge of the gap that it is over or before, and that gap's width, which is 0 if the
    next box follows at once. (N,) each"""
    ahead = (boxes[..., X0] <= x[:, None]).sum(dim=1).clamp(1, boxes.shape[1] - 1)
    rows = torch.arange(len(boxes), device=boxes.device)
    near, far = boxes[rows, ahead - 1, X1], boxes[rows, ahead, X0]
    return x - near, (far - near).clamp(min=0) * (far < boxes[:, 0, X1])


def near_beam(boxes: Tensor, x: Tensor, margin: float) -> Tensor:
    """Whether `x` is within `margin` of a beam. (N,)"""
    within = (boxes[..., X0] < x[:, None] + margin) & (boxes[..., X1] > x[:, None] - margin)
    return (within & (boxes[..., ROLE] == Role.BEAM)).any(dim=1)
