"""The RealSense D435 in the G1's head, as a grid of rays."""

import math
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from wmloco.errors import WmlocoError
from wmloco.settings import Settings, Within

MOUNT_POSITION = (0.0576235, 0.01753, 0.42987)  # on the torso; the camera's x looks forward, y left and z up
MOUNT_PITCH = 0.8307767  # downward
STANDING_HEIGHT = 1.234  # above the floor, in the default pose
FIELD_OF_VIEW = (math.radians(89.51), math.radians(58.29))
WIDTH, HEIGHT = 64, 36
NEAR, FAR = 0.1, 2.5
STEPS_PER_FRAME = 5  # control steps: the camera, and with it the world model, ticks at 10 Hz

Row = Annotated[int, Within(0, HEIGHT)]
Column = Annotated[int, Within(0, WIDTH)]


@dataclass(frozen=True)
class View(Settings):
    """The part of the 64x36 image that the policy sees, as half-open ranges from the top left."""

    rows: tuple[Row, Row] = (12, 36)
    columns: tuple[Column, Column] = (20, 44)

    def check(self) -> None:
        if min(self.shape) < 1:
            raise WmlocoError("rows and columns must each go from a lower number to a higher one")
        if sum(self.columns) != WIDTH:
            raise WmlocoError(f"columns must be centred, so that they add up to {WIDTH}")

    @property
    def shape(self) -> tuple[int, int]:
        return self.rows[1] - self.rows[0], self.columns[1] - self.columns[0]

    @property
    def pixels(self) -> int:
        return self.shape[0] * self.shape[1]

    def rays(self) -> np.ndarray:
        """Pixel centres in the camera's frame, with x = 1, so that distance along a ray is depth. (rows, columns, 3)"""
        left = (1 - 2 * (np.arange(*self.columns) + 0.5) / WIDTH) * math.tan(FIELD_OF_VIEW[0] / 2)
        up = (1 - 2 * (np.arange(*self.rows) + 0.5) / HEIGHT) * math.tan(FIELD_OF_VIEW[1] / 2)
        return np.stack(np.broadcast_arrays(1.0, left[None, :], up[:, None]), axis=-1)

    def descent(self) -> np.ndarray:
        """How far each ray drops for a metre of depth while the torso is upright. (rows, columns)"""
        return math.sin(MOUNT_PITCH) - math.cos(MOUNT_PITCH) * self.rays()[..., 2]
