"""What a physics back end offers to the task."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor

from wmloco.errors import WmlocoError
from wmloco.robot import g1
from wmloco.tensors import Constant

# The parts that have an outline: two boxes, then capsules whose axis is their z.
FEET = tuple(f"{side}_foot" for side in g1.SIDES)
CAPSULES = g1.SHINS + g1.THIGHS + g1.TRUNK + g1.ARMS
PARTS = FEET + tuple(capsule.name for capsule in CAPSULES)
# Half sizes of a box; radius, half length and 0 of a capsule.
PART_SIZE = np.array(
    [g1.FOOT_HALF_SIZE] * len(FEET)
    + [(c.radius, np.linalg.norm(np.subtract(c.end, c.start)) / 2, 0.0) for c in CAPSULES],
    dtype=np.float32,
)
PART_SIZES, STANDING = Constant(PART_SIZE), Constant(g1.STANDING)


@dataclass
class RobotState:
    """N robots at one instant. `_w` is the world frame and `_b` the pelvis's; feet are left, then right.

    The fields from `joint_torque` on are derived by the engine and are one physics substep old.
    """

    position_w: Tensor  # (N, 3), of the pelvis
    orientation: Tensor  # (N, 4), w first
    velocity_w: Tensor  # (N, 3)
    angular_velocity_b: Tensor  # (N, 3)
    joint_position: Tensor  # (N, 29)
    joint_velocity: Tensor  # (N, 29)
    joint_torque: Tensor  # (N, 29)
    centre_of_mass_w: Tensor  # (N, 3)
    camera_position_w: Tensor  # (N, 3)
    camera_rotation_w: Tensor  # (N, 3, 3)
    part_position_w: Tensor  # (N, parts, 3)
    part_rotation_w: Tensor  # (N, parts, 3, 3)
    foot_force_w: Tensor  # (N, 2, 3), from the terrain
    other_contacts: Tensor  # (N,): contact points other than those of a foot on the terrain
    trunk_contacts: Tensor  # (N,): those of them between the pelvis, torso or head and the terrain

    @property
    def foot_position_w(self) -> Tensor:
        """The centre of each foot's box, 1 cm above its sole. (N, 2, 3)"""
        return self.part_position_w[:, : len(FEET)]

    @property
    def foot_rotation_w(self) -> Tensor:
        """(N, 2, 3, 3)"""
        return self.part_rotation_w[:, : len(FEET)]

    @property
    def heading(self) -> Tensor:
        """The pelvis's yaw. (N,)"""
        w, x, y, z = self.orientation.unbind(-1)
        return torch.atan2(2 * (x * y + w * z), 1 - 2 * (y * y + z * z))

    @property
    def uprightness(self) -> Tensor:
        """The cosine of the pelvis's tilt. (N,)"""
        return 1 - 2 * self.orientation[:, 1:3].square().sum(-1)


class Build(NamedTuple):
    """How each of N robots differs from the nominal one."""

    mass: Tensor  # (N,): scales every link's mass and inertia
    payload: Tensor  # (N,): kilograms added to the torso
    torso_shift: Tensor  # (N, 3): of its centre of mass
    friction: Tensor  # (N,)
    strength: Tensor  # (N, 29): scales each motor's torque limits
    gains: Tensor  # (N, 2, 29): scales kp and kd
    delay: Tensor  # (N,): seconds, at most one control step, until a new target takes effect


class Physics(Protocol):
    """N robots, each in a world of its own. A `mask` (N,) picks the robots whose rows of the other arguments count."""

    def rebuild(self, mask: Tensor, build: Build) -> None:
        """Change bodies and motors."""

    def place(self, mask: Tensor, pose: Tensor, velocity: Tensor) -> None:
        """Start anew, from position, quaternion and joints (N, 36) and pelvis velocity (N, 3)."""

    def push(self, velocity_w: Tensor) -> None:
        """Add to each pelvis's velocity. (N, 3)"""

    def step(self, joint_target: Tensor, boxes: Tensor, running: Tensor) -> Tensor:
        """Advance the `running` robots by one control step. Returns a mask of those whose simulation diverged, which
        are left standing at the origin."""

    def check(self) -> None:
        """Raise `ContactOverflowError` if any step so far had too many contacts. The host waits for this."""

    def read(self) -> RobotState: ...

    def state_dict(self) -> dict[str, Any]: ...

    def load_state_dict(self, state: dict[str, Any]) -> None: ...


class ContactOverflowError(WmlocoError):
    """A robot touched more than the physics model can hold, so its motion would be wrong."""
