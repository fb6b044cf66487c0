"""Why an episode ends."""

from enum import IntEnum

import torch
from torch import Tensor

from wmloco.robot.motors import CONTROL_DT
from wmloco.sim.probe import FootProbe
from wmloco.sim.state import RobotState
from wmloco.terrain.course import HALF_WIDTH

MIN_UPRIGHTNESS = 0.6  # the cosine of 53 degrees
MIN_HEIGHT_OVER_FEET = 0.25
MAX_SINK = 0.1


class Ending(IntEnum):
    NONE = 0
    SUCCESS = 1
    TIME_OUT = 2
    FALL = 3
    ILLEGAL_FOOTHOLD = 4
    LEFT_COURSE = 5
    NO_PROGRESS = 6
    DIVERGED = 7  # the simulation, not the robot, failed


def is_failure(ending: Tensor) -> Tensor:
    """Endings that leave no future to value. After a success or a time-out the robot could have walked on."""
    return ending >= Ending.FALL


def find_ending(robot: RobotState, feet: FootProbe, stalled: Tensor, finished: Tensor, out_of_time: Tensor) -> Tensor:
    """Each robot's `Ending`. Where several apply, a failure beats a success, which beats a time-out."""
    collapsed = robot.position_w[:, 2] - robot.foot_position_w[..., 2].amax(dim=1) < MIN_HEIGHT_OVER_FEET
    ending = torch.zeros_like(finished, dtype=torch.long)
    for cause, applies in (
        (Ending.TIME_OUT, out_of_time),
        (Ending.SUCCESS, finished),
        (Ending.NO_PROGRESS, stalled),
        (Ending.LEFT_COURSE, robot.centre_of_mass_w[:, 1].abs() > HALF_WIDTH),
        (Ending.FALL, (robot.uprightness < MIN_UPRIGHTNESS) | collapsed | (robot.trunk_contacts > 0)),
        (Ending.ILLEGAL_FOOTHOLD, feet.sunk.amax(dim=1) > MAX_SINK),
    ):
        ending.masked_fill_(applies, int(cause))
    return ending


def in_words(ending: int, steps: int) -> str:
    cause = "crossed" if ending == Ending.SUCCESS else f"failed ({Ending(ending).name.lower().replace('_', ' ')})"
    return f"{cause} in {steps * CONTROL_DT:.1f} s"
