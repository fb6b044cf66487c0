"""Raw depth frames: resampling one to the policy's rays, and finding the floor in one."""

from typing import NamedTuple

import numpy as np

from wmloco.errors import WmlocoError
from wmloco.robot.camera import View

_PATCH = np.array([(down, right) for down in (-1, 0, 1) for right in (-1, 0, 1)])
_BORDER = 0.03  # rays may miss the frame by this tangent, since D435s differ by a degree or two
_FLOOR_THICKNESS, _FLOOR_SHARE = 0.02, 0.6


class Intrinsics(NamedTuple):
    """A pinhole, in librealsense's convention: pixel centres are at whole numbers."""

    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float
    scale: float  # metres in one unit of depth

    def rays(self) -> np.ndarray:
        """Each pixel's ray in the camera's frame, with x = 1. (height, width, 3)"""
        left, up = (self.cx - np.arange(self.width)) / self.fx, (self.cy - np.arange(self.height)) / self.fy
        return np.stack(np.broadcast_arrays(1.0, left[None, :], up[:, None]), axis=-1)


class Frame(NamedTuple):
    number: int
    time: float  # when it was taken, by `time.monotonic`
    intrinsics: Intrinsics
    pixels: np.ndarray  # (height, width) uint16; 0 is invalid


class Resampler:
    """Reads a frame along the rays of training: the median of the valid pixels among the nine nearest each ray."""

    def __init__(self, intrinsics: Intrinsics, view: View) -> None:
        self.scale, rays = intrinsics.scale, view.rays()
        wanted = np.stack(
            [intrinsics.cy - intrinsics.fy * rays[..., 2], intrinsics.cx - intrinsics.fx * rays[..., 1]], -1
        )
        last = [intrinsics.height - 1, intrinsics.width - 1]
        if np.abs(wanted - wanted.clip(0, last)).max() > _BORDER * intrinsics.fx:
            raise WmlocoError("the camera's field of view is narrower than the policy's")
        patches = (wanted.round().astype(int)[..., None, :] + _PATCH).clip(0, last)
        self._indices = patches[..., 0] * intrinsics.width + patches[..., 1]

    def __call__(self, pixels: np.ndarray) -> np.ndarray:
        """Metres, or 0 where no pixel is valid. (rows, columns)"""
        patches = np.sort(pixels.take(self._indices), axis=-1)
        middle = (len(_PATCH) - 1 + (patches == 0).sum(axis=-1, keepdims=True)) // 2
        return np.take_along_axis(patches, middle, axis=-1)[..., 0] * np.float32(self.scale)


def floor_normal(frame: Frame) -> np.ndarray:
    """The direction of up, in the camera's frame, from the plane that most of the frame's lower middle lies on."""
    lens = frame.intrinsics
    part = slice(lens.height // 3, None, 4), slice(lens.width // 4, 3 * lens.width // 4, 4)
    depth, rays = frame.pixels[part].ravel() * lens.scale, lens.rays()[part].reshape(-1, 3)
    points, rng = (rays * depth[:, None])[depth > 0], np.random.default_rng(0)
    if len(points) >= _FLOOR_SHARE * len(depth):
        planes = np.linalg.pinv(points[rng.integers(len(points), size=(64, 3))]).sum(axis=2)  # each p with p · x = 1
        inside = np.abs(planes @ points.T - 1) < _FLOOR_THICKNESS * np.linalg.norm(planes, axis=1, keepdims=True)
        floor = points[inside[inside.sum(axis=1).argmax()]]
        if len(floor) >= _FLOOR_SHARE * len(depth):
            plane = np.linalg.lstsq(floor, np.ones(len(floor)), rcond=None)[0]
            return -plane / np.linalg.norm(plane)
    raise WmlocoError("the camera sees no level floor; clear 1.5 m in front of the robot")
