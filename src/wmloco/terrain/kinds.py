"""The terrains by name, each a family of random courses that get harder with their level."""

from collections.abc import Callable
from typing import NamedTuple

from numpy.random import Generator

from wmloco.errors import unknown
from wmloco.terrain import practice, protocol
from wmloco.terrain.course import Course
from wmloco.terrain.sizes import ROWS, TIERS, Tier


class Terrain(NamedTuple):
    """`practice` draws a training course at a level, and `trial` a course of the evaluation protocol."""

    practice: Callable[[Generator, float], Course] | None
    trial: Callable[[Generator, Tier], Course] | None = None
    easiest: float = 0.0
    hardest: float = ROWS
    tiers: tuple[Tier, ...] = TIERS  # that `trial` has


TERRAINS: dict[str, Terrain] = {
    "flat": Terrain(practice.flat, protocol.flat),
    "stairs": Terrain(practice.stairs, protocol.stairs, easiest=-5.0),
    "gap": Terrain(practice.gap, protocol.gap, easiest=-0.75, hardest=ROWS - 0.5),
    "stones": Terrain(practice.stones, protocol.stones, easiest=-10.0),
    "beam": Terrain(practice.beam, protocol.beam, easiest=-5.0),
    "uneven-stones": Terrain(practice.uneven_stones, protocol.uneven_stones, easiest=-10.0, tiers=TIERS[:3]),
    "combined": Terrain(None, protocol.combined),
    "mixed": Terrain(practice.mixed, protocol.mixed, easiest=-5.0, tiers=TIERS[:3]),
    "leap": Terrain(practice.leap, easiest=-0.75, hardest=ROWS - 0.5),
}


def terrain_named(name: str) -> Terrain:
    """Look a terrain up in `TERRAINS`, to which a script may add its own."""
    if name not in TERRAINS:
        raise unknown("terrain", name, TERRAINS)
    return TERRAINS[name]
