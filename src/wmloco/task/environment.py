"""The one environment, for training and for evaluation."""

from typing import NamedTuple

import torch
from torch import Tensor

from wmloco.robot import g1
from wmloco.robot.camera import STEPS_PER_FRAME, View
from wmloco.robot.motors import CONTROL_DT, Drive
from wmloco.robot.signals import Control, Sensors
from wmloco.sim.engines import Engine
from wmloco.sim.probe import probe_feet
from wmloco.sim.state import STANDING
from wmloco.stateful import Stateful
from wmloco.task.ahead import look_ahead
from wmloco.task.body_sense import READING_SIZES, BodySense
from wmloco.task.commands import Commands
from wmloco.task.config import TaskConfig
from wmloco.task.contacts import SequentialContact, StoneContact
from wmloco.task.dice import Dice
from wmloco.task.disturbances import LUCK_SIZE, draw_build, draw_pushes, luck_of
from wmloco.task.endings import Ending, find_ending, is_failure
from wmloco.task.episodes import Episodes
from wmloco.task.eyes import Eyes
from wmloco.task.moment import Moment
from wmloco.task.privileged import Privileged, privileged_values
from wmloco.task.reward_sum import RewardSum
from wmloco.task.supply import CourseSource, Supply, padded
from wmloco.tensors import select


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
    frame. With `restart` off, it stays for good. `randomness` scales the ranges of `config.random`,
    and `exposure` (N,) scales them again for each robot.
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
        engine: Engine = Engine(),  # noqa: B008
        exposure: Tensor | None = None,
    ) -> None:
        self.config, self.restart, self.device = config, restart, engine.device
        self.physics, self.supply = engine.build(robots, config.robot, drive), Supply(courses, robots, self.device)
        self.dice, self.steps = Dice(seed, randomness, self.device, exposure), 0
        with self.device:
            self.reward_sum = RewardSum(config.rewards)
            self.eyes, self.body_sense = Eyes(config, view, robots, self.dice), BodySense(config, robots, self.dice)
            self.commands, self.episodes = Commands(config.commands, robots, self.dice), Episodes(robots, drive.driven)
            self.sequence, self.stones = SequentialContact(robots), StoneContact(robots)
            self.boxes, self.luck = self.supply.boxes.clone(), torch.zeros(robots, LUCK_SIZE)
        self._start(torch.ones(robots, dtype=torch.bool, device=self.device))
        self._measure()
        self.catch_up()

    def catch_up(self) -> None:
        """What makes the host wait for a GPU, and so is left out of `step` there: call it between rollouts."""
        self.physics.check()
        if self.restart and self.device.type != "cpu":
            self.supply.restock()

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
        return privileged_values(self.robot, self.feet, self.episodes, self.boxes, self.ahead, self.luck)

    def step(self, control: Control[Tensor]) -> Transition:
        config, episodes, running = self.config, self.episodes, self.running
        if self.dice.randomness:
            self.physics.push(draw_pushes(config.random, self.dice, running))
        diverged = self.physics.step(control.joint_target - self.body_sense.joint_offset, self.boxes, running)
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
        if self.restart and self.steps % STEPS_PER_FRAME == 0 and (self.device.type != "cpu" or not running.all()):
            self._start_again(~running)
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
            ahead=self.ahead,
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

    def _start_again(self, mask: Tensor) -> None:
        """Report the ended episodes and start new ones. An episode cut short scores 0 for the steps that it missed."""
        episodes = self.episodes
        expected = (episodes.goal_x - episodes.start_x) / (CONTROL_DT * self.commands.speed)
        steps = torch.where(is_failure(episodes.ending), expected.maximum(episodes.age), episodes.age)
        self.supply.report(mask, episodes.ending, episodes.tracking_sum / steps)
        if self.device.type == "cpu":
            self.supply.restock()
        self._start(mask)

    def _start(self, mask: Tensor) -> None:
        boxes, start_x, goal_x, widest_walked = self.supply.take(mask)
        self.boxes = select(mask, boxes, padded(self.boxes, boxes.shape[1]))
        self.episodes.reset(mask, start_x, goal_x)
        self.sequence.reset(mask)
        self.stones.reset(mask, boxes.shape[1])
        if self.dice.randomness:
            build = draw_build(self.config.random, self.dice, len(mask))
            self.physics.rebuild(mask, build)
            self.luck = select(mask, luck_of(build), self.luck)
        self._place(mask, start_x, heading=self.commands.reset(mask, goal_x, widest_walked))
        self._read()
        self.body_sense.reset(mask)
        self.eyes.reset(mask, self.robot)

    def _place(self, mask: Tensor, start_x: Tensor, heading: Tensor) -> None:
        count = len(mask)
        pose = STANDING.beside(mask).repeat(count, 1)
        pose[:, 0], pose[:, 1] = start_x, self.dice.between(-0.15, 0.15, count)
        pose[:, 3], pose[:, 6] = (heading / 2).cos(), (heading / 2).sin()
        pose[:, 7 : 7 + g1.LEG_JOINTS] += self.dice.between(-0.05, 0.05, count, g1.LEG_JOINTS)
        forward = torch.stack([heading.cos(), heading.sin(), torch.zeros_like(heading)], dim=1)
        self.physics.place(mask, pose, forward * self.dice.between(0, self.config.start_speed, count, 1))

    def _read(self) -> None:
        self.robot = self.physics.read()
        self.feet, self.ahead = probe_feet(self.robot, self.boxes), look_ahead(self.boxes, self.robot.position_w[:, 0])

    def _measure(self) -> None:
        self.commands.update(self.robot, self.episodes.age, self.ahead)
        self.readings = self.body_sense.read(self.robot)
        self.eyes.look(self.robot, self.boxes, self.steps)
