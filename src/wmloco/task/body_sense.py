"""The IMU and the joint encoders, with their noise and their biases."""

import numpy as np
import torch
from torch import Tensor

from wmloco.robot import g1
from wmloco.sim.state import RobotState
from wmloco.stateful import Stateful
from wmloco.task.config import TaskConfig
from wmloco.task.dice import Dice
from wmloco.tensors import Constant, renew

# The quaternion, the gyroscope, joint positions and joint velocities; and the half width of each one's noise.
READING_SIZES = [4, 3, len(g1.JOINTS), len(g1.JOINTS)]
_NOISE = Constant(np.repeat([0.01, 0.1, 0.01, 0.5], READING_SIZES))


class BodySense(Stateful):
    """Biases last for an episode. A motor's servo reads the same encoder as the policy, offset included."""

    def __init__(self, config: TaskConfig, robots: int, dice: Dice) -> None:
        self.config, self.dice = config, dice
        self.tilt, self.gyroscope_bias = torch.zeros(robots, 2), torch.zeros(robots, 3)
        self.joint_offset = torch.zeros(robots, len(g1.JOINTS))

    def reset(self, mask: Tensor) -> None:
        random, dice = self.config.random, self.dice
        renew(
            self,
            mask,
            tilt=dice.error(random.imu_tilt, len(mask), 2),
            gyroscope_bias=dice.error(random.gyroscope_bias, len(mask), 3),
            joint_offset=dice.error(random.joint_offset, len(mask), len(g1.JOINTS)),
        )

    def read(self, robot: RobotState) -> Tensor:
        """All the readings, side by side. (N, 65)"""
        (w, x, y, z), (roll, pitch) = robot.orientation.unbind(1), (self.tilt / 2).unbind(1)
        turn = [-x * roll - y * pitch, w * roll - z * pitch, w * pitch + z * roll, x * pitch - y * roll]
        parts = [
            robot.orientation + torch.stack(turn, dim=1),  # times (1, roll / 2, pitch / 2, 0)
            robot.angular_velocity_b + self.gyroscope_bias,
            robot.joint_position + self.joint_offset,
            robot.joint_velocity,
        ]
        readings, noise = torch.cat(parts, dim=1), self.config.sensor_noise
        return (
            readings.addcmul_(_NOISE.beside(readings), self.dice.between(-noise, noise, *readings.shape))
            if noise
            else readings
        )
