"""`study`: WM-LOCO against its matched baseline, and the ablations."""

import contextlib
import fnmatch
import json
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import torch

from wmloco.errors import WmlocoError, unknown
from wmloco.evaluation.assessment import assess, table_of
from wmloco.evaluation.scores import Episodes
from wmloco.files import check_writable, write_json
from wmloco.learn.checkpoint import CHECKPOINT_NAME, Checkpoint, read_checkpoint
from wmloco.learn.config import Config
from wmloco.learn.placement import place
from wmloco.learn.stages import Steps
from wmloco.machine import processor
from wmloco.presets import QUICK, make_config
from wmloco.research.pace import steps_per_second
from wmloco.research.results import VERSION, read_file
from wmloco.research.variants import ablations, tunings
from wmloco.settings import Settings, Within, override
from wmloco.training import deadline_in, train

_METHODS = ("wm-loco", "ppo")
_Measure = Callable[[], dict[str, Any]]


@dataclass(frozen=True)
class Plan(Settings):
    steps: Steps = QUICK.steps  # of each run of the comparison
    ablation_steps: Steps = 12_000_000
    seeds: Annotated[int, Within(1, 100)] = 3
    episodes: Episodes = 100

    def check(self) -> None:
        if self.ablation_steps > self.steps:
            raise WmlocoError("ablation_steps must be at most steps")


class _Interrupted(Exception):
    """A signal, or the deadline."""


class _Study:
    """Each result is a file, and is made only if that file is missing."""

    def __init__(self, folder: Path, config: Config, plan: Plan, deadline: float, training: dict[str, Any]) -> None:
        self.folder, self.config, self.plan, self.deadline, self.training = folder, config, plan, deadline, training

    def measures(self) -> Iterator[tuple[str, int, _Measure]]:
        """Every result's name and seed, and how it is made. Each comes after those whose run it goes on with."""
        short, steps = self.plan.ablation_steps, self.plan.steps
        ours, baseline = (self._seeded(method, 0) for method in _METHODS)
        yield "ablation-none", 0, partial(self.trained, "wm-loco", ours, short)
        yield "tuning-none", 0, partial(self.trained, "ppo", baseline, short)
        for seed in range(self.plan.seeds):
            for method in _METHODS:
                yield method, seed, partial(self.trained, method, self._seeded(method, seed), steps)
            yield "wm-loco-without-g", seed, partial(self.without_feature, seed)
            yield "ppo-equal-time", seed, partial(self.longer, seed)
        for kind, config, variants in (("ablation", ours, ablations), ("tuning", baseline, tunings)):
            for name, changes in variants(config).items():
                yield f"{kind}-{name}", 0, partial(self.trained, f"{kind}-{name}", override(config, changes), short)

    def result(self, name: str, seed: int, measure: _Measure) -> None:
        path = self.folder / "results" / f"{name}-seed{seed}.json"
        if not path.exists():
            if time.monotonic() > self.deadline:
                raise _Interrupted
            found = {key: value for key, value in measure().items() if key != "footfalls"}
            write_json(path, found | {"version": VERSION, "name": name}, indent=None)

    def trained(self, name: str, config: Config, steps: int) -> dict[str, Any]:
        return self._reach(self._run(name, config.seed), steps, config=asdict(config))

    def longer(self, seed: int) -> dict[str, Any]:
        """The baseline's run goes on in the stage that it ended in."""
        source, pace = self._run("ppo", seed), self._pace()
        _, config, _, state = self._finished(source)
        stages = asdict(config)["stages"][: config.stages.index(config.at((state or {})["latest"]).stage) + 1]
        steps = round(self.plan.steps * max(pace["ppo"] / pace["wm-loco"], 1))
        return self._reach(self._run("ppo-equal-time", seed), steps, resume=source, config={"stages": stages})

    def without_feature(self, seed: int) -> dict[str, Any]:
        checkpoint = self._finished(self._run("wm-loco", seed))
        zero_feature(checkpoint)
        episodes = self.plan.episodes
        return {"policy": checkpoint.about, "episodes": episodes, "cells": table_of(checkpoint, episodes)}

    def _reach(self, run: Path, steps: int, **start: Any) -> dict[str, Any]:
        """Train `run` to `steps`, and assess it. `start` is how it begins, if it has not yet."""
        options = {"resume": run} if (run / CHECKPOINT_NAME).exists() else {"out": run, **start}
        minutes = max(self.deadline - time.monotonic(), 1e-3) / 60
        train(steps=steps, minutes=minutes, score=False, **self.training, **options)
        if read_checkpoint(run).origin.steps < steps:
            raise _Interrupted
        return assess(run, self.plan.episodes)

    def _finished(self, run: Path) -> Checkpoint:
        if (checkpoint := read_checkpoint(run)).origin.steps < self.plan.steps:
            raise WmlocoError(f"{run} is not finished; make the result {run.name} first")
        return checkpoint

    def _pace(self) -> dict[str, float]:
        """Each method's steps a second, measured once. The runs' own minutes may be from different machines."""
        path = self.folder / "results" / "pace.json"
        if not path.exists():
            rates = steps_per_second([self._seeded(method, 0) for method in _METHODS])
            write_json(path, {"version": VERSION, "machine": processor(), **dict(zip(_METHODS, rates, strict=True))})
        return read_file(path)

    def _seeded(self, method: str, seed: int) -> Config:
        return override(self.config, {"seed": seed, "policy": {"method": method}})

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
    only: Sequence[str] = (),
    device: str = "cpu",
    physics: str | None = None,
    quiet: bool = False,
) -> bool:
    """Run the study in the folder `out`, or go on with it. Returns whether it is finished.

    `plan` may set the fields of `Plan`. Runs go under `out/runs`, and a small JSON file for each under `out/results`.
    `only` has the names, or patterns, of the results to make, such as "ppo-seed0" or "ablation-*".
    """
    deadline = deadline_in(minutes)
    chosen, base, path = override(Plan(), plan or {}), make_config("quick", config), Path(out, "plan.json")
    wanted = json.loads(json.dumps({"version": VERSION, **vars(chosen), "config": asdict(base)}))
    work = _Study(Path(out), base, chosen, deadline, {"device": device, "physics": physics, "quiet": quiet})
    measures = {f"{name}-seed{seed}": (name, seed, measure) for name, seed, measure in work.measures()}
    if strays := [pattern for pattern in only if not fnmatch.filter(measures, pattern)]:
        raise unknown("result", strays[0], measures)
    place(base, device, physics)
    check_writable(path)
    if path.exists() and read_file(path) != wanted:
        raise WmlocoError(f"{out} holds a study with other settings; give the same ones, or another folder")
    write_json(path, wanted)
    with contextlib.suppress(_Interrupted):
        for name, measure in measures.items():
            if not only or any(fnmatch.fnmatch(name, pattern) for pattern in only):
                work.result(*measure)
        return True
    return False
