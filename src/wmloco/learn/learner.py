"""The joint update: PPO and the world model, on the same fresh data, in the same gradient steps."""

import copy
import functools
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import torch
from torch import Tensor

from wmloco.learn.config import LearnConfig
from wmloco.learn.descent import Descent
from wmloco.learn.losses import advantages, clipped_surrogate, log_probability, remembered, world_model_loss
from wmloco.learn.rollout import Rollout
from wmloco.learn.stages import Point
from wmloco.learn.team import Team
from wmloco.nets.config import PolicyConfig
from wmloco.nets.growth import reshaped
from wmloco.nets.layers import mlp
from wmloco.nets.observation import CUE_SIZE
from wmloco.nets.policy import Policy
from wmloco.nets.world_model import Gaussian
from wmloco.robot.camera import STEPS_PER_FRAME
from wmloco.stateful import Stateful
from wmloco.task.endings import Ending, is_failure

VALUE_SCALE = 5.0  # the critic's output is in units of this much return
_RATE_LIMITS = (1e-5, 2e-3)
_WARM_UP = 30  # updates: at full rate, the first steps of an optimiser with no state wreck a trained policy


class Batch(NamedTuple):
    """B ticks, each of one robot, with their five steps."""

    image: Tensor  # (B, pixels)
    memory: Tensor  # (B, h), as it was when the robot acted
    frame: Tensor  # (B, 5, ...), as are the rest
    past: Tensor
    cue: Tensor
    privileged: Tensor
    mean: Tensor
    action: Tensor
    log_probability: Tensor
    advantage: Tensor
    target: Tensor
    weight: Tensor  # of the value's error
    valid: Tensor


