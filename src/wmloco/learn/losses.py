"""Advantages, and the two losses of the joint update."""

from typing import NamedTuple

import torch
from torch import Tensor

from wmloco.learn.rollout import Rollout
from wmloco.nets.layers import symlog
from wmloco.nets.policy import Policy
from wmloco.nets.world_model import Gaussian
from wmloco.robot.camera import STEPS_PER_FRAME

PRIOR_KL_WEIGHT, POSTERIOR_KL_WEIGHT, FREE_NATS = 0.5, 0.1, 1.0


def advantages(
    reward: Tensor, value: Tensor, failed: Tensor, ended: Tensor, discount: float, trace_decay: float
) -> Tensor:
    """Generalised advantage estimates, (T, N).

    `value` (T + 1, N) after an ending is that of the episode's own last state. It counts unless the episode `failed`.
    """
    errors = reward + discount * value[1:] * ~failed - value[:-1]
    for step in reversed(range(len(errors) - 1)):
        errors[step] += discount * trace_decay * errors[step + 1] * ~ended[step]
    return errors


def log_probability(action: Tensor, mean: Tensor, log_std: Tensor) -> Tensor:
    """Of a diagonal Gaussian, up to a constant."""
    return -0.5 * ((action - mean) * (-log_std).exp()).square().sum(dim=-1) - log_std.sum()


def clipped_surrogate(ratio: Tensor, advantage: Tensor, clip: float) -> Tensor:
    """PPO's loss for each sample."""
    return -torch.minimum(ratio * advantage, ratio.clamp(1 - clip, 1 + clip) * advantage)


class WorldModelLoss(NamedTuple):
    """Means over ticks. Squared errors are summed over their channels."""

    proprioception: Tensor
    depth: Tensor
    reward: Tensor
    kl: Tensor  # weighted and floored
    metres: Tensor  # of the depth decoder; 0 without one


def remembered(
    policy: Policy, rollout: Rollout, ids: Tensor, generator: torch.Generator | None
) -> tuple[Tensor, Tensor, Gaussian]:
    """Filter the robots `ids` through the rollout again, with gradients into the shared encoders.

    Returns each tick's memory, latent and posterior. Without a `generator`, the latent is the posterior's mean.
    """
    model = policy.world_model
    assert model is not None
    image, actions, first, flipped = (values[:, ids] for values in rollout.glimpse)
    embedding = policy.embed(policy.encode_depth(image), *_at_ticks(rollout, ids))
    memory, latent, states = rollout.start.memory[ids], rollout.start.latent[ids], []
    for tick, embedded in enumerate(embedding.unbind()):
        memory = model.remember(memory, latent, actions[tick], first[tick], flipped[tick])
        mean, std = model.posterior(memory, embedded)
        latent = mean + std * torch.randn(mean.shape, generator=generator, device=mean.device) if generator else mean
        states.append((memory, latent, mean, std))
    memory, latent, mean, std = map(torch.stack, zip(*states, strict=True))
    return memory, latent, Gaussian(mean, std)


def _at_ticks(rollout: Rollout, ids: Tensor) -> tuple[Tensor, Tensor]:
    return rollout.frame[:-1:STEPS_PER_FRAME, ids], rollout.cue[:-1:STEPS_PER_FRAME, ids]


def world_model_loss(policy: Policy, rollout: Rollout, ids: Tensor, generator: torch.Generator) -> WorldModelLoss:
    model = policy.world_model
    assert model is not None
    memory, latent, posterior = remembered(policy, rollout, ids, generator)
    prior, predicted = model.prior(memory), model.decode(memory, latent)
    moves_prior = posterior.detach().kl(prior).clamp(min=FREE_NATS).mean()
    moves_posterior = posterior.kl(prior.detach()).clamp(min=FREE_NATS).mean()
    return WorldModelLoss(
        proprioception=(predicted.proprioception - symlog(torch.cat(_at_ticks(rollout, ids), -1)))
        .square()
        .sum(-1)
        .mean(),
        depth=(predicted.image - rollout.glimpse.image[:, ids]).square().sum(-1).mean(),
        reward=(predicted.reward - rollout.tick_reward[:, ids]).square().mean(),
        kl=PRIOR_KL_WEIGHT * moves_prior + POSTERIOR_KL_WEIGHT * moves_posterior,
        metres=_error_in_metres(policy, memory, posterior.mean, rollout.glimpse.image[:, ids]),
    )


def _error_in_metres(policy: Policy, memory: Tensor, latent: Tensor, image: Tensor) -> Tensor:
    if not policy.config.world_model.depth_decoder:
        return image.new_zeros(())
    memory, latent, image = (values.detach().flatten(0, 1) for values in (memory, latent, image))
    as_seen = torch.zeros_like(image[:, 0], dtype=torch.bool)
    error = policy.decode_depth(memory, latent, as_seen) - policy.observer.depth(image, as_seen)
    return error.square().sum(dim=(1, 2)).mean()
