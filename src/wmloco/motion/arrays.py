"""Motion as named arrays, in the layouts of GMR, mjlab, BeyondMimic, holosoma and Instinct."""

import io
import zipfile
import zlib
from collections.abc import Mapping

import numpy as np
from scipy.spatial.transform import Rotation

from wmloco.errors import WmlocoError
from wmloco.motion.checks import checked_clip, motor_order
from wmloco.motion.clip import Clip
from wmloco.motion.kinematics import link_pose
from wmloco.robot import g1

Arrays = Mapping[str, np.ndarray]

MAX_BYTES = 1 << 30
# Isaac lists joints breadth first. Its column i holds this motor:
_ISAAC = [0, 6, 12, 1, 7, 13, 2, 8, 14, 3, 9, 15, 22, 4, 10, 16, 23, 5, 11, 17, 24, 18, 25, 19, 26, 20, 27, 21, 28]
_WAIST = slice(g1.LEG_JOINTS, g1.LEG_AND_WAIST_JOINTS)
_USED = {"fps", "root_pos", "root_rot", "dof_pos", "joint_pos", "joint_names", "body_pos_w", "body_quat_w"}
_USED |= {"framerate", "base_pos_w", "base_quat_w"}


def read_npz(data: bytes) -> Arrays:
    try:
        with np.load(io.BytesIO(data), allow_pickle=False) as archive:
            if sum(member.file_size for member in archive.zip.infolist()) > MAX_BYTES:
                raise WmlocoError("larger, unpacked, than the limit of 1 GB")
            return {name: archive[name] for name in _USED & set(archive)}
    except EOFError, MemoryError, OSError, TypeError, ValueError, zipfile.BadZipFile, zlib.error:
        raise WmlocoError("not a whole npz file of numbers and text; arrays of objects are not read") from None


def clip_from(arrays: Arrays) -> Clip:
    for needed, read in (
        ({"fps", "root_pos", "root_rot", "dof_pos"}, _gmr),
        ({"framerate", "joint_names", "joint_pos", "base_pos_w", "base_quat_w"}, _instinct),
        ({"fps", "joint_names", "joint_pos"}, _holosoma),
        ({"fps", "joint_pos", "body_pos_w", "body_quat_w"}, _unnamed),
    ):
        if needed <= arrays.keys():
            try:
                return read(arrays)
            except IndexError, TypeError, ValueError:
                shapes = ", ".join(f"{name} {arrays[name].shape}" for name in sorted(needed))
                raise WmlocoError(f"its arrays do not have their format's shapes: {shapes}") from None
    raise WmlocoError("it lacks the arrays of GMR, mjlab, BeyondMimic, holosoma and Instinct files")


def _gmr(arrays: Arrays) -> Clip:
    wxyz = np.roll(arrays["root_rot"], 1, axis=1)
    return checked_clip(arrays["fps"].item(), arrays["root_pos"], wxyz, arrays["dof_pos"])


def _instinct(arrays: Arrays) -> Clip:
    """Its root is the torso, from which the waist's joints turn the other way."""
    joints = _named(arrays, arrays["joint_pos"])
    joints[:, _WAIST] *= -1
    torso = checked_clip(arrays["framerate"].item(), arrays["base_pos_w"], arrays["base_quat_w"], joints)
    offset, turn = link_pose(g1.TORSO, torso.joints)
    rotation = torso.rotation * Rotation.from_matrix(turn).inv()
    return torso._replace(position=torso.position - rotation.apply(offset), rotation=rotation)


def _holosoma(arrays: Arrays) -> Clip:
    position, wxyz, joints = np.split(arrays["joint_pos"], [3, 7], axis=1)
    return checked_clip(arrays["fps"].item(), position, wxyz, _named(arrays, joints))


def _unnamed(arrays: Arrays) -> Clip:
    """mjlab's third body is the left hip's second link, and BeyondMimic's is the right hip's first."""
    bodies, joints = arrays["body_pos_w"], arrays["joint_pos"]
    rate, position, wxyz = arrays["fps"].item(), bodies[:, 0], arrays["body_quat_w"][:, 0]
    root = checked_clip(rate, position, wxyz, 0 * joints)  # NaNs and the number of joints are checked here
    leftward = np.median(root.rotation.inv().apply(bodies[:, 2] - position)[:, 1])
    for third, order in (("left_hip_roll", slice(None)), ("right_hip_pitch", np.argsort(_ISAAC))):
        if abs(leftward - link_pose(third, root.joints[:1])[0][0, 1]) < 0.02:
            return checked_clip(rate, position, wxyz, joints[:, order])
    raise WmlocoError("its bodies are not a G1's, in either mjlab's order or Isaac's")


def _named(arrays: Arrays, joints: np.ndarray) -> np.ndarray:
    order = motor_order(arrays["joint_names"].astype(str).tolist())
    if joints.shape[1] != len(order):
        raise WmlocoError(f"it names {len(order)} joints, but has angles for {joints.shape[1]}")
    return joints[:, order]
