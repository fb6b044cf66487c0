"""How well a policy's world model reconstructs and predicts, on held-out courses."""

import dataclasses
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor

from wmloco.errors import WmlocoError
from wmloco.evaluation.actors import TorchActor
from wmloco.evaluation.scores import PAPER_TERRAINS
from wmloco.evaluation.trials import PROTOCOL, Trial, trial_courses, trial_seed
from wmloco.learn.checkpoint import Checkpoint, read_checkpoint
from wmloco.nets.layers import symlog
from wmloco.nets.policy import Policy
from wmloco.nets.world_model import WorldModel
from wmloco.robot import camera
from wmloco.robot.camera import STEPS_PER_FRAME
from wmloco.task.reward_sum import TERMS

VERSION = 1
HORIZON = 15  # ticks of open-loop prediction
_TICKS = 80  # recorded, at most
_SHOWN_TICKS = 20  # of the posterior's error


class Recording(NamedTuple):
    """K ticks of N robots, as the world model saw them. Every field is (K, N, ...)."""

    running: Tensor
    mirrored: Tensor
    flipped: Tensor
    actions: Tensor
    depth: Tensor  # normalised to 0-1, and not reflected
    proprioception: Tensor  # in symlog
    memory: Tensor
    latent: Tensor
    reward: Tensor  # earned since the tick before


def diagnose(policy: str | Path | None = None, *, episodes: int = 16, seed: int = 0) -> dict[str, Any]:
    """Errors of the posterior and of open-loop prediction, on `episodes` Medium courses of each terrain in the paper.

    Every error is a mean square. Depth is normalised to 0-1 over the camera's range.
    """
    if policy is not None and Path(policy).suffix.lower() == ".onnx":
        raise WmlocoError(f"{policy}: an ONNX file has no decoder; give a run's folder or a checkpoint")
    if not 1 <= episodes <= 500:
        raise WmlocoError(f"episodes must be between 1 and 500, not {episodes}")
    checkpoint = read_checkpoint(policy)
    if (found := diagnostics_of(checkpoint, episodes, seed)) is None:
        raise WmlocoError(f"{policy}: this is the baseline, which has no world model")
    return {"version": VERSION, "policy": checkpoint.about, "episodes": episodes, "seed": seed, **found}


@torch.inference_mode()
def diagnostics_of(checkpoint: Checkpoint, episodes: int, seed: int) -> dict[str, Any] | None:
    policy = checkpoint.policy
    if policy.world_model is None:
        return None
    recording = record(checkpoint, episodes, seed)
    model = policy.world_model
    return {"posterior": _posterior(policy, model, recording), "open_loop": _open_loop(policy, model, recording)}


def record(checkpoint: Checkpoint, episodes: int, seed: int) -> Recording:
    """Rewards are those that the policy was last trained with, less any term that only its own script knows."""
    weights = checkpoint.config.task_at(max(checkpoint.origin.steps - 1, 0)).rewards
    rewards = {name: weight for name, weight in weights.items() if name in TERMS}
    task = dataclasses.replace(PROTOCOL, rewards=rewards, floor_reward=checkpoint.config.task.floor_reward)
    courses = [course for name in PAPER_TERRAINS for course in trial_courses(name, "medium", episodes, seed)]
    ticks: list[Recording] = []
    actor, earned = TorchActor(checkpoint), torch.zeros(len(courses))
    trial = Trial(actor, courses, trial_seed(seed, "diagnostics"), task=task)
    world = trial.environment
    while len(ticks) < _TICKS and world.running.any():
        running, depth = world.running, _normalised(world.eyes.image)
        trial.step()
        decision, carry = actor.decision, actor.carry
        if glimpse := decision.glimpse:
            seen = running, carry.mirrored, glimpse.flipped, glimpse.actions, depth, symlog(decision.frame)
            ticks.append(Recording(*seen, carry.memory, carry.latent, earned))
        earned = earned * (world.steps % STEPS_PER_FRAME != 1) + trial.transition.reward
    return Recording(*map(torch.stack, zip(*ticks, strict=True)))


