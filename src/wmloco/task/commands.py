"""Velocity commands: an operator who wants the robot at the far end, and heeds no obstacle but a gap over 1 m wide."""

import math

import torch
from torch import Tensor

from wmloco.robot.motors import CONTROL_DT, MAX_YAW_RATE
from wmloco.sim.state import RobotState
from wmloco.stateful import Stateful
from wmloco.task.ahead import Ahead
from wmloco.task.config import CommandConfig
from wmloco.task.dice import Dice
from wmloco.tensors import renew

_YAW_GAIN = 2.0
_SLOWEST = 0.25
_PAUSE_STARTS, _PAUSE_LASTS = (0.5, 6.0), (1.0, 2.5)  # seconds
RUN = 1.2  # m/s; any faster command is a run
_RUN_SPEED, _RUN_GAIN, _FASTEST = 2.2, 0.8, 3.8  # a run is at _RUN_SPEED + _RUN_GAIN × the gap's width
_RUN_UP = 6.0  # metres: longer than any platform before such a gap in training, so its onset does not mark the edge


class Commands(Stateful):
    """Each episode has a cruising speed, a point to aim at and perhaps a pause."""

    def __init__(self, config: CommandConfig, robots: int, dice: Dice) -> None:
        self.config, self.dice = config, dice
        self.speed, self.aim_x, self.widest_walked = (torch.zeros(robots) for _ in range(3))
        self.pause = torch.zeros(robots, 2)  # its first step, and the step after its last
        self.pause_yaw_rate = torch.zeros(robots)
        self.velocity = torch.zeros(robots, 2)  # forward speed and yaw rate
        self.heading_error = torch.zeros(robots)

    def reset(self, mask: Tensor, goal_x: Tensor, widest_walked: Tensor) -> Tensor:
        """Draw new episodes' commands; return the heading with which each starts."""
        config = self.config

        def draw(low: float, high: float) -> Tensor:
            return self.dice.between(low, high, len(mask))

        slow, kind = draw(min(_SLOWEST, config.speed[1]), config.speed[1]), draw(0, 1)
        waits, stops = kind < config.wait_share, kind > 1 - config.pause_share
        start, length = draw(*_PAUSE_STARTS) * ~waits, draw(*_PAUSE_LASTS) * (waits | stops)
        renew(
            self,
            mask,
            speed=torch.where(draw(0, 1) < config.slow_share, slow, draw(*config.speed)),
            widest_walked=widest_walked,
            aim_x=goal_x + draw(*config.aim_past_goal),
            pause=torch.stack([start, start + length], dim=1) / CONTROL_DT,
            pause_yaw_rate=draw(-MAX_YAW_RATE, MAX_YAW_RATE) * (kind < config.wait_share / 2),
        )
        return torch.where(draw(0, 1) < config.turn_share, draw(-math.pi, math.pi), draw(-0.2, 0.2))

    def update(self, robot: RobotState, age: Tensor, ahead: Ahead) -> None:
        run = (ahead.gap_width > self.widest_walked) & (ahead.past_edge > -_RUN_UP)
        speed = torch.where(run, (_RUN_SPEED + _RUN_GAIN * ahead.gap_width).clamp(max=_FASTEST), self.speed)
        moving = (age < self.pause[:, 0]) | (age >= self.pause[:, 1]) | (run & (self.pause[:, 0] > 0))
        self.heading_error = heading_error(robot, self.aim_x) * moving
        paused = torch.stack([torch.zeros_like(self.speed), self.pause_yaw_rate], dim=1)
        self.velocity = torch.where(moving[:, None], steer(self.heading_error, speed), paused)


def heading_error(robot: RobotState, aim_x: Tensor | float) -> Tensor:
    """The turn that would face a point on the centre line. (N,)"""
    bearing = torch.atan2(-robot.position_w[:, 1], aim_x - robot.position_w[:, 0])
    return (bearing - robot.heading + math.pi) % (2 * math.pi) - math.pi


def steer(error: Tensor, speed: Tensor | float) -> Tensor:
    """The command that turns toward the aim, on the spot while facing away from it. (N, 2)"""
    forward = speed * (2 * error.cos()).clamp(0, 1)
    return torch.stack([forward, (_YAW_GAIN * error).clamp(-MAX_YAW_RATE, MAX_YAW_RATE)], dim=1)
