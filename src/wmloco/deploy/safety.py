"""What ends a run."""

import math

import numpy as np

from wmloco.deploy.link import Reading
from wmloco.deploy.messages import PITCH_ROLL_MODE
from wmloco.deploy.remote import STOP
from wmloco.errors import WmlocoError
from wmloco.robot import g1
from wmloco.robot.card import Card

STATE_TIMEOUT, DEPTH_TIMEOUT, HEARTBEAT_TIMEOUT = 0.1, 0.2, 0.1  # seconds
MAX_TILT = 0.9  # radians; training counts 0.93 as a fall
MAX_CASING, MAX_WINDING = 85, 120  # °C, Unitree's own limits
MAX_INVALID_SHARE = 0.7  # of a frame's rays, beyond which the camera counts as blind
_BEYOND_RANGE = 0.3  # radians past a joint's end stop, where only a faulty encoder can be


class Fault(WmlocoError):
    """The run must end in damping."""


class Stop(Exception):
    """The operator asked for the end, which is damping too."""


def check_robot(reading: Reading, card: Card) -> None:
    """Raise if this is the wrong robot, or if anything about it is unsafe."""
    if reading.mode_machine != card.mode_machine:
        raise Fault(
            f"the robot is variant {reading.mode_machine} (mode_machine); the policy is for {card.mode_machine}"
        )
    if reading.mode_pr != PITCH_ROLL_MODE:
        raise Fault(f"the robot's ankles are in mode {reading.mode_pr} (mode_pr); the policy needs {PITCH_ROLL_MODE}")
    if pressed := reading.remote.held & STOP:
        raise Stop(f"the {min(pressed)} button")
    sticks = reading.remote.forward, reading.remote.turn
    values = reading.orientation, reading.angular_velocity_b, reading.joint_position, reading.joint_velocity, sticks
    if not np.isfinite(np.concatenate(values)).all():
        raise Fault("the robot's state holds a NaN or an infinity")
    w, x, y, z = reading.orientation.tolist()
    if abs(math.hypot(w, x, y, z) - 1) > 0.05:
        raise Fault("the IMU's quaternion is not of unit length")
    if (tilt := 2 * math.atan2(math.hypot(x, y), math.hypot(w, z))) > MAX_TILT:
        raise Fault(f"the robot's tilt is {math.degrees(tilt):.0f} degrees")
    position, (low, high) = reading.joint_position, g1.JOINT_RANGE.T
    for problem, joints, shown in (
        ("reports fault code", reading.fault_code != 0, reading.fault_code),
        (
            "is too hot (casing, winding):",
            (reading.temperature > (MAX_CASING, MAX_WINDING)).any(1),
            reading.temperature,
        ),
        ("is outside its range, at", (position < low - _BEYOND_RANGE) | (position > high + _BEYOND_RANGE), position),
    ):
        if joints.any():
            raise Fault(f"the {g1.JOINTS[joints.argmax()]} motor {problem} {shown[joints.argmax()]}")
