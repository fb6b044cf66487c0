"""The paper's two contact scores, which pay once for each foothold that is used well."""

import torch
from torch import Tensor

from wmloco.robot.motors import CONTROL_DT
from wmloco.sim.probe import FootProbe
from wmloco.stateful import Stateful
from wmloco.tensors import Constant, renew
from wmloco.terrain.course import LANE, ROLE, X0, X1, Y0, Y1, Role

WRONG_FOOT = 0.3
SHARING_COST, SHARING_ALLOWED = 0.7, 0.05
HOLD = 0.3  # of a region's window, after which contact consumes it
PLATEAU = 0.5  # of a stone's half edge
SIDE = Constant([1.0, -1.0])  # of the left foot and the right


def window(boxes: Tensor, speed: Tensor) -> Tensor:
    """τ = clip(region depth / (2 v dt), 5, 50) steps, for boxes (N, ..., 7) and commanded speeds that broadcast."""
    return ((boxes[..., X1] - boxes[..., X0]) / (2 * CONTROL_DT * speed.clamp(min=1e-3))).clamp(5, 50)


class SequentialContact(Stateful):
    """Treads and platforms, one active at a time, which alternate feet should use in order.

    Contact opens a window of τ steps, in which the score is c ρ - 0.7 max(ρ_other - 0.05, 0). Contact for ⌈0.3 τ⌉
    steps, or the window's end, consumes the region. A foot that lands on a later region gives up those before it.
    """

    def __init__(self, robots: int) -> None:
        self.active, self.elapsed, self.held, self.foot = (torch.zeros(robots, dtype=torch.long) for _ in range(4))
        self.last_foot = torch.full((robots,), -1)  # that used a region; at first, it is either foot's turn

    def reset(self, mask: Tensor) -> None:
        renew(self, mask, active=0, elapsed=0, held=0, last_foot=-1)

    def score(self, feet: FootProbe, contact: Tensor, boxes: Tensor, speed: Tensor) -> Tensor:
        rows = torch.arange(len(boxes), device=boxes.device)
        role = boxes[rows[:, None], feet.region, ROLE]
        usable = contact & ((role == Role.TREAD) | (role == Role.PLATFORM))
        active = torch.maximum(self.active, (feet.region * usable).amax(dim=1))
        same = active == self.active
        elapsed, held = self.elapsed * same, self.held * same
        share = feet.share * (usable & (feet.region == active[:, None]))
        self.foot = torch.where(elapsed == 0, (share[:, 1] > share[:, 0]).long(), self.foot)
        own = share[rows, self.foot]
        is_open = (elapsed > 0) | (own > 0)
        turn = torch.where(self.foot == self.last_foot, WRONG_FOOT, 1.0)
        score = turn * own - SHARING_COST * (share.sum(dim=1) - own - SHARING_ALLOWED).clamp(min=0)

        elapsed, held = elapsed + is_open, held + (own > 0)
        steps = window(boxes[rows, active.clamp(max=boxes.shape[1] - 1)], speed)
        consumed = (held >= HOLD * steps) | (elapsed >= steps)
        self.active, self.elapsed, self.held = active + consumed, elapsed * ~consumed, held * ~consumed
        self.last_foot = torch.where(consumed, self.foot, self.last_foot)
        return score * is_open


class StoneContact(Stateful):
    """Every stone is active until the foot of its lane has stood on it for ⌈0.3 τ⌉ steps.

    The score is ρ on the central plateau, and falls linearly to zero as the foot's centre nears the edge.
    """

    def __init__(self, robots: int) -> None:
        self.held = torch.zeros(robots, 1)  # steps of contact, for each box

    def reset(self, mask: Tensor, capacity: int) -> None:
        self.held = torch.nn.functional.pad(self.held, (0, capacity - self.held.shape[1]))
        renew(self, mask, held=0)

    def score(self, feet: FootProbe, contact: Tensor, foot_position_w: Tensor, boxes: Tensor, speed: Tensor) -> Tensor:
        box = boxes[torch.arange(len(boxes), device=boxes.device)[:, None], feet.region]
        unspent = self.held.gather(1, feet.region) < HOLD * window(box, speed[:, None])
        paid = contact & unspent & (box[..., ROLE] == Role.STONE) & (box[..., LANE] * SIDE.beside(box) >= 0)
        self.held.scatter_add_(1, feet.region, paid.float())
        low, high = box[..., X0 : Y0 + 1 : 2], box[..., X1 : Y1 + 1 : 2]
        off_centre = ((2 * foot_position_w[..., :2] - low - high).abs() / (high - low)).amax(dim=-1)
        return (paid * feet.share * ((1 - off_centre) / (1 - PLATEAU)).clamp(0, 1)).sum(dim=1)
