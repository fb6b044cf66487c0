"""`study`: WM-LOCO against its matched baseline, and the ablations."""

import contextlib
import json
import time
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any

import torch

from wmloco.errors import WmlocoError
from wmloco.evaluation.assessment import assess, table_of
from wmloco.files import check_writable, write_json
from wmloco.learn.checkpoint import CHECKPOINT_NAME, Checkpoint, read_checkpoint
from wmloco.learn.config import Config
from wmloco.learn.stages import Steps
from wmloco.presets import QUICK, make_config
from wmloco.research.results import VERSION, read_file
from wmloco.settings import Settings, Within, override
from wmloco.training import train

_TERRAIN_REWARDS = ("stair_boundary", "riser_penetration", "sequential_contact", "stone_contact")


@dataclass(frozen=True)
class Plan(Settings):
    steps: Steps = QUICK.steps  # of each run of the comparison
    ablation_steps: Steps = 12_000_000
    seeds: Annotated[int, Within(1, 100)] = 3
    episodes: Annotated[int, Within(1, 20_000)] = 100

    def check(self) -> None:
        if self.ablation_steps > self.steps:
            raise WmlocoError("ablation_steps must be at most steps")


def ablations(config: Config) -> dict[str, dict[str, Any]]:
    """The changes that make each one. Without experts, one network has the width of them all."""
    widths = [width * config.policy.experts for width in config.policy.expert_layers]
    return {
        "no-world-model-loss": {"learn": {"world_model_weight": 0}},
        "no-experts": {"policy": {"experts": 1, "expert_layers": widths}},
        "no-history": {"policy": {"history": 1}},
        "no-terrain-rewards": {"task": {"rewards": dict.fromkeys(_TERRAIN_REWARDS, 0)}},
    }


class _Interrupted(Exception):
    """A signal, or the deadline."""


class _Study:
    """Each result is a file, and is made only if that file is missing."""

    def __init__(self, folder: Path, plan: Plan, deadline: float, quiet: bool) -> None:
        self.folder, self.plan, self.deadline, self.quiet = folder, plan, deadline, quiet

    def run(self, config: Config) -> None:
        plan = self.plan
        for seed in range(plan.seeds):
            ours, base = (override(config, {"seed": seed, "policy": {"method": m}}) for m in ("wm-loco", "ppo"))
            if seed == 0:
                self.result("ablation-none", seed, lambda c=ours: self.trained("wm-loco", c, plan.ablation_steps))
            minutes = self.result("wm-loco", seed, lambda c=ours: self.trained("wm-loco", c, plan.steps))["minutes"]
            self.result("wm-loco-without-g", seed, lambda s=seed: self.without_feature(s))
            spent = self.result("ppo", seed, lambda c=base: self.trained("ppo", c, plan.steps))["minutes"]
            steps = max(round(plan.steps * minutes / spent), plan.steps)
            self.result("ppo-equal-time", seed, lambda c=base, n=steps: self.longer(c, n))
        for name, changes in ablations(config).items():
            changed = override(config, {"seed": 0, "policy": {"method": "wm-loco"}})
            changed = override(changed, changes)
            self.result(f"ablation-{name}", 0, lambda n=name, c=changed: self.trained(n, c, plan.ablation_steps))

    def result(self, name: str, seed: int, measure: Callable[..., dict[str, Any]]) -> dict[str, Any]:
        """Returns the origin of its policy."""
        path = self.folder / "results" / f"{name}-seed{seed}.json"
        if not path.exists():
            if time.monotonic() > self.deadline:
                raise _Interrupted
            found = {key: value for key, value in measure().items() if key != "footfalls"}
            write_json(path, found | {"version": VERSION, "name": name}, indent=None)
        return read_file(path)["policy"]

    def trained(self, name: str, config: Config, steps: int, source: Path | None = None) -> dict[str, Any]:
        run = self._run(name, config.seed)
        options: dict[str, Any] = {"resume": source, "out": run} if source else {"config": asdict(config), "out": run}
        if (run / CHECKPOINT_NAME).exists():
            options = {"resume": run}
        elif source:
            options["config"] = {"stages": asdict(config)["stages"]}
        minutes = max(self.deadline - time.monotonic(), 1e-3) / 60
        train(steps=steps, minutes=minutes, quiet=self.quiet, **options)
        if read_checkpoint(run).origin.steps < steps:
            raise _Interrupted
        return assess(run, self.plan.episodes)

    def longer(self, config: Config, steps: int) -> dict[str, Any]:
        """The baseline's run goes on in the stage that it ended in."""
        source = self._run("ppo", config.seed)
        latest = (read_checkpoint(source).training or {})["latest"]
        kept = override(config, {"stages": config.stages[: config.stages.index(config.at(latest).stage) + 1]})
        return self.trained("ppo-equal-time", kept, steps, source)

    def without_feature(self, seed: int) -> dict[str, Any]:
        checkpoint = read_checkpoint(self._run("wm-loco", seed))
        zero_feature(checkpoint)
        episodes = self.plan.episodes
        return {"policy": checkpoint.about, "episodes": episodes, "cells": table_of(checkpoint, episodes)}

    def _run(self, name: str, seed: int) -> Path:
        return self.folder / "runs" / f"{name}-seed{seed}"


@torch.no_grad()
def zero_feature(checkpoint: Checkpoint) -> None:
    """Make g(h) zero, whatever h is."""
    assert checkpoint.policy.feature is not None
    for parameter in checkpoint.policy.feature.parameters():
        parameter.zero_()


def study(
    out: str | Path,
    *,
    config: str | Path | Mapping[str, Any] | None = None,
    minutes: float | None = None,
    plan: Mapping[str, int] | None = None,
    quiet: bool = False,
) -> bool:
    """Run the study in the folder `out`, or go on with it. Returns whether it is finished.

    `plan` may set the fields of `Plan`. Runs go under `out/runs`, and a small JSON file for each under `out/results`.
    """
    if minutes is not None and not minutes > 0:
        raise WmlocoError(f"minutes must be more than 0, not {minutes}")
    chosen, base, path = override(Plan(), plan or {}), make_config("quick", config), Path(out, "plan.json")
    wanted = json.loads(json.dumps({"version": VERSION, **vars(chosen), "config": asdict(base)}))
    check_writable(path)
    if path.exists() and read_file(path) != wanted:
        raise WmlocoError(f"{out} holds a study with other settings; give the same ones, or another folder")
    write_json(path, wanted)
    with contextlib.suppress(_Interrupted):
        _Study(Path(out), chosen, time.monotonic() + 60 * (minutes or float("inf")), quiet).run(base)
        return True
    return False