class Learner(Stateful):
    """Owns the policy, the critic and their optimiser: all that the ranks of a team share.

    `average` is the policy that a run delivers: a running mean of the weights, without the jitter of single updates.
    """

    def __init__(self, policy: Policy, privileged_size: int, config: LearnConfig, team: Team) -> None:
        self.policy, self.config = policy, config
        layers = policy.config.critic_layers
        self.critic = mlp(policy.observer.frame_size + CUE_SIZE + privileged_size, [*layers, 1]) if layers else None
        if self.critic:
            self.critic.to(policy.log_std.device)
        self.rate, self.updates = config.learning_rate, 0
        self.warming = 0  # updates until the rates are back in full
        self.average = copy.deepcopy(policy).requires_grad_(False)
        self.descent = self._new_descent(team)

    def grow(self, shape: PolicyConfig, seed: int) -> None:
        self.policy, self.average = (reshaped(policy, shape, seed) for policy in (self.policy, self.average))
        self.average.requires_grad_(False)
        self.descent, self.warming = self._new_descent(self.descent.team), _WARM_UP

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        if self.updates and not state["descent"]["state"]:
            self.warming = _WARM_UP

    def update(
        self, rollout: Rollout, point: Point, generator: torch.Generator, groups: Tensor | None = None
    ) -> dict[str, float]:
        """Learn from one rollout, whose `groups` are as for `prepare`. Returns the means of the losses."""
        config, entropy, target_kl = self.config, point.entropy, point.target_kl
        self._set_rates(point.settling)
        samples, robots = self.prepare(rollout, groups), rollout.mean.shape[1]
        totals: dict[str, Any] = defaultdict(float)
        shuffled = functools.partial(torch.randperm, generator=generator, device=generator.device)
        for _ in range(config.epochs):
            count = max(round(config.world_model_share * robots / config.minibatches), 1)
            for batch in self._minibatches(rollout, samples, shuffled):
                losses, mean = self._ppo_losses(batch)
                loss = losses["surrogate"] + losses["value"] - entropy * self.policy.log_std.sum()
                if self.policy.world_model and config.world_model_weight:
                    parts = world_model_loss(self.policy, rollout, shuffled(robots)[:count], generator)
                    loss = loss + config.world_model_weight * sum(parts)
                    losses |= {f"world_model_{name}": part for name, part in parts._asdict().items()}
                totals["skipped_steps"] += not self.descent.step(loss)
                for name, part in losses.items():
                    totals[name] += part.detach() / (config.epochs * config.minibatches)
        with torch.no_grad():
            std = self.policy.log_std.exp()
            kl = self._team_mean(Gaussian(batch.mean, rollout.std).kl(Gaussian(mean, std)), batch.valid).item()
        factor = min(max((target_kl / max(kl, 1e-9)) ** 0.2, 0.6), 1.0 if self.warming else 1.15)
        self.warming = max(self.warming - 1, 0)
        self.rate = min(max(self.rate * factor, _RATE_LIMITS[0]), _RATE_LIMITS[1])
        self._update_average()
        means = {name: float(total) for name, total in totals.items()}
        return {**means, "kl": kl, "learning_rate": self.rate, "action_std": std.mean().item()}

    @torch.no_grad()
    def prepare(self, rollout: Rollout, groups: Tensor | None = None) -> Batch:
        """The whole rollout as ticks, with advantages and value targets.

        Advantages are normalised within each of the `groups` (N, G), one-hot; by default, over all robots. The
        critic's errors are scaled likewise, or it would spend itself on the group that is paid most.
        """
        reward, ending, valid, _ = rollout.transition
        if self.critic:
            value = self._privileged_value(rollout.frame, rollout.cue, rollout.privileged)
        else:
            context = rollout.context.repeat_interleave(STEPS_PER_FRAME, dim=0)[: len(rollout.frame)]
            value = self.policy.outputs(rollout.frame, rollout.past, rollout.cue, context)[0][..., -1]
        value = VALUE_SCALE * value
        # A trace stops at an ending, and just before a step whose simulation diverged.
        ended = (ending != Ending.NONE) | torch.cat([~valid[1:], valid.new_zeros(1, valid.shape[1])])
        advantage = advantages(reward, value, is_failure(ending), ended, self.config.discount, self.config.trace_decay)
        centred = advantage - self._team_mean(advantage, valid, groups)
        variance = self._team_mean(centred.square(), valid, groups)
        weight = (1 / (variance + 1e-8)).expand_as(centred)
        steps = [
            *(values[:-1] for values in (rollout.frame, rollout.past, rollout.cue, rollout.privileged)),
            rollout.mean,
            rollout.action,
            log_probability(rollout.action, rollout.mean, rollout.std.log()),
            centred / (variance.sqrt() + 1e-8),
            (advantage + value[:-1]) / VALUE_SCALE,
            torch.ones_like(weight) if groups is None else weight / self._team_mean(weight, valid),
            valid,
        ]
        by_tick = (values.unflatten(0, (-1, STEPS_PER_FRAME)).transpose(1, 2).flatten(0, 1) for values in steps)
        return Batch(*(values.flatten(0, 1).clone() for values in (rollout.glimpse.image, rollout.memory)), *by_tick)

    def evaluate(self, batch: Batch) -> tuple[Tensor, Tensor, Tensor]:
        """The mean action, the probability ratio and the scaled value, with today's weights."""
        policy = self.policy
        context = policy.context(policy.encode_depth(batch.image), batch.memory)
        outputs, _ = policy.outputs(batch.frame, batch.past, batch.cue, context[:, None])
        mean = outputs[..., : policy.observer.action_size]
        value = self._privileged_value(batch.frame, batch.cue, batch.privileged) if self.critic else outputs[..., -1]
        return mean, (log_probability(batch.action, mean, policy.log_std) - batch.log_probability).exp(), value

    def _new_descent(self, team: Team) -> Descent:
        policy = self.policy
        groups = {
            "encoders": [*policy.depth_encoder.parameters(), *policy.proprioception_encoder.parameters()],
            "world_model": list(policy.world_model.parameters()) if policy.world_model else [],
            "critic": list(self.critic.parameters()) if self.critic else [],
        }
        taken = {parameter for group in groups.values() for parameter in group}
        groups["policy"] = [parameter for parameter in policy.parameters() if parameter not in taken]
        return Descent(groups, self.config.optimiser, self.config.max_gradient_norm, team)

    def _minibatches(self, rollout: Rollout, samples: Batch, shuffled: Callable[[int], Tensor]) -> Iterator[Batch]:
        """Ticks at random. But a memory with no loss of its own is trained by PPO, through whole sequences."""
        (ticks, robots), count = rollout.memory.shape[:2], self.config.minibatches
        if self.config.world_model_weight or not self.policy.world_model:
            for chosen in shuffled(ticks * robots).tensor_split(count):
                yield Batch(*(values.index_select(0, chosen) for values in samples))
            return
        for ids in shuffled(robots).tensor_split(min(count, robots)):
            batch = Batch(*(values.unflatten(0, (ticks, robots))[:, ids].flatten(0, 1) for values in samples))
            yield batch._replace(memory=remembered(self.policy, rollout, ids, None)[0].flatten(0, 1))

    def _privileged_value(self, frame: Tensor, cue: Tensor, privileged: Tensor) -> Tensor:
        assert self.critic is not None
        return self.critic(torch.cat([frame, cue, privileged], dim=-1))[..., 0]

    def _ppo_losses(self, batch: Batch) -> tuple[dict[str, Tensor], Tensor]:
        mean, ratio, value = self.evaluate(batch)
        surrogate = _mean(clipped_surrogate(ratio, batch.advantage, self.config.clip), batch.valid)
        return {
            "surrogate": surrogate,
            "value": _mean(batch.weight * (value - batch.target).square(), batch.valid),
        }, mean

    @torch.no_grad()
    def _update_average(self) -> None:
        """Early on, the average spans a tenth of the run so far."""
        self.updates += 1
        share = 1 / max(min(self.config.averaged_updates, self.updates / 10), 1)
        for average, latest in zip(self.average.parameters(), self.policy.parameters(), strict=True):
            average.lerp_(latest, share)

    def _set_rates(self, settling: float) -> None:
        """The rates that do not adapt fall with the target KL, so that the policy's inputs settle as it does."""
        config = self.config
        rates = {
            "policy": self.rate,
            "encoders": self.rate * config.encoder_rate_share,
            "critic": config.critic_rate * settling,
            "world_model": config.world_model_rate * settling if config.world_model_weight else self.rate,
        }
        warmth = (1 - self.warming / (_WARM_UP + 1)) ** 2
        self.descent.set_rates({name: warmth * rate for name, rate in rates.items()})

    def _team_mean(self, values: Tensor, valid: Tensor, groups: Tensor | None = None) -> Tensor:
        """Of `values` (T, N): the mean over all ranks, or with `groups`, that of each robot's group. (N,)"""
        sums = torch.stack([values * valid, valid.float()]).sum(dim=1)
        sums = sums.sum(dim=1) if groups is None else sums @ groups
        total, count = self.descent.team.total(sums.flatten()).view_as(sums)
        mean = total / count.clamp(min=1)
        return mean if groups is None else groups @ mean


def _mean(values: Tensor, valid: Tensor) -> Tensor:
    return (values * valid).sum() / valid.sum().clamp(min=1)
