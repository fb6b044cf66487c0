"""What several test files share."""

import dataclasses

import numpy as np
import torch

from wmloco.cli import main
from wmloco.presets import make_config
from wmloco.robot import g1
from wmloco.robot.camera import View
from wmloco.robot.motors import Drive
from wmloco.robot.signals import Control, Sensors
from wmloco.settings import override
from wmloco.sim.cpu import CpuPhysics
from wmloco.task.config import TaskConfig
from wmloco.task.environment import Environment
from wmloco.terrain.segments import Flat, build_course

FOREVER = {"until": 10**9, "randomness": [1, 1]}
TINY = {"robots": 8, "stages": [FOREVER], "learn": {"horizon": 10, "minibatches": 2}}
FLAT = build_course([Flat(10.0)])
STANDING = [0, 0, g1.STANDING_HEIGHT, 1, 0, 0, 0, *g1.DEFAULT_POSE]


def tensor(values):
    return torch.tensor(np.asarray(values), dtype=torch.float32)


def everyone(robots):
    return torch.ones(robots, dtype=torch.bool)


def tiny_config(preset=None, **changes):
    return override(make_config(preset, TINY), changes)


class SameCourse:
    def __init__(self, course):
        self.course, self.endings = course, []

    def draw(self, ids):
        return [self.course] * len(ids)

    def record(self, ids, ending, tracking, review):
        self.endings += zip(ids.tolist(), ending.tolist(), strict=True)


def environment(course=FLAT, robots=2, randomness=0.0, restart=True, seed=0, **task):
    config = override(TaskConfig(sensor_noise=0.0), task)
    return Environment(config, Drive(), View(), SameCourse(course), robots, seed, restart, randomness)


def hold(robots):
    """The control that keeps the default pose."""
    zeros = torch.zeros(robots)
    return Control(tensor(g1.DEFAULT_POSE).repeat(robots, 1), torch.zeros(robots, 12), zeros, zeros)


def placed(poses, fidelity="reference", drive=None):
    poses = tensor(poses)
    physics = CpuPhysics(len(poses), fidelity, drive or Drive())
    physics.place(everyone(len(poses)), poses, torch.zeros(len(poses), 3))
    return physics


def with_feet_at(left, right):
    """A standing robot's state, with level soles centred on these points."""
    robot = placed([STANDING]).read()
    robot.part_position_w[0, :2] = tensor([left, right]) + tensor([0, 0, g1.FOOT_HALF_SIZE[2]])
    robot.part_rotation_w[0, :2] = torch.eye(3)
    return dataclasses.replace(robot)


def random_sensors(generator, robots, view, first, with_depth=True):
    def noise(*shape):
        return torch.randn(robots, *shape, generator=generator)

    return Sensors(
        first=torch.as_tensor(first).expand(robots),
        command=tensor([0.8, 0.0]) + 0.1 * noise(2),
        orientation=torch.nn.functional.normalize(tensor([1, 0, 0, 0]) + 0.05 * noise(4)),
        angular_velocity_b=noise(3),
        joint_position=tensor(g1.DEFAULT_POSE) + 0.2 * noise(29),
        joint_velocity=noise(29),
        depth=1.3 + 0.1 * noise(*view.shape) if with_depth else None,
    )


def refusal(*arguments):
    """The one message with which the command line refuses these arguments."""
    try:
        main([str(argument) for argument in arguments])
    except SystemExit as exit:
        assert isinstance(exit.code, str) and "\n" not in exit.code
        return exit.code
    raise AssertionError("the command was not refused")
