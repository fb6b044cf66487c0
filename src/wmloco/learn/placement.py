"""Where a run's work goes: which device, which physics, and how many processes."""

import os
import sys
from typing import NamedTuple

import torch

from wmloco import machine
from wmloco.errors import WmlocoError, unknown
from wmloco.learn.config import Config
from wmloco.learn.team import under_torchrun
from wmloco.robot.camera import STEPS_PER_FRAME
from wmloco.sim.engines import Engine

_CPU = torch.device("cpu")
_LEAST_ROBOTS = 128  # for each forked rank; with fewer, its time would go to Python and not to robots
_RANK_BYTES = 300e6


class Placement(NamedTuple):
    device: torch.device = _CPU  # the learner's
    engine: Engine = Engine()
    forks: int = 1  # ranks to fork on this machine, the leader included
    torch_threads: int = 1


def place(config: Config, device: str = "cpu", physics: str | None = None) -> Placement:
    """One process for each core where that is possible, since small operations gain little from threads."""
    physics = physics or ("warp" if device == "cuda" else "mujoco")
    for what, name, choices in (("device", device, ("cpu", "cuda")), ("physics", physics, ("mujoco", "warp"))):
        if name not in choices:
            raise unknown(what, name, choices)
    learner, ranks, neighbours = _CPU if device == "cpu" else _gpu(), 1, 1
    if under_torchrun():
        ranks, neighbours = int(os.environ["WORLD_SIZE"]), int(os.environ.get("LOCAL_WORLD_SIZE", 1))
    cores, forks = machine.cores(), 1
    if ranks == 1 and (device, physics, sys.platform) == ("cpu", "mujoco", "linux"):
        ranks = neighbours = forks = max(min(cores, config.robots // _LEAST_ROBOTS), 1)
    if config.robots // ranks * config.learn.horizon // STEPS_PER_FRAME < config.learn.minibatches:
        raise WmlocoError(f"{config.robots} robots are too few for {ranks} ranks")
    _check_memory(config, learner, config.most_robots // ranks * (neighbours if learner == _CPU else 1), neighbours)
    engine = Engine("warp", learner) if physics == "warp" else Engine(threads=max(cores // forks, 1))
    return Placement(learner, engine, forks, cores if forks == 1 else 1)  # OpenMP's threads do not survive a fork


def bytes_per_robot(config: Config) -> float:
    """An estimate of the peak: the rollout, its copies, and the activations of one minibatch.

    For the cpu preset it is about a third more than `bench` measures.
    """
    policy, learn = config.policy_at(config.steps), config.learn
    world, frame = policy.world_model, 6 + 2 * policy.drive.sensed + policy.drive.driven
    stored = policy.history * frame + 200 + (policy.view.pixels + world.memory + policy.shared_layer) / STEPS_PER_FRAME
    encoders = (*policy.proprioception_encoder, *policy.history_encoder, *policy.critic_layers, policy.shared_layer)
    acting = 3 * (sum(encoders) + policy.experts * sum(policy.expert_layers))
    modelling = (12 * (world.memory + world.hidden + world.latent) + 4 * policy.view.pixels) * learn.world_model_share
    return 4 * learn.horizon * (4 * stored + (acting + modelling / STEPS_PER_FRAME) / learn.minibatches) + 30e3


def _check_memory(config: Config, device: torch.device, robots: int, processes: int) -> None:
    free, fixed, each = machine.free_memory(device), _RANK_BYTES * processes, bytes_per_robot(config)
    if fixed + robots * each > free:
        fitting = max(int((free - fixed) / each * config.robots / robots), 0)
        raise WmlocoError(
            f"{config.most_robots:,} robots need about {(fixed + robots * each) / 1e9:.1f} GB on the {device.type}, and"
            f" {free / 1e9:.1f} GB is free; set robots to at most {fitting:,} in a --config file"
        )


def _gpu() -> torch.device:
    index = int(os.environ.get("LOCAL_RANK", 0))
    if torch.version.cuda is None:
        raise WmlocoError("this torch was built without CUDA; install a CUDA build, or use --device cpu")
    if index >= torch.cuda.device_count():
        raise WmlocoError(f"torch finds {torch.cuda.device_count()} CUDA GPUs; check the driver, or use --device cpu")
    torch.cuda.set_device(index)
    return torch.device("cuda", index)
