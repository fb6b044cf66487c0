"""Where the feet land."""

from typing import NamedTuple

import torch

from wmloco.robot import g1
from wmloco.robot.motors import CONTROL_DT
from wmloco.task.environment import Environment

_SHORTEST_SWING = 0.1  # seconds in the air before a touchdown that counts as a step


class Footfall(NamedTuple):
    robot: int
    side: int  # 0 is left
    x: float  # of the sole's centre
    y: float
    z: float
    heading: float


class Touchdowns:
    """Call `landed` after each step."""

    def __init__(self, robots: int) -> None:
        self._airborne = torch.zeros(robots, 2)

    def landed(self, world: Environment) -> torch.Tensor:
        """Which feet have just come down from a swing. (N, 2)"""
        contact = world.episodes.contact
        landed = contact & (self._airborne > _SHORTEST_SWING - CONTROL_DT / 2) & world.running[:, None]
        self._airborne = (self._airborne + CONTROL_DT) * ~contact
        return landed

    def footfalls(self, world: Environment) -> list[Footfall]:
        """In place of `landed`."""
        found = []
        for robot, side in self.landed(world).nonzero().tolist():
            (x, y, z), turn = (
                world.robot.foot_position_w[robot, side].tolist(),
                world.robot.foot_rotation_w[robot, side],
            )
            heading = float(torch.atan2(turn[1, 0], turn[0, 0]))
            found.append(Footfall(robot, side, x, y, z - g1.FOOT_HALF_SIZE[2], heading))
        return found
