"""The robot's state and depth, checked and fresh."""

import time

import numpy as np

from wmloco.deploy import safety
from wmloco.deploy.cameras import Camera
from wmloco.deploy.frames import Frame, Resampler
from wmloco.deploy.link import Listener, Reading
from wmloco.deploy.safety import Fault
from wmloco.robot.card import Card


class Senses:
    """Holds the latest `reading` and `depth`."""

    def __init__(self, listener: Listener, camera: Camera, first: Frame, card: Card) -> None:
        self.listener, self.camera, self.card = listener, camera, card
        self._resample = Resampler(first.intrinsics, card.camera.view)
        self._frame, self.depth = first, self._resample(first.pixels)

    def poll(self) -> Reading:
        """Take what is new. Raises `Fault` or `Stop` if the run must end."""
        self.listener.poll()
        frame = self.camera.poll()
        if frame and frame.number != self._frame.number:
            depth = self._resample(frame.pixels)
            if np.mean(depth == 0) <= safety.MAX_INVALID_SHARE:
                self._frame, self.depth = frame, depth
        reading, now = self.listener.latest, time.monotonic()
        if reading is None or now - reading.time > safety.STATE_TIMEOUT:
            raise Fault(f"no valid state from the robot for {safety.STATE_TIMEOUT} s")
        safety.check_robot(reading, self.card)
        if now - self._frame.time > safety.DEPTH_TIMEOUT:
            raise Fault(f"no valid depth frame for {safety.DEPTH_TIMEOUT} s")
        return reading
