"""From raw sensors to network inputs. The scales are fixed, so they cannot drift or be lost."""

import math

import numpy as np
import torch
from torch import Tensor, nn

from wmloco.nets.config import PolicyConfig
from wmloco.nets.layers import symlog
from wmloco.robot import camera, g1
from wmloco.robot.signals import Sensors
from wmloco.tensors import select

CUE_SIZE = 6
ACTION_SCALE = 0.5
_IMAGE_SCALE = 0.7
_CAMERA_HEIGHT = camera.STANDING_HEIGHT - 0.03  # while walking
_RELIEF = 0.1  # metres from level ground within which the prepared image is about linear


def _constant(values: object) -> Tensor:
    return torch.tensor(np.asarray(values), dtype=torch.float32)


class Reflection(nn.Module):
    """Swaps left and right in vectors: x[..., order] * sign. Doing it twice changes nothing."""

    order: Tensor
    sign: Tensor

    def __init__(self, *groups: tuple[np.ndarray, np.ndarray]) -> None:
        """The vector is made of `groups`, each with an order and signs of its own."""
        super().__init__()
        starts = np.cumsum([0] + [len(order) for order, _ in groups])
        order = np.concatenate([order + start for (order, _), start in zip(groups, starts, strict=False)])
        self.register_buffer("order", torch.tensor(order), persistent=False)
        self.register_buffer("sign", _constant(np.concatenate([sign for _, sign in groups])), persistent=False)

    def forward(self, x: Tensor, mirrored: Tensor) -> Tensor:
        """Reflect the rows of `x` (N, ..., size) where `mirrored` (N,)."""
        return select(mirrored, x.gather(-1, self.order.expand_as(x)) * self.sign, x)


def in_place(*signs: float) -> tuple[np.ndarray, np.ndarray]:
    """A group for `Reflection` whose values keep their places."""
    return np.arange(len(signs)), np.array(signs)


class Observer(nn.Module):
    """Builds the proprioceptive frame, the cue and the prepared depth image."""

    default_pose: Tensor
    descent: Tensor

    def __init__(self, config: PolicyConfig) -> None:
        super().__init__()
        self.sensed, driven = config.drive.sensed, config.drive.driven
        joints = g1.MIRROR_JOINT[: self.sensed], g1.MIRROR_SIGN[: self.sensed]
        action = [(g1.MIRROR_JOINT[:driven], g1.MIRROR_SIGN[:driven]), *[in_place(1)] * config.gait_clock]
        self.reflect_action = Reflection(*action)
        self.reflect_frame = Reflection(in_place(-1, 1, -1), in_place(1, -1, 1), joints, joints, *action)
        self.action_size, self.frame_size = len(self.reflect_action.sign), len(self.reflect_frame.sign)
        self.channels = {"angular velocity": 3, "tilt": 3, "joint positions": self.sensed}  # the parts of a frame
        self.channels |= {"joint velocities": self.sensed, "previous action": self.action_size}
        self.register_buffer("default_pose", _constant(g1.DEFAULT_POSE[: self.sensed]), persistent=False)
        self.register_buffer("descent", _constant(config.view.descent()), persistent=False)

    def frame(self, sensors: Sensors[Tensor], previous_action: Tensor) -> Tensor:
        """Angular velocity, the direction of up, joint positions, joint velocities and the previous action."""
        w, x, y, z = sensors.orientation.unbind(dim=1)
        tilt = torch.stack([x * z - w * y, y * z + w * x, -(x * x + y * y)], dim=1)  # (up - ẑ) / 2, in the pelvis frame
        parts = [
            0.4 * sensors.angular_velocity_b,
            6.0 * tilt,
            2.0 * (sensors.joint_position[:, : self.sensed] - self.default_pose),
            0.15 * sensors.joint_velocity[:, : self.sensed],
            ACTION_SCALE * previous_action,
        ]
        return torch.cat(parts, dim=1)

    def cue(self, command: Tensor, phase: Tensor, steps_since_frame: Tensor, mirrored: Tensor) -> Tensor:
        """The command and the clocks. The side is given too, since the camera is off centre."""
        side = 1 - 2 * mirrored.float()
        angle = 2 * math.pi * phase
        staleness = steps_since_frame / 2 - 1
        parts = [3 * (command[:, 0] - 0.7), 2 * side * command[:, 1], side * angle.sin(), side * angle.cos()]
        return torch.stack([*parts, staleness, 0.2 * side], dim=1)

    def image(self, depth: Tensor, mirrored: Tensor) -> Tensor:
        """Each pixel's depth, rescaled so that level ground reads 0 from the default pose, and compressed so that
        a step's height matters more than a pit's depth. An invalid pixel takes the farther of its two
        neighbours in the row; if they are invalid too, it reads as far. (N, pixels)"""
        padded = nn.functional.pad(depth, (1, 1))
        depth = torch.where(depth > 0, depth, torch.maximum(padded[..., :-2], padded[..., 2:]))
        depth = torch.where(depth > 0, depth, camera.FAR).clamp(camera.NEAR, camera.FAR)
        image = _IMAGE_SCALE * symlog((_CAMERA_HEIGHT - depth * self.descent) / _RELIEF)
        return select(mirrored, image.flip(2), image).flatten(1)

    def depth(self, image: Tensor, mirrored: Tensor) -> Tensor:
        """The inverse of `image`, in metres. (N, rows, columns)"""
        height = (_RELIEF * image.sign() * (image.abs() / _IMAGE_SCALE).expm1()).unflatten(1, self.descent.shape)
        height = select(mirrored, height.flip(2), height)
        return ((_CAMERA_HEIGHT - height) / self.descent).clamp(camera.NEAR, camera.FAR)
