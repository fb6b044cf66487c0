"""Random bodies, motors and pushes."""

import torch
from torch import Tensor
from torch.nn.functional import pad

from wmloco.robot import g1
from wmloco.robot.motors import CONTROL_DT
from wmloco.sim.model import FRICTION
from wmloco.sim.state import Build
from wmloco.task.config import RandomConfig
from wmloco.task.dice import Dice

LUCK_SIZE = 4


def draw_build(config: RandomConfig, dice: Dice, count: int) -> Build:
    return Build(
        mass=1 + dice.error(config.mass, count),
        payload=dice.stray(0, config.payload, count),
        torso_shift=dice.error(config.centre_of_mass, count, 3),
        friction=dice.stray(FRICTION, config.friction, count),
        strength=dice.stray(1, config.motor_strength, count, len(g1.JOINTS)),
        gains=1 + dice.error(config.gains, count, 2, len(g1.JOINTS)),
        delay=dice.stray(0, (0, config.action_delay), count),
    )


def luck_of(build: Build) -> Tensor:
    """What matters most about each build, scaled to about ±1. (N, `LUCK_SIZE`)"""
    values = 3 * (build.friction - FRICTION), build.delay / CONTROL_DT, build.payload / 3, 30 * build.torso_shift[:, 0]
    return torch.stack(values, dim=1)


def draw_pushes(config: RandomConfig, dice: Dice, running: Tensor) -> Tensor:
    """This step's change in each pelvis's velocity; for most, none. (N, 3)"""
    pushed = running & (dice.between(0, 1, len(running)) < CONTROL_DT / config.push_interval)
    return pad(dice.error(config.push, len(running), 2) * pushed[:, None], (0, 1))
