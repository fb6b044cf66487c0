"""The built-in reference gaits: walks and runs drawn from a few laws of human gait, and solved for the G1's legs."""

import functools
import math
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from wmloco.motion.clip import Clip
from wmloco.motion.kinematics import reach
from wmloco.robot import g1
from wmloco.robot.motors import CONTROL_DT


class Gait(NamedTuple):
    speed: float
    yaw_rate: float = 0.0
    lift: float = 0.12  # how high a swinging foot rises
    haste: float = 1.0  # scales the cadence that is natural at this speed

    @property
    def cadence(self) -> float:
        """Gait cycles a second. As in people, it grows more slowly than speed, so strides lengthen too."""
        return self.haste * float(np.interp(self.speed, [0.0, 1.2, 1.5, 2.5], [0.55, 1.02, 1.3, 1.5]))

    @property
    def duty_factor(self) -> float:
        """The share of a cycle that each foot is down. Below a half, the gait is a run."""
        return float(np.interp(self.speed, [0.3, 1.2, 1.5, 2.5], [0.68, 0.58, 0.42, 0.34]))


GAITS = (
    *(Gait(speed) for speed in (0.3, 0.5, 0.7, 0.8, 0.9, 1.0, 1.2, 1.8, 2.5)),
    *(Gait(speed, lift=lift, haste=1.4) for speed in (0.6, 0.8, 1.0) for lift in (0.1, 0.2)),  # as on stones and stairs
    *(Gait(speed, yaw_rate, haste=1.3) for speed, yaw_rate in ((0.0, 0.8), (0.5, 0.6), (0.8, 0.3))),
)
_SECONDS = 3.0
_ANKLE_HEIGHT = g1.FOOT_HALF_SIZE[2] - g1.FOOT_CENTRE[2]
_HALF_STANCE_WIDTH = 0.1


@functools.cache
def built_in_clips() -> list[Clip]:
    return [perform(gait) for gait in GAITS]


def perform(gait: Gait) -> Clip:
    """Each foot stays where it landed, and then swings in an arc to its next place beside the pelvis's path."""
    time, speed, frequency, duty = np.arange(0, _SECONDS, CONTROL_DT), gait.speed, gait.cadence, gait.duty_factor
    cycle = 2 * math.pi * (frequency * time - duty / 2)  # 0 in the middle of the left foot's stance
    position, heading = _path(gait, time)
    half_step = speed * duty / frequency / 2
    bob = 0.02 * min(speed, 1.0) * (1 if duty > 0.5 else -1)  # a walk vaults over its leg, and a run sinks onto it
    position[:, 2] = 0.785 - 0.65 * half_step**2 + bob * (np.cos(2 * cycle) - 1) / 2 + min(bob, 0)
    position += heading.apply(np.outer(0.018 / frequency * np.cos(cycle), [0, 1, 0]))
    sway = np.stack([0.03 * np.cos(cycle), np.full_like(cycle, 0.04 * speed), 0.07 * speed * np.sin(cycle)], axis=1)
    rotation = heading * Rotation.from_euler("xyz", sway)

    joints = np.tile(g1.DEFAULT_POSE, (len(time), 1))
    for side, sign in enumerate((1, -1)):
        ankle, turn = _foot(gait, frequency * time - side / 2, side)
        reach(side, joints, rotation.inv().apply(ankle - position), (rotation.inv() * turn).as_matrix())
        swing = -sign * min(speed, 1.5) * np.sin(cycle)  # an arm goes back as its own leg goes forward
        joints[:, g1.JOINTS.index(f"{g1.SIDES[side]}_shoulder_pitch")] += 0.3 * swing
        joints[:, g1.JOINTS.index(f"{g1.SIDES[side]}_elbow")] += 0.15 * swing
    joints[:, g1.JOINTS.index("waist_yaw")] = -1.5 * sway[:, 2]
    return Clip(1 / CONTROL_DT, position, rotation, joints)


def _path(gait: Gait, time: np.ndarray) -> tuple[np.ndarray, Rotation]:
    """An arc on the ground, and the heading along it."""
    angle = gait.yaw_rate * time
    chord = gait.speed * time * np.sinc(angle / (2 * math.pi))
    position = chord[:, None] * np.stack([np.cos(angle / 2), np.sin(angle / 2), np.zeros_like(angle)], axis=1)
    return position, Rotation.from_rotvec(np.outer(angle, [0, 0, 1]))


def _foot(gait: Gait, cycles: np.ndarray, side: int) -> tuple[np.ndarray, Rotation]:
    """The pose in the world of one ankle, which lands at each whole number of `cycles`."""
    duty = gait.duty_factor
    swung = ((cycles % 1 - duty) / (1 - duty)).clip(0, 1)
    travelled = np.floor(cycles) + swung * swung * (3 - 2 * swung)
    place, heading = _path(gait, (travelled + (duty + side) / 2) / gait.cadence)
    place += heading.apply([-0.02, _HALF_STANCE_WIDTH * (1 - 2 * side), _ANKLE_HEIGHT])
    place[:, 2] += gait.lift * np.sin(math.pi * swung**0.85) ** 2

    # The heel peels off before the swing, and the toe is up as the foot lands: the foot rolls about that end.
    keys = [0, 0.1, duty - 0.18, duty + 0.05, 0.9, 1]
    pitch = min(gait.speed, 1.0) * np.interp(cycles % 1, keys, [-0.15, 0, 0, 0.55, -0.15, -0.15])
    roll = Rotation.from_rotvec(np.outer(pitch, [0, 1, 0]))
    ends = g1.FOOT_CENTRE[0] + np.sign(pitch) * g1.FOOT_HALF_SIZE[0]
    pivot = np.stack([ends, np.zeros_like(ends), np.full_like(ends, -_ANKLE_HEIGHT)], axis=1)
    return place + heading.apply(pivot - roll.apply(pivot)), heading * roll
