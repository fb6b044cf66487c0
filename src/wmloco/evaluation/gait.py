"""Gait metrics, over the obstacles themselves. The definitions are ours: the paper's are not known to us."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from wmloco.evaluation.footfalls import Touchdowns
from wmloco.robot import g1, motors
from wmloco.robot.motors import CONTROL_DT, Drive
from wmloco.task.environment import Environment
from wmloco.terrain.course import Course

_STUMBLES = 0.1  # the share of touchdowns that may end a stride even over a gap
_WEIGHT = g1.GRAVITY * g1.MASS
_PEAK_TORQUE = torch.tensor(motors.PEAK_TORQUE, dtype=torch.float32)


class Gait(NamedTuple):
    stride: float  # metres between one foot's touchdowns, horizontally
    steps_per_metre: float
    energy: float  # Σ |τ q̇| dt / (m g × horizontal distance)
    pelvis_acceleration: float  # m/s²: the mean norm of the change in world velocity, over dt
    action_rate: float  # the mean squared norm of the change in action
    torque_ratio: float  # the mean, over steps, of the highest joint's torque over its peak


class GaitMeter:
    """`totals` (N, 9) are sums over the steps in which each pelvis was above an obstacle; with none, anywhere."""

    def __init__(self, world: Environment, courses: Sequence[Course], drive: Drive) -> None:
        spans = [torch.tensor(course.obstacles or [(course.start_x, course.goal_x)]) for course in courses]
        self._spans = torch.nn.utils.rnn.pad_sequence(spans, batch_first=True)
        self._scale = torch.tensor(drive.action_scale, dtype=torch.float32)
        self._robot, self._target = world.robot, world.robot.joint_position
        self._landed_at, self._touchdowns = world.robot.foot_position_w[..., :2], Touchdowns(len(courses))
        self._was_over = torch.zeros(len(courses), 2, dtype=torch.bool)  # at each foot's last touchdown
        self.totals = torch.zeros(len(courses), 9)

    def watch(self, world: Environment, joint_target: Tensor) -> None:
        """Call after each step. Actions are read back from the targets, which every kind of policy file gives."""
        robot, before, landed = world.robot, self._robot, self._touchdowns.landed(world)
        x, feet = robot.position_w[:, :1], robot.foot_position_w[..., :2]
        over = ((x > self._spans[..., 0]) & (x < self._spans[..., 1])).any(dim=1) & world.running
        strode = landed & self._was_over
        values = [
            torch.ones(len(x)),
            (robot.position_w - before.position_w)[:, :2].norm(dim=1),
            landed.sum(dim=1),
            strode.sum(dim=1),
            ((feet - self._landed_at).norm(dim=2) * strode).sum(dim=1),
            (robot.joint_torque * robot.joint_velocity).abs().sum(dim=1) * CONTROL_DT,
            (robot.velocity_w - before.velocity_w).norm(dim=1) / CONTROL_DT,
            ((joint_target - self._target) / self._scale).square().sum(dim=1),
            (robot.joint_torque.abs() / _PEAK_TORQUE).amax(dim=1),
        ]
        self.totals += torch.where(over[:, None], torch.stack(values, dim=1), 0.0)
        self._robot, self._target = robot, joint_target
        self._landed_at = torch.where(landed[..., None], feet, self._landed_at)
        self._was_over = torch.where(landed, over[:, None], self._was_over)


def gait_of(totals: Tensor) -> Gait | None:
    """From some robots' `GaitMeter.totals`; None if the obstacles are too short for strides, other than stumbles."""
    steps, distance, touchdowns, strides, stride_sum, work, *sums = totals.double().sum(dim=0).tolist()
    if strides <= _STUMBLES * touchdowns:
        return None
    return Gait(stride_sum / strides, touchdowns / distance, work / (_WEIGHT * distance), *(v / steps for v in sums))
