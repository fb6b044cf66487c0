"""Velocity commands: an operator who wants the robot at the far end, and does not look at the ground."""

import math

import torch
from torch import Tensor

from wmloco.robot.motors import CONTROL_DT
from wmloco.sim.state import RobotState
from wmloco.stateful import Stateful
from wmloco.task.config import CommandConfig
from wmloco.task.dice import Dice

MAX_YAW_RATE = 1.0
_YAW_GAIN = 2.0
_SLOWEST = 0.25
_PAUSE_STARTS, _PAUSE_LASTS = (-1.0, 6.0), (1.0, 2.5)  # seconds; a negative start means standing from the first step


class Commands(Stateful):
    """Each episode has a cruising speed, a point to aim at and perhaps a pause."""

    def __init__(self, config: CommandConfig, robots: int, dice: Dice) -> None:
        self.config, self.dice = config, dice
        self.speed, self.aim_x = torch.zeros(robots), torch.zeros(robots)
        self.pause = torch.zeros(robots, 2)  # its first step, and the step after its last
        self.velocity = torch.zeros(robots, 2)  # forward speed and yaw rate
        self.heading_error = torch.zeros(robots)

    def reset(self, ids: Tensor, goal_x: Tensor) -> Tensor:
        """Draw new episodes' commands; return the heading with which each starts."""
        config = self.config

        def draw(low: float, high: float) -> Tensor:
            return self.dice.between(low, high, len(ids))

        slow = draw(min(_SLOWEST, config.speed[1]), config.speed[1])
        self.speed[ids] = torch.where(draw(0, 1) < config.slow_share, slow, draw(*sorted(config.speed)))
        self.aim_x[ids] = goal_x + draw(*sorted(config.aim_past_goal))
        start = draw(*_PAUSE_STARTS).clamp(min=0)
        length = draw(*_PAUSE_LASTS) * (draw(0, 1) < config.pause_share)
        self.pause[ids] = torch.stack([start, start + length], dim=1) / CONTROL_DT
        return torch.where(draw(0, 1) < config.turn_share, draw(-math.pi, math.pi), draw(-0.2, 0.2))

    def update(self, robot: RobotState, age: Tensor) -> None:
        """Turn toward the aim, on the spot while facing away from it."""
        bearing = torch.atan2(-robot.position_w[:, 1], self.aim_x - robot.position_w[:, 0])
        moving = (age < self.pause[:, 0]) | (age >= self.pause[:, 1])
        self.heading_error = ((bearing - robot.heading + math.pi) % (2 * math.pi) - math.pi) * moving
        forward = self.speed * (2 * self.heading_error.cos()).clamp(0, 1) * moving
        self.velocity = torch.stack([forward, (_YAW_GAIN * self.heading_error).clamp(-MAX_YAW_RATE, MAX_YAW_RATE)], 1)
