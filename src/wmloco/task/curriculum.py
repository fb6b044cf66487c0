"""Which course each robot gets next."""

import dataclasses
import math
from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from wmloco.errors import WmlocoError
from wmloco.stateful import Stateful
from wmloco.task.config import CurriculumConfig
from wmloco.task.endings import Ending
from wmloco.terrain.course import Course
from wmloco.terrain.kinds import terrain_named
from wmloco.terrain.sizes import ROWS

# Training and evaluation draw from separate streams, so that no seed can make them share a course.
PRACTICE_STREAM, TRIAL_STREAM = 1, 2


def _practice_of(name: str) -> Callable[[np.random.Generator, float], Course]:
    if (practice := terrain_named(name).practice) is None:
        raise WmlocoError(f"the terrain {name!r} is for evaluation only")
    return practice


class Curriculum(Stateful):
    """A `CourseSource` in which each robot keeps to one terrain, at a level of its own."""

    def __init__(self, config: CurriculumConfig, robots: int, seed: Sequence[int]) -> None:
        self.config = config
        self.rng = np.random.default_rng([PRACTICE_STREAM, *seed])
        for name in (*config.floors, *config.ceilings, *config.exposure):
            _practice_of(name)
        self.names = list(config.shares)
        terrains = [terrain_named(name) for name in self.names]
        self._draws = [_practice_of(name) for name in self.names]
        edges = torch.tensor([config.shares[name] for name in self.names]).cumsum(0)
        self.terrain = torch.bucketize((torch.arange(robots) + 0.5) / robots * edges[-1], edges, right=True)
        self.easiest, top = torch.tensor([(t.easiest, t.hardest) for t in terrains], dtype=torch.float32)[
            self.terrain
        ].T
        floor, ceiling, self.exposure = (
            torch.tensor([table.get(name, none) for name in self.names])[self.terrain]
            for table, none in ((config.floors, -math.inf), (config.ceilings, math.inf), (config.exposure, 1.0))
        )
        self.hardest = ceiling.clamp(self.easiest, top)
        self.lowest = floor.clamp(self.easiest, self.hardest)
        self.level, self._peers = self.lowest.clone(), self.terrain.bincount()[self.terrain]

    def inherit(self, terrain: Tensor, level: Tensor) -> None:
        """Take each terrain's levels from another set of robots, of any number."""
        for index in terrain.unique().tolist():
            ours, theirs = self.terrain == index, level[terrain == index]
            self.level[ours] = theirs[torch.arange(int(ours.sum())) % len(theirs)]
        self.level = self.level.clamp(self.lowest, self.hardest)

    def draw(self, ids: Tensor) -> list[Course]:
        level = self.level[ids].numpy()
        reviewing = self.rng.random(len(ids)) < self.config.review_share
        easier = self.rng.uniform(np.maximum(self.easiest[ids].numpy(), level - ROWS), level)
        chosen = zip(self.terrain[ids].tolist(), np.where(reviewing, easier, level).tolist(), reviewing, strict=True)
        return [
            dataclasses.replace(self._draws[terrain](self.rng, level), review=bool(review))
            for terrain, level, review in chosen
        ]

    def record(self, ids: Tensor, ending: Tensor, tracking: Tensor, review: Tensor) -> None:
        """Move each level by the config's rule. Crossing an easier course proves nothing, so it raises no level."""
        config, easiest, hardest = self.config, self.easiest[ids], self.hardest[ids]
        if config.rule == "success":
            change = torch.where(ending == Ending.SUCCESS, config.rise, -config.drop) * (hardest - easiest)
            change = change * (ending != Ending.TIME_OUT)  # a slow command is not the robot's fault
        else:
            change = (tracking > config.rise_above).float() - (tracking < config.drop_below).float()
        change = torch.where(review, change.clamp(max=0), change) * (ending != Ending.DIVERGED)
        self.level[ids] += change
        shared = torch.zeros(len(self.names)).index_add(0, self.terrain[ids], change)[self.terrain] / self._peers
        self.level = (self.level + config.pull * shared).clamp(self.lowest, self.hardest)
