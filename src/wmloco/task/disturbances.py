"""Random bodies, motors and pushes."""

from torch import Tensor
from torch.nn.functional import pad

from wmloco.robot import g1
from wmloco.robot.motors import CONTROL_DT
from wmloco.sim.model import FRICTION
from wmloco.sim.state import Build
from wmloco.task.config import RandomConfig
from wmloco.task.dice import Dice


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


def draw_pushes(config: RandomConfig, dice: Dice, running: Tensor) -> Tensor:
    """This step's change in each pelvis's velocity; for most, none. (N, 3)"""
    pushed = running & (dice.between(0, 1, len(running)) < CONTROL_DT / config.push_interval)
    return pad(dice.error(config.push, len(running), 2) * pushed[:, None], (0, 1))