def _posterior(policy: Policy, model: WorldModel, seen: Recording) -> dict[str, Any]:
    """All but the curves leave out the first tick, at which the memory is still empty."""
    decoded = model.decode(seen.memory, seen.latent)
    depth = (_depth(policy, seen.memory, seen.latent, seen.mirrored) - seen.depth).square()
    body = (decoded.proprioception[..., : policy.observer.frame_size] - seen.proprioception).square()
    warm = seen.running & (torch.arange(len(depth)) > 0)[:, None]
    by_terrain = zip(PAPER_TERRAINS, *(v.chunk(len(PAPER_TERRAINS), dim=1) for v in (depth, warm)), strict=True)
    channels = zip(policy.observer.channels, body.split(list(policy.observer.channels.values()), dim=-1), strict=True)
    shown = range(min(_SHOWN_TICKS, len(depth)))
    return {
        "depth": _mean(depth, warm),
        "proprioception": _mean(body, warm),
        "depth_by_terrain": {name: _mean(errors, mask) for name, errors, mask in by_terrain},
        "proprioception_by_channel": {name: _mean(errors, warm) for name, errors in channels},
        "depth_by_tick": [_mean(depth[tick], seen.running[tick]) for tick in shown],
        "proprioception_by_tick": [_mean(body[tick], seen.running[tick]) for tick in shown],
        "depth_residual_map": [[float(f"{v:.3g}") for v in row] for row in depth[warm].mean(0).nan_to_num().tolist()],
    }


def _open_loop(policy: Policy, model: WorldModel, seen: Recording) -> dict[str, Any]:
    """From every tick but the first, roll the prior on with the recorded actions, and with those of another episode
    and time. Each list has a value for each tick ahead, over the episodes that were still running by then."""
    ticks, robots = seen.running.shape
    found: dict[str, list[Any]] = {name: [] for name in ("depth", "other_actions", "first_frame", "reward_correlation")}
    other = seen.actions.roll((ticks // 2 + 2, 1), dims=(0, 1))
    states = [(seen.memory[1:], seen.latent[1:])] * 2
    for ahead in range(1, min(HORIZON, ticks - 2) + 1):
        later = Recording(*(values[1 + ahead :] for values in seen))
        count, flipped = len(later.running), later.flipped.flatten()
        for index, actions in enumerate((later.actions, other[1 + ahead :])):
            memory, latent = (values[:count].flatten(0, 1) for values in states[index])
            memory = model.remember(memory, latent, actions.flatten(0, 1), torch.zeros_like(flipped), flipped)
            memory = memory.unflatten(0, (count, robots))
            states[index] = memory, model.prior(memory).mean
        guesses = *(_depth(policy, *state, later.mirrored) for state in states), seen.depth[1 : 1 + count]
        for name, guess in zip(found, guesses, strict=False):
            found[name].append(_mean((guess - later.depth).square(), later.running))
        pairs = torch.stack([model.decode(*states[0]).reward, later.reward])[:, later.running]
        found["reward_correlation"].append(_number(pairs.corrcoef()[0, 1]) if pairs.shape[1] > 2 else None)
    return found


def _normalised(depth: Tensor) -> Tensor:
    return ((depth - camera.NEAR) / (camera.FAR - camera.NEAR)).clamp(0, 1)


def _depth(policy: Policy, memory: Tensor, latent: Tensor, mirrored: Tensor) -> Tensor:
    depth = policy.decode_depth(*(values.flatten(0, 1) for values in (memory, latent, mirrored)))
    return _normalised(depth).unflatten(0, mirrored.shape)


def _mean(errors: Tensor, mask: Tensor) -> float | None:
    return _number(errors[mask].mean())


def _number(value: Tensor) -> float | None:
    return float(f"{value:.4g}") if value.isfinite() else None


def summary(found: dict[str, Any]) -> dict[str, float | None]:
    """The headline figures, by title. One is None if no episode lasted long enough for it."""
    posterior = found["posterior"]
    second = {name: values[9] if len(values) > 9 else None for name, values in found["open_loop"].items()}
    return {
        "Posterior depth MSE": posterior["depth"],
        **{f"  on {name}": value for name, value in posterior["depth_by_terrain"].items()},
        "Posterior proprioception MSE": posterior["proprioception"],
        **{f"  {name}": value for name, value in posterior["proprioception_by_channel"].items()},
        "Open-loop depth MSE at 1 s": second["depth"],
        "  with other actions": second["other_actions"],
        "  repeating the first frame": second["first_frame"],
        "Predicted reward's correlation at 1 s": second["reward_correlation"],
    }
