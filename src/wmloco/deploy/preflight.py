"""The checks that come before any motor command."""

import math
import time
from collections.abc import Callable
from typing import TypeVar

import numpy as np

from wmloco.deploy.cameras import Camera
from wmloco.deploy.frames import Frame, floor_normal
from wmloco.deploy.link import Listener, Reading
from wmloco.deploy.safety import Stop, check_robot
from wmloco.errors import WmlocoError
from wmloco.robot import g1
from wmloco.robot.card import Card

MIN_STATE_RATE, MIN_DEPTH_RATE = 100, 20  # a second
MAX_CAMERA_ERROR = math.radians(2)  # training covers 1.1 degrees in the mount and as much again in the IMU
OTHER_WRITER = "another program is sending motor commands to this robot"
_PATIENCE, _WINDOW = 3.0, 0.5  # seconds to wait for a first message, and to count them over
_WAIST = g1.JOINTS.index("waist_yaw")

T = TypeVar("T")


def check_state(listener: Listener, card: Card, where: str) -> str:
    """The variant, mode, health and message rate. Each check returns what it found, in words."""
    if not _first(listener.poll):
        damaged = f"; {listener.damaged} messages failed their CRC" if listener.damaged else ""
        raise WmlocoError(f"no robot state on {where}{damaged}")
    assert listener.latest is not None
    try:
        check_robot(listener.latest, card)
    except Stop as stop:
        raise WmlocoError(f"{stop} is held; let go of it, and start again") from None
    rate = len(_gather(listener.poll)) / _WINDOW
    if rate < MIN_STATE_RATE:
        raise WmlocoError(f"the robot's state comes {rate:.0f} times a second; at least {MIN_STATE_RATE} are needed")
    return f"robot: variant {card.mode_machine}, {rate:.0f} states a second"


def check_camera(camera: Camera, listener: Listener, card: Card) -> tuple[str, Frame]:
    """The frame rate, and the mount's pitch and roll against the floor. Also returns the last frame."""
    if not _first(camera.poll):
        raise WmlocoError("the camera gives no depth frames")
    frames = list({frame.number: frame for frame in _gather(camera.poll)}.values())
    if (rate := len(frames) / _WINDOW) < MIN_DEPTH_RATE:
        raise WmlocoError(f"the camera gives {rate:.0f} frames a second; at least {MIN_DEPTH_RATE} are needed")
    listener.poll()
    assert listener.latest is not None
    pitch, roll = mount_error(frames[-1], listener.latest, card)
    found = f"{math.degrees(pitch):+.1f} degrees of pitch (+ is down) and {math.degrees(roll):+.1f} of roll"
    if max(abs(pitch), abs(roll)) > MAX_CAMERA_ERROR:
        raise WmlocoError(f"the camera is off its nominal mount by {found}; hold the robot still, or adjust the head")
    return f"camera: {rate:.0f} frames a second, off by {found}", frames[-1]


def check_writers(listener: Listener, allowed: int = 0) -> None:
    """Listen for other senders of motor commands."""
    listener.other_writers()
    if len(set().union(*_gather(listener.other_writers))) > allowed:
        raise WmlocoError(OTHER_WRITER)


def mount_error(frame: Frame, reading: Reading, card: Card) -> tuple[float, float]:
    """The camera's pitch and roll as the floor shows them, less what the pelvis IMU and the waist's joints imply."""
    w, x, y, z = reading.orientation.tolist()
    up = np.array([2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x * x + y * y)])
    yaw, roll, pitch = reading.joint_position[_WAIST : _WAIST + 3].tolist()
    for (a, b), angle in (((0, 1), yaw), ((1, 2), roll), ((2, 0), pitch + card.camera.mount_pitch)):
        up[a], up[b] = (
            math.cos(angle) * up[a] + math.sin(angle) * up[b],
            math.cos(angle) * up[b] - math.sin(angle) * up[a],
        )
    (seen_pitch, seen_roll), (implied_pitch, implied_roll) = (
        (math.atan2(-v[0], math.hypot(v[1], v[2])), math.atan2(v[1], v[2])) for v in (floor_normal(frame), up)
    )
    return seen_pitch - implied_pitch, seen_roll - implied_roll


def _first(poll: Callable[[], object]) -> bool:
    deadline = time.monotonic() + _PATIENCE
    while time.monotonic() < deadline:
        if poll():
            return True
        time.sleep(0.01)
    return False


def _gather(poll: Callable[[], T | None]) -> list[T]:
    found, deadline = [], time.monotonic() + _WINDOW
    while time.monotonic() < deadline:
        if item := poll():
            found.append(item)
        time.sleep(0.001)
    return found
