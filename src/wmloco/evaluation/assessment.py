"""All that a report shows of one policy, measured once and kept in its run's folder."""

import contextlib
import json
from pathlib import Path
from typing import Any

from wmloco.errors import WmlocoError
from wmloco.evaluation.actors import TorchActor
from wmloco.evaluation.diagnostics import diagnostics_of
from wmloco.evaluation.footfalls import Touchdowns
from wmloco.evaluation.scores import PAPER_TERRAINS, Conditions, score
from wmloco.evaluation.trials import Trial, trial_courses, trial_seed
from wmloco.files import write_json
from wmloco.learn.checkpoint import Checkpoint, read_checkpoint
from wmloco.terrain.sizes import TIERS

VERSION = 1
ASSESSMENT_NAME = "assessment.json"
EPISODES = 50  # in a cell, by default: the paper's least
_SEED = 0
_MAPPED_EPISODES = 12


def assess(run: Path, episodes: int | None = None) -> dict[str, Any]:
    """The stored assessment, if it is of the run's latest policy and has at least `episodes`; or else a new one."""
    checkpoint, path = read_checkpoint(run), run / ASSESSMENT_NAME
    with contextlib.suppress(KeyError, OSError, TypeError, ValueError):
        stored = json.loads(path.read_bytes())
        if (stored["version"], stored["policy"]) == (VERSION, checkpoint.about) and stored["episodes"] >= (
            episodes or 1
        ):
            return stored
    episodes = episodes or EPISODES
    found = {
        "version": VERSION,
        "policy": checkpoint.about,
        "episodes": episodes,
        "cells": table_of(checkpoint, episodes),
        "footfalls": _footfall_maps(checkpoint, min(episodes, _MAPPED_EPISODES)),
        "diagnostics": diagnostics_of(checkpoint, min(episodes, 16), _SEED),
    }
    with contextlib.suppress(WmlocoError):  # a folder that cannot be written costs only the time to measure again
        write_json(path, found)
    return found


def table_of(checkpoint: Checkpoint, episodes: int) -> list[dict[str, Any]]:
    """The paper's cells, exactly as `eval` scores them."""
    actor, conditions = TorchActor(checkpoint), Conditions(episodes, _SEED)
    return [
        score(actor, trial_courses(terrain, tier, episodes, _SEED), conditions, terrain, tier).as_table()
        for terrain in PAPER_TERRAINS
        for tier in TIERS
    ]


def _footfall_maps(checkpoint: Checkpoint, episodes: int) -> dict[str, Any]:
    """For each of the paper's real courses: its boxes, and the footfalls of several episodes on it."""
    courses = {terrain: trial_courses(terrain, "real", 1, _SEED)[0] for terrain in PAPER_TERRAINS}
    every = [course for course in courses.values() for _ in range(episodes)]
    touchdowns, trial = Touchdowns(len(every)), Trial(TorchActor(checkpoint), every, trial_seed(_SEED, "footfalls"))
    falls = [fall for world in trial for fall in touchdowns.footfalls(world)]
    return {
        terrain: {
            "boxes": course.boxes.astype(float).round(3).tolist(),
            "goal_x": course.goal_x,
            "feet": [[f.side, round(f.x, 3), round(f.y, 3)] for f in falls if f.robot // episodes == index],
        }
        for index, (terrain, course) in enumerate(courses.items())
    }
