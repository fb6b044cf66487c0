"""One unbroken stretch of motion."""

from typing import NamedTuple

import numpy as np
from scipy.interpolate import make_interp_spline
from scipy.spatial.transform import Rotation, Slerp

from wmloco.motion.kinematics import FOOT_LINKS, link_pose
from wmloco.robot import g1
from wmloco.robot.motors import CONTROL_DT

# Between two frames of one clip, nothing moves farther than the first value, or faster than the second.
_MOST_TRAVEL, _MOST_TURN, _MOST_BEND = (0.2, 6.0), (0.6, 18.0), (1.0, 30.0)


class Clip(NamedTuple):
    rate: float  # frames a second
    position: np.ndarray  # (T, 3), of the pelvis
    rotation: Rotation  # (T,), of the pelvis
    joints: np.ndarray  # (T, 29), in motor order

    @property
    def seconds(self) -> float:
        return (len(self.joints) - 1) / self.rate

    def pieces(self) -> list[Clip]:
        """The clips that were joined to make this one."""
        changes = (
            (np.linalg.norm(np.diff(self.position, axis=0), axis=1), _MOST_TRAVEL),
            ((self.rotation[:-1].inv() * self.rotation[1:]).magnitude(), _MOST_TURN),
            (np.abs(np.diff(self.joints, axis=0)).max(axis=1), _MOST_BEND),
        )
        jumps = np.any([change > max(most, speed / self.rate) for change, (most, speed) in changes], axis=0)
        cuts = [0, *(np.flatnonzero(jumps) + 1).tolist(), len(self.joints)]
        spans = map(slice, cuts[:-1], cuts[1:], strict=True)
        return [Clip(self.rate, self.position[span], self.rotation[span], self.joints[span]) for span in spans]

    def at_control_rate(self) -> Clip:
        given = np.arange(len(self.joints)) / self.rate
        wanted = np.minimum(CONTROL_DT * np.arange(int(self.seconds / CONTROL_DT + 1e-6) + 1), given[-1])
        order = min(len(given) - 1, 3)
        position, joints = (make_interp_spline(given, v, k=order)(wanted) for v in (self.position, self.joints))
        return Clip(1 / CONTROL_DT, position, Slerp(given, self.rotation)(wanted), joints)

    def mirrored(self) -> Clip:
        rotation = Rotation.from_quat(self.rotation.as_quat() * [-1, 1, -1, 1])
        return Clip(self.rate, self.position * [1, -1, 1], rotation, self.joints[:, g1.MIRROR_JOINT] * g1.MIRROR_SIGN)

    def velocities(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The pelvis's velocity in the world, its angular velocity in its own frame, and the joints' velocities."""
        turns = (self.rotation[:-1].inv() * self.rotation[1:]).as_rotvec()
        turned = np.vstack([np.zeros(3), turns.cumsum(axis=0)])
        linear, angular, joints = (np.gradient(v, axis=0) * self.rate for v in (self.position, turned, self.joints))
        return linear, angular, joints

    def soles(self) -> np.ndarray:
        """The centre of each sole, in the world. (T, 2, 3)"""
        centre = np.subtract(g1.FOOT_CENTRE, [0, 0, g1.FOOT_HALF_SIZE[2]])
        poses = (link_pose(name, self.joints) for name in FOOT_LINKS)
        return np.stack([self.position + self.rotation.apply(at + turn @ centre) for at, turn in poses], axis=1)

    def sole_speeds(self) -> np.ndarray:
        """Horizontal, between each frame and the next. (T - 1, 2)"""
        return np.linalg.norm(np.diff(self.soles()[..., :2], axis=0), axis=2) * self.rate
