"""A course: the one list of boxes behind collision, depth, rewards and success.

The course runs along +x. Every box is axis-aligned and reaches down without end. Box 0 lies under all the others,
which do not overlap and are in order of their near edges.
"""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

# Columns of a box. LANE is +1 for a stone of the left foot, -1 for one of the right, and 0 for any foot.
X0, X1, Y0, Y1, TOP, ROLE, LANE = range(7)
WIDEST_WALKED = 1.001
HALF_WIDTH = 1.0  # of stairs and platforms; a robot farther than this from the centre line has left the course


class Role(IntEnum):
    """What a box's top is for."""

    PIT = 0
    GROUND = 1
    PLATFORM = 2
    TREAD = 3
    STONE = 4
    BEAM = 5


@dataclass(frozen=True)
class Course:
    """The robot starts at (`start_x`, 0) on a top at height 0, and succeeds by crossing `goal_x`."""

    boxes: np.ndarray  # (K, 7) float32
    start_x: float
    goal_x: float
    obstacles: tuple[tuple[float, float], ...] = ()  # where each begins and ends
    widest_walked: float = WIDEST_WALKED  # before a wider gap, a run is commanded
    review: bool = False  # the curriculum drew it below its robot's level
