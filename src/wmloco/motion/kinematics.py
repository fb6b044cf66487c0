"""Where the G1's links are for given joint angles, and the angles that put a foot somewhere."""

import numpy as np
from scipy.spatial.transform import Rotation

from wmloco.robot import g1

FOOT_LINKS = tuple(f"{side}_ankle_roll" for side in g1.SIDES)
_LINKS = {link.name: link for link in g1.LINKS}
_REST = {link.name: Rotation.from_quat(link.orientation, scalar_first=True).as_matrix() for link in g1.LINKS}
_IK_STEPS, _IK_DAMPING = 12, 1e-3


def chain(name: str, joints: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """Positions (T, 3) and rotations (T, 3, 3), in the pelvis's frame, of the links from the pelvis to `name`."""
    link = _LINKS[name]
    if not link.parent:
        return [(np.zeros((len(joints), 3)), np.tile(np.eye(3), (len(joints), 1, 1)))]
    before = chain(link.parent, joints)
    position, rotation = before[-1]
    turn = Rotation.from_rotvec(np.outer(joints[:, g1.JOINTS.index(name)], _axis(name))).as_matrix()
    return [*before, (position + rotation @ link.position, rotation @ _REST[name] @ turn)]


def link_pose(name: str, joints: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return chain(name, joints)[-1]


def reach(side: int, joints: np.ndarray, position: np.ndarray, rotation: np.ndarray) -> None:
    """Bend one leg of `joints` (T, 29) until its foot has this pose in the pelvis's frame, by damped least squares."""
    leg = slice(6 * side, 6 * side + 6)
    for _ in range(_IK_STEPS):
        links = chain(FOOT_LINKS[side], joints)[1:]
        foot, turned = links[-1]
        axes = [frame @ _axis(name) for name, (_, frame) in zip(g1.JOINTS[leg], links, strict=True)]
        columns = [np.hstack([np.cross(axis, foot - at), axis]) for axis, (at, _) in zip(axes, links, strict=True)]
        jacobian = np.stack(columns, axis=2)
        error = np.hstack([position - foot, Rotation.from_matrix(rotation @ turned.mT).as_rotvec()])[..., None]
        step = np.linalg.solve(jacobian.mT @ jacobian + _IK_DAMPING * np.eye(6), jacobian.mT @ error)[..., 0]
        joints[:, leg] = (joints[:, leg] + step.clip(-0.4, 0.4)).clip(*g1.JOINT_RANGE[leg].T)


def _axis(name: str) -> np.ndarray:
    return np.eye(3)["xyz".index(_LINKS[name].axis)]
