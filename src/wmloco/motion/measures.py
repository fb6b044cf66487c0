"""Figures by which to compare one gait with another."""

from typing import NamedTuple

import numpy as np

from wmloco.motion.clip import Clip
from wmloco.robot import g1

_SWINGING = 0.5  # of the pelvis's mean speed; a sole that is slower than this is down
_SHORTEST_SWING = 0.15  # seconds


class Measures(NamedTuple):
    speed: float
    cadence: float  # gait cycles a second
    duty_factor: float
    joint_ranges: dict[str, float]  # radians between the 5th and 95th percentiles, as the mean of both sides


def measure(clip: Clip) -> Measures:
    """Over the part of a walk between its first lift of a foot and its last."""
    speeds = np.linalg.norm(np.diff(clip.position[:, :2], axis=0), axis=1) * clip.rate
    swinging = clip.sole_speeds() > _SWINGING * speeds.mean()
    periods, stances = [], []
    for foot in swinging.T:
        lifts, landings = np.flatnonzero(np.diff(foot, prepend=False, append=False)).reshape(-1, 2).T
        whole = (landings - lifts >= _SHORTEST_SWING * clip.rate) & (lifts > 0)
        lifts, landings = lifts[whole], landings[whole]
        periods += np.diff(lifts).tolist()
        stances += ((lifts[1:] - landings[:-1]) / np.diff(lifts)).tolist()
    spans = np.diff(np.percentile(clip.joints, [5, 95], axis=0), axis=0)[0]
    ranges = {
        g1.joint_kind(name): float(span) for name, span in zip(g1.JOINTS, spans + spans[g1.MIRROR_JOINT], strict=True)
    }
    return Measures(
        speed=float(np.median(speeds[swinging.any(axis=1)])),
        cadence=clip.rate / float(np.median(periods)),
        duty_factor=float(np.median(stances)),
        joint_ranges={name: span / 2 for name, span in ranges.items()},
    )
