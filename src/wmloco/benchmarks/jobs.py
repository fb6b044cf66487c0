"""Seconds for whole jobs, through the command line and through Python; and the time of one step of inference."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch

from wmloco.deploy.runtime import OnnxPolicy
from wmloco.errors import WmlocoError
from wmloco.evaluation.actors import load_actor
from wmloco.evaluation.scores import evaluate
from wmloco.evaluation.trials import Trial, trial_courses, trial_seed
from wmloco.learn.export import export
from wmloco.training import train


def run_module(module: str, *arguments: object) -> str:
    done = subprocess.run([sys.executable, "-m", module, *map(str, arguments)], capture_output=True, text=True)
    if done.returncode:
        raise WmlocoError(done.stderr.strip().removeprefix("wmloco: ") or f"{module} was killed; is memory short?")
    return done.stdout


def seconds_of(job: Callable[[], object]) -> float:
    started = time.perf_counter()
    job()
    return time.perf_counter() - started


def fixed_jobs() -> dict[str, dict[str, float]]:
    """Those that do not depend on a number of robots."""
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "policy.onnx")
        return {
            "help": {"cli": seconds_of(lambda: run_module("wmloco", "--help"))},
            "export": _both(lambda: export(out=out), "export", "--out", out),
        }


def sized_jobs(robots: int, device: str, physics: str | None) -> dict[str, dict[str, float]]:
    """From nothing to the first update, saved; and `robots` episodes on the real stones."""
    with tempfile.TemporaryDirectory() as name:
        folder, options = Path(name), [f"--device={device}", *[f"--physics={physics}"] * bool(physics)]
        (config := folder / "config.toml").write_text(f"robots = {robots}")
        return {
            "first_iteration": _both(
                lambda: train(config=config, steps=1, out=folder / "api", device=device, physics=physics, quiet=True),
                *("train", "--config", config, "--steps=1", "--out", folder / "cli", *options),
            ),
            "eval": _both(
                lambda: evaluate(terrains="stones", tiers="real", episodes=robots),
                *("eval", "--terrain=stones", "--tier=real", f"--episodes={robots}"),
            ),
        }


def inference(robots: int, steps: int) -> dict[str, float]:
    """Milliseconds for a step of the bundled ONNX file on one core, the world model's tick included."""
    policy = OnnxPolicy()
    world = Trial(load_actor(), trial_courses("stones", "real", 1, 0), trial_seed(0), False, False).environment
    inputs = {name: torch.cat([values] * robots).numpy() for name, values in world.sense()._asdict().items()}
    state = policy.initial_state(robots)
    times = [1e3 * seconds_of(lambda: policy.step(inputs, state)) for _ in range(steps + 1)][1:]
    return {"median": float(np.median(times)), "p99": float(np.quantile(times, 0.99))}


def _both(api: Callable[[], object], *arguments: object) -> dict[str, float]:
    return {"api": seconds_of(api), "cli": seconds_of(lambda: run_module("wmloco", *arguments))}
