"""What only the critic is told."""

from typing import NamedTuple

import torch
from torch import Tensor

from wmloco.robot import g1
from wmloco.sim.probe import FootProbe, mean_heights
from wmloco.sim.state import RobotState
from wmloco.task.ahead import Ahead
from wmloco.task.contacts import SIDE
from wmloco.task.episodes import Episodes
from wmloco.tensors import Constant

_CELLS, _CELL_SIZE = (22, 4), Constant([0.08, 0.15])
_CORNER = Constant([-0.32, -0.3])  # of the height scan, from the pelvis


class Privileged(NamedTuple):
    """Grouped by what a left-right reflection does to the values, each scaled to about ±1."""

    even: Tensor  # (N, E): unchanged
    odd: Tensor  # (N, O): negated
    sided: Tensor  # (N, 2, S): the left's and the right's are swapped

    def flatten(self, mirrored: Tensor) -> Tensor:
        """One vector for each robot, reflected where `mirrored` (N,)."""
        sided = torch.where(mirrored[:, None, None], self.sided.flip(1), self.sided)
        return torch.cat([self.even, torch.where(mirrored[:, None], -self.odd, self.odd), sided.flatten(1)], dim=1)


def privileged_values(
    robot: RobotState, feet: FootProbe, episodes: Episodes, boxes: Tensor, ahead: Ahead, luck: Tensor
) -> Privileged:
    """True velocity, the feet, the next gap and beam, a height scan, and the `luck` (N, L) of the robot's random build.

    Directions are the course's, which the robot mostly faces along.
    """
    contact, support_height = episodes.contact, episodes.support_height
    position, velocity, heading = robot.position_w, robot.velocity_w, robot.heading
    height = position[:, 2] - support_height
    even = [2 * velocity[:, 0] - 1, 2 * velocity[:, 2], 5 * (height - 0.72), heading.cos() - 1, episodes.stalled]
    past_edge, width, beam_y = ahead.past_edge, ahead.gap_width, ahead.beam_y
    at_beam, overshoot = ahead.at_beam, ahead.overshoot(height, velocity)
    even += [width, (past_edge.clamp(min=-3) / 3 + 1) * width, *luck.unbind(1)]
    even += [(2 * overshoot.clamp(-1, 0.5) + 2) * (width > 0.3), at_beam * 0.2 / ahead.beam_width]
    odd = [2 * velocity[:, 1], 2 * position[:, 1], 2 * heading.sin()]
    odd += [(15 * (robot.centre_of_mass_w[:, 1] - beam_y)).clamp(-3, 3) * at_beam]
    offset = robot.foot_position_w - position[:, None]
    foot = [
        4 * offset[..., 0],
        8 * offset[..., 1] * SIDE.beside(offset) - 1,
        5 * (offset[..., 2] + height[:, None] - g1.FOOT_HALF_SIZE[2]),
        3 * robot.foot_rotation_w[..., 2, 0],
        contact.float(),
        2 * feet.overhang * contact,
        (15 * (robot.foot_position_w[..., 1] - beam_y[:, None])).clamp(-3, 3) * SIDE.beside(offset) * at_beam[:, None],
    ]
    corner = torch.cat([position[:, :2] + _CORNER.beside(position), support_height[:, None]], dim=1)
    right, left = (2 * mean_heights(boxes, corner, _CELLS, _CELL_SIZE.beside(corner))).chunk(2, dim=2)
    scan = torch.stack([left.flatten(1), right.flip(2).flatten(1)], dim=1)
    return Privileged(torch.stack(even, 1), torch.stack(odd, 1), torch.cat([torch.stack(foot, 2), scan], dim=2))
