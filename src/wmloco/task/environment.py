"""The one environment, for training and for evaluation."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from wmloco.robot import g1
from wmloco.robot.camera import STEPS_PER_FRAME, View
from wmloco.robot.motors import CONTROL_DT, Drive
from wmloco.robot.signals import Control, Sensors
from wmloco.sim.cpu import CpuPhysics
from wmloco.sim.probe import probe_feet
from wmloco.sim.state import Physics
from wmloco.stateful import Stateful
from wmloco.task.body_sense import READING_SIZES, BodySense
from wmloco.task.commands import Commands
from wmloco.task.config import TaskConfig
from wmloco.task.contacts import SequentialContact, StoneContact
from wmloco.task.curriculum import CourseSource
from wmloco.task.dice import Dice
from wmloco.task.disturbances import draw_build, draw_pushes
from wmloco.task.endings import Ending, find_ending, is_failure
from wmloco.task.episodes import Episodes
from wmloco.task.eyes import Eyes
from wmloco.task.moment import Moment
from wmloco.task.privileged import Privileged, privileged_values
from wmloco.task.reward_sum import RewardSum

_NO_BOX = torch.tensor([1e6, 1e6 + 1, 0.0, 1.0, 1e9, 0.0, 0.0])  # pads a course; it lies past any robot's reach
_STANDING = torch.tensor(g1.STANDING, dtype=torch.float32)


class Transition(NamedTuple):
    """What one step did to each robot."""

    reward: Tensor  # (N,)
    ending: Tensor  # (N,): the `Ending` of an episode that ended in this step
    valid: Tensor  # (N,) bool: the robot was in an episode, so there is something to learn from
    terms: Tensor  # (terms, N): reward per second, by term


class Environment(Stateful):
    """N robots, each on a course of its own.

    Episodes start only on a camera frame, so that every robot's frames fall on the same steps. A robot whose episode
    has ended stays as it is for at least one step, in which its last state can be observed, and then until the next
    frame. With `restart` off, it stays for good. `randomness` scales the ranges of `config.random`.
    """

    def __init__(
        self,
        config: TaskConfig,
        drive: Drive,
        view: View,
        courses: CourseSource,
        robots: int,
        seed: int,
        restart: bool = True,
        randomness: float = 0.0,
    ) -> None:
        self.config, self.courses, self.restart = config, courses, restart
        self.dice = Dice(seed, randomness)
        self.reward_sum = RewardSum(config.rewards)
        self.physics: Physics = CpuPhysics(robots, config.robot, drive)
        self.eyes = Eyes(config, view, robots, self.dice)
        self.body_sense = BodySense(config, robots, self.dice)
        self.commands = Commands(config.commands, robots, self.dice)
        self.episodes = Episodes(robots, drive.driven)
        self.sequence, self.stones = SequentialContact(robots), StoneContact(robots)
        self.boxes = _NO_BOX.repeat(robots, 1, 1)
        self.steps = 0
        self._start(torch.arange(robots))
        self._measure()

    @property
    def running(self) -> Tensor:
        """Which robots are in an episode. (N,)"""
        return self.episodes.ending == Ending.NONE

    def sense(self) -> Sensors[Tensor]:
        """What the policy is given now. There is a depth image at every fifth step."""
        depth = self.eyes.image if self.steps % STEPS_PER_FRAME == 0 else None
        imu, gyroscope, position, velocity = self.readings.split(READING_SIZES, dim=1)
        return Sensors(self.episodes.age == 0, self.commands.velocity, imu, gyroscope, position, velocity, depth)

    def privileged(self) -> Privileged:
        """What the critic is told now."""
        episodes = self.episodes
        return privileged_values(
            self.robot, self.feet, episodes.contact, episodes.support_height, episodes.stalled, self.boxes
        )

    def step(self, control: Control[Tensor]) -> Transition:
        config, episodes, running = self.config, self.episodes, self.running
        if self.dice.randomness:
            self.physics.push(draw_pushes(config.random, self.dice, running))
        diverged = self.physics.step(control.joint_target - self.body_sense.joint_offset, self.boxes, running)
        if diverged.any():  # anything finite will do until the robot's next episode
            ids = diverged.nonzero()[:, 0]
            self.physics.place(ids, _STANDING.repeat(len(ids), 1), torch.zeros(len(ids), 3))
        now = self._advance(control)

        terms = self.reward_sum.weighted_terms(now)
        reward = CONTROL_DT * terms.sum(dim=0)
        diverged |= ~reward.isfinite()
        verdicts = episodes.verdicts(config.stall_limit, config.finish_hold, config.time_limit)
        ending = find_ending(now.robot, now.feet, *verdicts)
        ending = ending.masked_fill(diverged, int(Ending.DIVERGED)) * running
        reward = (reward.clamp(min=0) if config.floor_reward else reward) - config.failure_penalty * is_failure(ending)
        valid = running & ~diverged
        episodes.ending = episodes.ending + ending
        episodes.tracking_sum = episodes.tracking_sum + torch.where(valid, now.tracking, 0.0)

        self.steps += 1
        if self.restart and self.steps % STEPS_PER_FRAME == 0 and not running.all():
            self._start_again((~running).nonzero()[:, 0])
        self._measure()
        return Transition(torch.where(valid, reward, 0.0), ending, valid, torch.where(valid, terms, 0.0))

    def _advance(self, control: Control[Tensor]) -> Moment:
        """Read the robots after a physics step, and bring every running total up to date."""
        before, episodes, command = self.robot, self.episodes, self.commands.velocity
        self._read()
        robot, feet, speed = self.robot, self.feet, command[:, 0]
        episodes.advance(robot, feet, told_to_move=speed > 0)
        previous_action, episodes.action = episodes.action, control.action
        return Moment(
            robot=robot,
            before=before,
            feet=feet,
            boxes=self.boxes,
            control=control,
            previous_action=previous_action,
            command=command,
            heading_error=self.commands.heading_error,
            contact=episodes.contact,
            contact_time=episodes.contact_time,
            support_height=episodes.support_height,
            stalled=episodes.stalled,
            sequential_score=self.sequence.score(feet, episodes.contact, self.boxes, speed),
            stone_score=self.stones.score(feet, episodes.contact, robot.foot_position_w, self.boxes, speed),
        )

    def _start_again(self, ids: Tensor) -> None:
        """Report the ended episodes and start new ones. An episode cut short scores 0 for the steps that it missed."""
        episodes = self.episodes
        ending, age = episodes.ending[ids], episodes.age[ids]
        expected = (episodes.goal_x - episodes.start_x)[ids] / (CONTROL_DT * self.commands.speed[ids])
        steps = torch.where(is_failure(ending), expected.maximum(age), age)
        self.courses.record(ids, ending, episodes.tracking_sum[ids] / steps)
        self._start(ids)

    def _start(self, ids: Tensor) -> None:
        courses = self.courses.draw(ids)
        capacity = max(self.boxes.shape[1], *(len(course.boxes) for course in courses))
        if capacity > self.boxes.shape[1]:
            self.boxes = torch.cat([self.boxes, _NO_BOX.repeat(len(self.boxes), capacity - self.boxes.shape[1], 1)], 1)
        boxes = np.tile(_NO_BOX.numpy(), (len(ids), capacity, 1))
        for row, course in zip(boxes, courses, strict=True):
            row[: len(course.boxes)] = course.boxes
        self.boxes[ids] = torch.from_numpy(boxes)
        start_x, goal_x = torch.tensor([(course.start_x, course.goal_x) for course in courses], dtype=torch.float32).T
        self.episodes.reset(ids, start_x, goal_x)
        self.sequence.reset(ids)
        self.stones.reset(ids, capacity)
        if self.dice.randomness:
            self.physics.rebuild(ids, draw_build(self.config.random, self.dice, len(ids)))
        self._place(ids, start_x, heading=self.commands.reset(ids, goal_x))
        self._read()
        self.body_sense.reset(ids)
        self.eyes.reset(ids, self.robot)

    def _place(self, ids: Tensor, start_x: Tensor, heading: Tensor) -> None:
        count = len(ids)
        pose = _STANDING.repeat(count, 1)
        pose[:, 0], pose[:, 1] = start_x, self.dice.between(-0.15, 0.15, count)
        pose[:, 3], pose[:, 6] = (heading / 2).cos(), (heading / 2).sin()
        pose[:, 7 : 7 + g1.LEG_JOINTS] += self.dice.between(-0.05, 0.05, count, g1.LEG_JOINTS)
        forward = torch.stack([heading.cos(), heading.sin(), torch.zeros(count)], dim=1)
        self.physics.place(ids, pose, forward * self.dice.between(0, self.config.start_speed, count, 1))

    def _read(self) -> None:
        self.robot = self.physics.read()
        self.feet = probe_feet(self.robot, self.boxes)

    def _measure(self) -> None:
        self.commands.update(self.robot, self.episodes.age)
        self.readings = self.body_sense.read(self.robot)
        self.eyes.look(self.robot, self.boxes, self.steps)
