"""Collecting experience."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from wmloco.nets.discriminator import WINDOW, motion_frame
from wmloco.nets.policy import Carry, Decision, Glimpse, Policy
from wmloco.robot.camera import STEPS_PER_FRAME
from wmloco.stateful import Stateful
from wmloco.task.environment import Environment, Transition


class Motion(NamedTuple):
    """What the motion prior judges."""

    frames: Tensor  # (T + WINDOW - 1, N, ...): the last T are those after each step
    judged: Tensor  # (T, N) bool: the robot was told to move, and its window is all of one episode


class Rollout(NamedTuple):
    """T steps of N robots, which are K = T / 5 ticks. What the value needs has one more step, or tick, at the end."""

    frame: Tensor  # (T + 1, N, ...)
    past: Tensor
    cue: Tensor
    privileged: Tensor
    context: Tensor  # (K + 1, N, ...)
    mean: Tensor  # (T, N, actions)
    action: Tensor
    std: Tensor  # (actions,)
    transition: Transition  # (T, N)
    glimpse: Glimpse  # (K, N, ...)
    memory: Tensor  # (K, N, h): after each tick
    start: Carry  # before the first step
    tick_reward: Tensor  # (K, N): earned over the five steps before each tick
    motion: Motion | None


def _stack[Record: (Glimpse, Transition)](records: list[Record]) -> Record:
    return type(records[0])(*map(torch.stack, zip(*records, strict=True)))


def _to(record: Any, device: torch.device) -> Any:
    """The policy may be on a GPU while the robots are on the CPU."""
    if record[0].device == device:
        return record
    return type(record)(*(values if values is None else values.to(device) for values in record))


class Collector(Stateful):
    """Runs a policy in an environment, and keeps its recurrent state from one rollout to the next."""

    def __init__(self, environment: Environment, carry: Carry, generator: torch.Generator, watch: bool = False) -> None:
        """`watch` records the motion too."""
        self.environment, self.carry, self.generator = environment, carry, generator
        self.last_tick_reward = torch.zeros_like(carry.age)
        self.last_frames = self._motion_frame().to(carry.age.device).repeat(WINDOW - 1, 1, 1) if watch else None

    @torch.inference_mode()
    def collect(self, policy: Policy, horizon: int) -> Rollout:
        environment, start, device = self.environment, self.carry, self.carry.age.device
        decisions: list[Decision] = []
        transitions, privileged, ticks, frames, judged = [], [], [], [], []
        for step in range(horizon + 1):
            noise = torch.randn(self.carry.actions[:, 0].shape, generator=self.generator, device=device)
            control, carry, decision = policy.step(self.carry, _to(environment.sense(), device), noise)
            decisions.append(decision)
            privileged.append(_to(environment.privileged(), device).flatten(carry.mirrored))
            if decision.glimpse:
                ticks.append((decision.glimpse, carry))
            if step < horizon:  # the last pass only looks, for the value of the final state
                self.carry = carry
                transitions.append(environment.step(_to(control, environment.device)))
                if self.last_frames is not None:
                    frames.append(self._motion_frame())
                    judged.append((environment.episodes.age >= WINDOW) & environment.commands.velocity.any(dim=1))

        environment.catch_up()
        transition = _to(_stack(transitions), device)
        earned = transition.reward.unflatten(0, (-1, STEPS_PER_FRAME)).sum(dim=1)
        tick_reward, self.last_tick_reward = torch.cat([self.last_tick_reward[None], earned[:-1]]), earned[-1]
        glimpse = _stack([glimpse for glimpse, _ in ticks[:-1]])
        motion = None
        if self.last_frames is not None:
            seen = torch.cat([self.last_frames, torch.stack(frames).to(device)])
            motion = Motion(seen, torch.stack(judged).to(device) & transition.valid)
            self.last_frames = seen[1 - WINDOW :].clone()
        return Rollout(
            frame=torch.stack([decision.frame for decision in decisions]),
            past=torch.stack([decision.past for decision in decisions]),
            cue=torch.stack([decision.cue for decision in decisions]),
            privileged=torch.stack(privileged),
            context=torch.stack([carry.context for _, carry in ticks]),
            mean=torch.stack([decision.mean for decision in decisions[:-1]]),
            action=torch.stack([decision.action for decision in decisions[:-1]]),
            std=policy.log_std.exp(),
            transition=transition,
            glimpse=glimpse,
            memory=torch.stack([carry.memory for _, carry in ticks[:-1]]),
            start=start,
            tick_reward=tick_reward * ~glimpse.first,
            motion=motion,
        )

    def _motion_frame(self) -> Tensor:
        robot, joints = self.environment.robot, self.environment.episodes.action.shape[1]
        pelvis = robot.orientation, robot.velocity_w, robot.angular_velocity_b
        return motion_frame(*pelvis, robot.joint_position, robot.joint_velocity, joints)
