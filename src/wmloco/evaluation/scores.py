"""Success rates, cell by cell."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

import torch

from wmloco.evaluation.actors import Actor, load_actor
from wmloco.evaluation.gait import Gait, GaitMeter, gait_of
from wmloco.evaluation.trials import PROTOCOL, Trial, one_course, trial_courses, trial_seed
from wmloco.files import write_json
from wmloco.learn.config import Seed
from wmloco.settings import Settings, Within
from wmloco.task.endings import Ending
from wmloco.terrain.course import Course
from wmloco.terrain.kinds import terrain_named

RESULTS_VERSION = 1
PAPER_TERRAINS = ("stairs", "gap", "stones")
FAILURES = tuple(ending for ending in Ending if ending not in (Ending.NONE, Ending.SUCCESS))
_ROBOTS_AT_ONCE = 512
_Z = 1.959964
MAX_EPISODES = 20_000
Episodes = Annotated[int, Within(1, MAX_EPISODES)]


@dataclass(frozen=True)
class Conditions(Settings):
    episodes: Episodes
    seed: Seed
    wrong_depth: bool = False
    stress: bool = False
    pause: bool = False


@dataclass(frozen=True)
class Cell:
    """The episodes of one terrain at one tier. For a course file, the terrain is its name and the tier is "course"."""

    terrain: str
    tier: str
    episodes: int
    successes: int
    failures: dict[str, int]  # by cause
    gait: Gait | None = None  # of the successful episodes

    @property
    def rate(self) -> float:
        return self.successes / self.episodes

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's 95% interval for the rate."""
        count, successes = self.episodes, self.successes
        spread = _Z * math.sqrt(successes * (count - successes) / count + _Z**2 / 4)
        low, high = ((successes + _Z**2 / 2 + sign * spread) / (count + _Z**2) for sign in (-1, 1))
        return max(low, 0.0), min(high, 1.0)

    @classmethod
    def from_table(cls, table: dict[str, Any]) -> Cell:
        """Without its gait."""
        return cls(*(table[name] for name in ("terrain", "tier", "episodes", "successes", "failures")))

    def as_table(self) -> dict[str, Any]:
        return vars(self) | {"rate": self.rate, "interval": self.interval, "gait": self.gait and self.gait._asdict()}


@dataclass(frozen=True)
class Results:
    policy: dict[str, Any]  # where it came from
    conditions: Conditions
    cells: list[Cell]

    def write_json(self, path: str | Path) -> None:
        cells = [cell.as_table() for cell in self.cells]
        contents = {"version": RESULTS_VERSION, "policy": self.policy, **vars(self.conditions), "cells": cells}
        write_json(Path(path), contents)


def evaluate(
    policy: str | Path | None = None,
    *,
    terrains: Sequence[str] | str = (),
    tiers: Sequence[str] | str = (),
    course: str | Path | None = None,
    episodes: int = 200,
    seed: int = 0,
    wrong_depth: bool = False,
    stress: bool = False,
    pause: bool = False,
    on_cell: Callable[[Cell], object] | None = None,
) -> Results:
    """Score a policy on the reference robot: by default the bundled one, on the paper's terrains at every tier.

    `wrong_depth` shows the camera the course 17 cm farther off than it is. `stress` randomises robot and camera.
    With `pause`, the operator lets go once on the way.
    """
    conditions = Conditions(episodes, seed, wrong_depth, stress, pause)
    if course is not None:
        plan = {(Path(course).name, "course"): [one_course("".join(terrains), "".join(tiers), course, seed)] * episodes}
    else:
        plan = {
            (terrain, tier): trial_courses(terrain, tier, episodes, seed)
            for terrain in _listed(terrains) or PAPER_TERRAINS
            for tier in _listed(tiers) or terrain_named(terrain).tiers
        }
    actor, cells = load_actor(policy), []
    for (terrain, tier), courses in plan.items():
        cells.append(score(actor, courses, conditions, terrain, tier))
        if on_cell:
            on_cell(cells[-1])
    return Results(actor.about, conditions, cells)


def _listed(names: Sequence[str] | str) -> list[Any]:
    return [name.lower() for name in ([names] if isinstance(names, str) else names)]


def score(
    actor: Actor,
    courses: list[Course],
    conditions: Conditions,
    terrain: str,
    tier: str,
) -> Cell:
    """One episode on each course."""
    task = replace(PROTOCOL, commands=replace(PROTOCOL.commands, pause_share=conditions.pause * 1.0))
    endings, totals = [], []
    for start in range(0, len(courses), _ROBOTS_AT_ONCE):
        seed = trial_seed(conditions.seed, "" if tier == "course" else terrain, tier, start)
        group = courses[start : start + _ROBOTS_AT_ONCE]
        trial = Trial(actor, group, seed, conditions.wrong_depth, conditions.stress, task)
        meter = GaitMeter(trial.environment, group, actor.drive)
        for world in trial:
            meter.watch(world, trial.control.joint_target)
        endings.append(trial.environment.episodes.ending)
        totals.append(meter.totals[endings[-1] == Ending.SUCCESS])
    counts = torch.cat(endings).bincount(minlength=len(Ending)).tolist()
    failures = {cause.name.lower(): counts[cause] for cause in FAILURES}
    return Cell(terrain, tier, len(courses), counts[Ending.SUCCESS], failures, gait_of(torch.cat(totals)))
