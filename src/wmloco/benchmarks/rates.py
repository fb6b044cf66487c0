"""Steps a second for one number of robots. It runs as a process of its own, so that its peak memory is its own."""

import json
import resource
import sys
import time
from collections import defaultdict
from typing import Any

import torch

from wmloco.errors import WmlocoError
from wmloco.learn.checkpoint import read_checkpoint
from wmloco.learn.config import Config
from wmloco.learn.placement import Placement, place
from wmloco.learn.team import Team
from wmloco.learn.trainer import Trainer
from wmloco.nets.growth import reshaped
from wmloco.presets import make_config
from wmloco.sim.bare import bare_stepping_rate
from wmloco.training import agree, teamed

_WARM_UP = 2  # iterations


def rates(robots: int, seconds: float, device: str, physics: str | None) -> dict[str, Any]:
    config = make_config(changes={"robots": robots})
    placement = place(config, device, physics)
    bare = bare_stepping_rate(robots, seconds / 8)
    with teamed(placement, lambda team: _train(config, placement, team, seconds)) as team:
        found = _train(config, placement, team, seconds)
    bare = (bare + bare_stepping_rate(robots, seconds / 8)) / 2
    return {"robots": robots, "bare": bare, **found, "share_of_bare": found["training"] / bare}


def _train(config: Config, placement: Placement, team: Team, seconds: float) -> dict[str, Any]:
    """From the bundled policy, halfway up the levels, since robots that walk cost other work than robots that fall."""
    trainer = Trainer(config, placement, team)
    trainer.policy.load_state_dict(reshaped(read_checkpoint().policy, config.policy, 0).state_dict())
    trainer.curriculum.level = (trainer.curriculum.easiest + trainer.curriculum.hardest) / 2
    trainer.learner.rate /= 10
    for _ in range(_WARM_UP):
        trainer.iterate()

    steps, total = _iterate_for(trainer, 0.5 * seconds)
    world, descent, watch = trainer.collector.environment, trainer.learner.descent, _Stopwatch(placement.device)
    for part, owner, method in (
        ("physics", world.physics, "step"),
        ("depth", world.eyes, "look"),
        ("task", world, "step"),
        ("task", world, "privileged"),
        ("acting", trainer.collector, "collect"),
        ("forward", trainer.learner, "update"),
        ("backward", descent, "step"),
        ("optimiser", descent.optimiser, "step"),
        ("other_ranks", team, "total"),
    ):
        watch.time(part, owner, method)
    watched_steps, _ = _iterate_for(trainer, 0.25 * seconds)
    parts = {part: 1e6 * spent / watched_steps for part, spent in watch.spent.items()}
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return {
        "environment": 1e6 / (parts["physics"] + parts["depth"] + parts["task"]),
        "training": steps / total,
        "microseconds_per_step": parts,
        "peak_gigabytes": sum(team.gather(peak)) / 1e9,
        "machine": trainer.machine,
    }


def _iterate_for(trainer: Trainer, seconds: float) -> tuple[int, float]:
    steps, started = trainer.steps, time.perf_counter()
    trainer.iterate()
    while not agree(trainer.team, stop=time.perf_counter() - started > seconds)[1]:
        trainer.iterate()
    return trainer.steps - steps, time.perf_counter() - started


class _Stopwatch:
    """Charges each moment to the innermost timed method that is running."""

    def __init__(self, device: torch.device) -> None:
        self.device, self.spent = device, defaultdict[str, float](float)
        self._running: list[str] = []
        self._since = 0.0

    def time(self, part: str, owner: object, name: str) -> None:
        method = getattr(owner, name)

        def timed(*arguments: object) -> object:
            self._lap()
            self._running.append(part)
            result = method(*arguments)
            self._lap()
            self._running.pop()
            return result

        setattr(owner, name, timed)

    def _lap(self) -> None:
        if self.device.type == "cuda":
            torch.cuda.synchronize(self.device)
        now = time.perf_counter()
        if self._running:
            self.spent[self._running[-1]] += now - self._since
        self._since = now


if __name__ == "__main__":
    try:
        print(json.dumps(rates(*json.loads(sys.argv[1]))))
    except WmlocoError as error:
        sys.exit(str(error))
