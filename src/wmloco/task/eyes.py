"""Depth as a real D435 gives it: late, a little off its mount, noisy and with holes."""

import numpy as np
import torch
from torch import Tensor

from wmloco.robot.camera import STEPS_PER_FRAME, View
from wmloco.robot.motors import CONTROL_DT
from wmloco.sim.depth import DepthCamera, Scene
from wmloco.sim.state import PARTS, RobotState
from wmloco.stateful import Stateful
from wmloco.task.config import TaskConfig
from wmloco.task.dice import Dice
from wmloco.tensors import Constant, renew
from wmloco.terrain.course import X0, X1

_BASE_NOISE = 0.01  # metres, at any depth
_EDGE = 0.12  # a jump in depth between two neighbouring pixels, in metres
_LARGEST_PATCH = 4
_IDENTITY = Constant(np.eye(3))


class Eyes(Stateful):
    """`image` (N, rows, columns) is the latest frame. An invalid pixel reads 0."""

    def __init__(self, config: TaskConfig, view: View, robots: int, dice: Dice) -> None:
        self.config, self.dice, self.camera = config, dice, DepthCamera(view.rays())
        self.image = torch.zeros(robots, *view.shape)
        shapes = (3,), (3, 3), (len(PARTS), 3), (len(PARTS), 3, 3)
        self.exposed = Scene(*(torch.zeros(robots, *shape) for shape in shapes))  # what the next frame will show
        self.latency = torch.zeros(robots, dtype=torch.long)  # in steps
        self.offset, self.turn = torch.zeros(robots, 3, 1), torch.eye(3).repeat(robots, 1, 1)
        self.spread, self.holes, self.edges = torch.ones(robots), torch.zeros(robots), torch.zeros(robots)

    def reset(self, mask: Tensor, robot: RobotState) -> None:
        """Mount new cameras. Their first frame shows the robot where it now is."""
        renew(self.exposed, mask, **vars(Scene.of(robot)))
        random, dice, count = self.config.random, self.dice, len(mask)
        if not dice.randomness:
            return
        steps = round(random.camera_latency / CONTROL_DT)
        angles = dice.error(random.camera_angle, count, 3, 3).triu(1)
        skew = angles - angles.mT
        renew(
            self,
            mask,
            latency=dice.stray(0, (0, steps + 1), count).long().clamp(max=steps),
            offset=dice.error(random.camera_position, count, 3, 1),
            turn=_IDENTITY.beside(skew) + skew + skew @ skew / 2,  # exp(skew), for small angles
            spread=1 + dice.error(random.field_of_view, count),
            holes=dice.stray(0, (0, random.holes), count),
            edges=dice.stray(0, (0, random.edges), count),
        )

    def look(self, robot: RobotState, boxes: Tensor, steps: int) -> None:
        """Call at every step. Each camera is exposed `latency` steps before its frame is due, unless it drops it."""
        ahead = -steps % STEPS_PER_FRAME
        if self.dice.randomness or not ahead:
            dropped = self.dice.happens(self.config.random.dropped_frames, len(boxes))
            renew(self.exposed, (self.latency == ahead) & ~dropped, **vars(Scene.of(robot)))
        if ahead:
            return
        position, rotation, *parts = vars(self.exposed).values()
        scene = Scene(position + (rotation @ self.offset)[..., 0], rotation @ self.turn, *parts)
        if self.config.depth_shift:
            boxes = boxes.clone()
            boxes[..., X0 : X1 + 1] += self.config.depth_shift
        self.image = self._spoil(self.camera.render(scene, boxes, self.spread))

    def _spoil(self, depth: Tensor) -> Tensor:
        random, dice = self.config.random, self.dice
        if not (dice.randomness or self.config.sensor_noise):
            return depth
        chance = dice.between(0, 1, *depth.shape)
        noise = (1000 * chance).frac_().mul_(2).sub_(1)  # the later digits of one draw serve as a second
        if not dice.randomness:
            return depth.add_(noise, alpha=_BASE_NOISE * self.config.sensor_noise)
        edges, below = self.edges[:, None, None], torch.cat([depth[:, 1:], depth[:, -1:]], dim=1)
        at_edge = (depth - below).abs_() > _EDGE
        depth = torch.where(at_edge & (chance < edges), below, depth)
        width = depth.square().mul_(random.depth_noise * dice.randomness).add_(_BASE_NOISE * self.config.sensor_noise)
        invalid = (at_edge & (chance < edges / 2)) | (chance > 1 - self.holes[:, None, None]) | self._patches()
        return depth.addcmul_(noise, width).masked_fill_(invalid, 0.0)

    def _patches(self) -> Tensor:
        dice, (robots, *shape) = self.dice, self.image.shape
        rows, columns = (
            (torch.arange(size, device=dice.device) - dice.between(0, size, robots, 1)).abs()
            < dice.between(0, _LARGEST_PATCH / 2, robots, 1)
            for size in shape
        )
        return (rows & dice.happens(self.config.random.patches, robots, 1))[:, :, None] & columns[:, None]
