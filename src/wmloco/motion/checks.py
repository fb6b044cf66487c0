"""What every format's values must satisfy."""

import re
from collections.abc import Sequence

import numpy as np
from scipy.spatial.transform import Rotation

from wmloco.errors import WmlocoError
from wmloco.motion.clip import Clip
from wmloco.robot import g1

RATES = (5.0, 2000.0)  # frames a second
_BEYOND_RANGE = 0.5  # radians; retargeting strays a little past the end stops


def checked_clip(
    rate: float, position: np.ndarray, wxyz: np.ndarray, joints: np.ndarray, rows: Sequence[int] = ()
) -> Clip:
    """`rows` gives each frame's row in the file, if that is not its number from 1."""
    if not RATES[0] <= rate <= RATES[1]:
        raise WmlocoError(f"its frame rate, {rate:g}, is not between {RATES[0]:g} and {RATES[1]:g}")
    if joints.ndim != 2 or joints.shape[1] != len(g1.JOINTS):
        raise WmlocoError(f"its joint angles have the shape {joints.shape}; the G1 has {len(g1.JOINTS)} joints")
    if (position.shape, wxyz.shape) != ((len(joints), 3), (len(joints), 4)):
        raise WmlocoError(f"it has {len(joints)} frames of joints, but root poses {position.shape} and {wxyz.shape}")
    if len(joints) < 2:
        raise WmlocoError(f"too few frames: it has {len(joints)}")
    position, wxyz, joints = (values.astype(float) for values in (position, wxyz, joints))
    rows = rows or range(1, len(joints) + 1)
    if (bad := ~np.isfinite(np.hstack([position, wxyz, joints])).all(axis=1)).any():
        raise WmlocoError(f"row {rows[int(bad.argmax())]} holds a NaN or an infinity")
    if (bad := np.abs(np.linalg.norm(wxyz, axis=1) - 1) > 0.05).any():
        raise WmlocoError(f"row {rows[bad.argmax()]}: the root's quaternion is not of unit length")
    low, high = g1.JOINT_RANGE.T
    if len(outside := np.argwhere((joints < low - _BEYOND_RANGE) | (joints > high + _BEYOND_RANGE))):
        frame, joint = outside[0]
        raise WmlocoError(
            f"row {rows[frame]}: {g1.JOINTS[joint]} is {joints[frame, joint]:.2f}, far outside its range of"
            f" {low[joint]:.2f} to {high[joint]:.2f} rad; are these the G1's joints, in radians and in motor order?"
        )
    return Clip(rate, position, Rotation.from_quat(wxyz, scalar_first=True), joints)


def plain_name(name: str) -> str:
    return re.sub(r"(_joint)?(_dof)?$", "", name.strip().lower())


def motor_order(names: Sequence[str]) -> list[int]:
    """For each of the G1's joints, its place among `names`."""
    plain = [plain_name(name) for name in names]
    if missing := [joint for joint in g1.JOINTS if joint not in plain]:
        raise WmlocoError(f"it names {len(names)} joints, and the G1's {missing[0]} is not among them")
    if len(plain) != len(g1.JOINTS):
        raise WmlocoError(f"it names {len(names)} joints; the G1 has {len(g1.JOINTS)}")
    return [plain.index(joint) for joint in g1.JOINTS]
