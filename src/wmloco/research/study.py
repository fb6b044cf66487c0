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
from wmloco.evaluation.scores import Episodes
from wmloco.files import check_writable, write_json
from wmloco.learn.checkpoint import CHECKPOINT_NAME, Checkpoint, read_checkpoint
from wmloco.learn.config import Config
from wmloco.learn.stages import Steps
from wmloco.presets import CPU_PRIOR_WEIGHT, QUICK, make_config
from wmloco.research.results import VERSION, read_file
from wmloco.settings import Settings, Within, override
from wmloco.task.config import PRIOR
from wmloco.training import deadline_in, train

_TERRAIN_REWARDS = ("stair_boundary", "riser_penetration", "sequential_contact", "stone_contact")


@dataclass(frozen=True)
class Plan(Settings):
    steps: Steps = QUICK.steps  # of each run of the comparison
    ablation_steps: Steps = 12_000_000
    seeds: Annotated[int, Within(1, 100)] = 3
    episodes: Episodes = 100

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
        "with-motion-prior": {"task": {"rewards": {PRIOR: CPU_PRIOR_WEIGHT}}},
    }


class _Interrupted(Exception):
    """A signal, or the deadline."""


class _Study:
    """Each result is a file, and is made only if that file is missing."""

    def __init__(self, folder: Path, plan: Plan, deadline: float, quiet: bool) -> None:
        self.folder, self.plan, self.deadline, self.quiet = folder, plan, deadline, quiet

    def run(self, config: Config) -> None:
        plan, seeds = self.plan, range(self.plan.seeds)
        ours, baselines = (
            [override(config, {"seed": seed, "policy": {"method": method}}) for seed in seeds]
            for method in ("wm-loco", "ppo")
        )
        self.result("ablation-none", 0, self.trained, "wm-loco", ours[0], plan.ablation_steps)
        budgets = [self.result("wm-loco", seed, self.trained, "wm-loco", ours[seed], plan.steps) for seed in seeds]
        for seed, baseline in enumerate(baselines):
            self.result("wm-loco-without-g", seed, self.without_feature, seed)
            spent = self.result("ppo", seed, self.trained, "ppo", baseline, plan.steps)
            steps = max(round(plan.steps * budgets[seed] / spent), plan.steps)
            self.result("ppo-equal-time", seed, self.longer, baseline, steps)
        for name, changes in ablations(config).items():
            self.result(f"ablation-{name}", 0, self.trained, name, override(ours[0], changes), plan.ablation_steps)

    def result(self, name: str, seed: int, measure: Callable[..., dict[str, Any]], *arguments: Any) -> float:
        """Returns the minutes that its policy trained for."""
        path = self.folder / "results" / f"{name}-seed{seed}.json"
        if not path.exists():
            if time.monotonic() > self.deadline:
                raise _Interrupted
            found = {key: value for key, value in measure(*arguments).items() if key != "footfalls"}
            write_json(path, found | {"version": VERSION, "name": name}, indent=None)
        return read_file(path)["policy"]["minutes"]

    def trained(self, name: str, config: Config, steps: int) -> dict[str, Any]:
        return self._reach(self._run(name, config.seed), steps, config=asdict(config))

    def longer(self, config: Config, steps: int) -> dict[str, Any]:
        """The baseline's run goes on in the stage that it ended in."""
        source = self._run("ppo", config.seed)
        latest = (read_checkpoint(source).training or {})["latest"]
        stages = asdict(config)["stages"][: config.stages.index(config.at(latest).stage) + 1]
        return self._reach(self._run("ppo-equal-time", config.seed), steps, resume=source, config={"stages": stages})

    def without_feature(self, seed: int) -> dict[str, Any]:
        checkpoint = read_checkpoint(self._run("wm-loco", seed))
        zero_feature(checkpoint)
        episodes = self.plan.episodes
        return {"policy": checkpoint.about, "episodes": episodes, "cells": table_of(checkpoint, episodes)}

    def _reach(self, run: Path, steps: int, **start: Any) -> dict[str, Any]:
        """Train `run` to `steps`, and assess it. `start` is how it begins, if it has not yet."""
        options = {"resume": run} if (run / CHECKPOINT_NAME).exists() else {"out": run, **start}
        minutes = max(self.deadline - time.monotonic(), 1e-3) / 60
        train(steps=steps, minutes=minutes, score=False, quiet=self.quiet, **options)
        if read_checkpoint(run).origin.steps < steps:
            raise _Interrupted
        return assess(run, self.plan.episodes)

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
    deadline = deadline_in(minutes)
    chosen, base, path = override(Plan(), plan or {}), make_config("quick", config), Path(out, "plan.json")
    wanted = json.loads(json.dumps({"version": VERSION, **vars(chosen), "config": asdict(base)}))
    check_writable(path)
    if path.exists() and read_file(path) != wanted:
        raise WmlocoError(f"{out} holds a study with other settings; give the same ones, or another folder")
    write_json(path, wanted)
    with contextlib.suppress(_Interrupted):
        _Study(Path(out), chosen, deadline, quiet).run(base)
        return True
    return False
