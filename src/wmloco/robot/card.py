"""The card inside a policy's ONNX file: all that a controller must know about the robot that the policy expects."""

import hashlib
import re
from dataclasses import dataclass
from typing import Annotated

from wmloco.errors import WmlocoError
from wmloco.robot import camera, g1, motors
from wmloco.robot.camera import View
from wmloco.robot.motors import Drive
from wmloco.settings import NonNegative, Positive, Real, Settings, Share, Within

FORMAT, VERSION = "wmloco-policy", 1
UNSEALED = "sha256:" + "0" * 64
_SEAL = re.compile(rb"sha256:[0-9a-f]{64}")

Count = Annotated[int, Within(1, 10_000)]


@dataclass(frozen=True)
class CameraCard(Settings):
    """A pinhole on the torso. `view` is the part of its `width` x `height` image that the policy is given."""

    view: View
    width: Count = camera.WIDTH
    height: Count = camera.HEIGHT
    field_of_view: tuple[Positive, Positive] = camera.FIELD_OF_VIEW  # radians, across and down
    near: Positive = camera.NEAR
    far: Positive = camera.FAR
    mount_position: tuple[Real, Real, Real] = camera.MOUNT_POSITION
    mount_pitch: Real = camera.MOUNT_PITCH
    steps_per_frame: Count = camera.STEPS_PER_FRAME


@dataclass(frozen=True)
class Card(Settings):
    """Each list has one value for each joint, in motor order. A motor's torque is kp (target - q) - kd q̇."""

    drive: Drive
    camera: CameraCard
    joints: tuple[str, ...]
    kp: tuple[NonNegative, ...]
    kd: tuple[NonNegative, ...]
    default_pose: tuple[Real, ...]
    lowest_target: tuple[Real, ...]
    highest_target: tuple[Real, ...]
    peak_torque: tuple[Positive, ...]
    speed_limit: tuple[Positive, ...]
    max_speed: NonNegative  # the highest forward command in training
    randomness: Share  # of the randomisation's ranges, that training had reached
    max_yaw_rate: Positive = motors.MAX_YAW_RATE
    control_dt: Positive = motors.CONTROL_DT
    mode_machine: int = g1.MODE_MACHINE

    def check(self) -> None:
        if self.joints != g1.JOINTS or any(len(v) != len(g1.JOINTS) for v in vars(self).values() if type(v) is tuple):
            raise WmlocoError("its joints are not the G1's 29, in motor order")


def make_card(drive: Drive, view: View, max_speed: float, randomness: float) -> Card:
    lists = (*drive.gains, g1.DEFAULT_POSE, *drive.target_range, motors.PEAK_TORQUE, motors.SPEED_LIMIT)
    kp, kd, pose, lowest, highest, torque, speed = (tuple(values.tolist()) for values in lists)
    return Card(drive, CameraCard(view), g1.JOINTS, kp, kd, pose, lowest, highest, torque, speed, max_speed, randomness)


def seal(data: bytes) -> bytes:
    """A file's bytes with their own checksum in place of `UNSEALED`, or of an earlier checksum.

    A file is whole and unedited if sealing it changes nothing.
    """
    unsealed = _SEAL.sub(UNSEALED.encode(), data)
    return unsealed.replace(UNSEALED.encode(), f"sha256:{hashlib.sha256(unsealed).hexdigest()}".encode())
