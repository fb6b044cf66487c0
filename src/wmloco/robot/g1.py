"""The body of the 29-joint Unitree G1 (rev 1.0, `mode_machine` 5), from Unitree's published figures.

Units are SI, quaternions are w, x, y, z, and joints are in motor order: left leg, right leg, waist, left arm, right
arm. Each link is named after the joint that moves it.
"""

import csv
from importlib import resources
from typing import NamedTuple

import numpy as np

Vector = tuple[float, ...]


class Link(NamedTuple):
    """One rigid body and the hinge that joins it to its parent. The pelvis has neither parent nor hinge."""

    name: str
    parent: str
    position: Vector  # in the parent's frame
    orientation: Vector
    axis: str  # "x", "y" or "z"
    range: Vector
    mass: float
    centre_of_mass: Vector
    principal_axes: Vector
    principal_inertia: Vector


class Capsule(NamedTuple):
    """The outline of a part, fitted to Unitree's meshes."""

    name: str
    link: str
    start: Vector
    end: Vector
    radius: float


def _read_links() -> tuple[Link, ...]:
    def numbers(text: str) -> Vector:
        return tuple(map(float, text.split()))

    _, *rows = csv.reader(resources.files("wmloco.robot").joinpath("links.csv").read_text("utf-8").splitlines())
    return tuple(
        Link(name, parent, numbers(at), numbers(turn), axis, numbers(span), float(mass), *map(numbers, inertial))
        for name, parent, at, turn, axis, span, mass, *inertial in rows
    )


def _both_sides(name: str, link: str, start: Vector, end: Vector, radius: float) -> tuple[Capsule, ...]:
    return tuple(Capsule(f"{side}_{name}", f"{side}_{link}", start, end, radius) for side in SIDES)


def joint_kind(joint: str) -> str:
    """A joint's name without its side, such as "hip_pitch"."""
    return joint.removeprefix("left_").removeprefix("right_")


def _opposite(joint: str) -> str:
    return joint.replace("left_", "right_") if joint.startswith("left_") else joint.replace("right_", "left_")


MODE_MACHINE = 5  # how this variant names itself in its messages
SIDES = ("left", "right")
LINKS = _read_links()
JOINTS = tuple(link.name for link in LINKS[1:])
LEG_JOINTS = 12
LEG_AND_WAIST_JOINTS = 15
TORSO = "waist_pitch"
MASS = sum(link.mass for link in LINKS)
GRAVITY = 9.81  # m/s², as in MuJoCo
JOINT_RANGE = np.array([link.range for link in LINKS[1:]])

# A pose reflected from left to right is pose[MIRROR_JOINT] * MIRROR_SIGN.
MIRROR_JOINT = np.array([JOINTS.index(_opposite(joint)) for joint in JOINTS])
MIRROR_SIGN = np.array([1.0 if link.axis == "y" else -1.0 for link in LINKS[1:]])

_LEFT_POSE = {
    "hip_pitch": -0.312,
    "knee": 0.669,
    "ankle_pitch": -0.363,
    "shoulder_pitch": 0.2,
    "shoulder_roll": 0.2,
    "elbow": 0.6,
}
DEFAULT_POSE = np.array(
    [
        _LEFT_POSE.get(joint_kind(joint), 0.0) * (sign if joint.startswith("right_") else 1.0)
        for joint, sign in zip(JOINTS, MIRROR_SIGN, strict=True)
    ]
)
STANDING_HEIGHT = 0.76  # of the pelvis, in the default pose
STANDING = np.array([0, 0, STANDING_HEIGHT, 1, 0, 0, 0, *DEFAULT_POSE])  # position, quaternion and joints

# The foot is a box on the ankle-roll link that spans Unitree's four contact spheres. Its lower face is the sole.
FOOT_CENTRE = (0.035, 0.0, -0.025)
FOOT_HALF_SIZE = (0.09, 0.03, 0.01)

SHINS = _both_sides("shin", "knee", (0.012, 0.0, 0.0), (0.008, 0.0, -0.25), 0.04)
THIGHS = _both_sides("thigh", "hip_yaw", (0.0, 0.0, 0.03), (-0.07, 0.0, -0.17), 0.05)
TRUNK = (
    Capsule("pelvis", "pelvis", (0.0, -0.08, -0.09), (0.0, 0.08, -0.09), 0.07),
    Capsule("torso", TORSO, (0.0, 0.0, 0.09), (0.0, 0.0, 0.22), 0.095),
    Capsule("head", TORSO, (0.008, 0.0, 0.36), (0.008, 0.0, 0.41), 0.075),
)
ARMS = (
    *_both_sides("upper_arm", "shoulder_yaw", (0.0, 0.0, 0.1), (0.016, 0.0, -0.08), 0.035),
    *_both_sides("forearm", "elbow", (0.0, 0.0, -0.01), (0.17, 0.0, -0.01), 0.03),
    *_both_sides("hand", "wrist_yaw", (0.02, 0.0, 0.0), (0.14, 0.0, 0.0), 0.03),
)
