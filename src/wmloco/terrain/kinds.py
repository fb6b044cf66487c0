"""The terrains, each as a family of random courses that get harder with their level.

A level is a row of the paper's ten, plus a fraction: row 4 is the levels from 4 to 5. Negative levels are easier than
any row, and lead down to almost flat ground.
"""

from collections.abc import Callable
from typing import Literal, NamedTuple

from numpy.random import Generator

from wmloco.errors import unknown
from wmloco.terrain.course import Course
from wmloco.terrain.segments import Flat, Gap, Segment, Stairs, Stones, build_course

ROWS = 10
Tier = Literal["easy", "medium", "hard", "real"]
TIERS: tuple[Tier, ...] = ("easy", "medium", "hard", "real")
_TIER_ROW = {"easy": 1, "medium": 4, "hard": 9}


class Terrain(NamedTuple):
    """`practice` draws a training course at a level, and `trial` a course of the evaluation protocol."""

    practice: Callable[[Generator, float], Course]
    trial: Callable[[Generator, Tier], Course] | None = None
    easiest: float = 0.0
    hardest: float = ROWS


def riser_height(level: float) -> float:
    return 0.08 + 0.012 * level


def gap_width(level: float) -> float:
    return 0.2 * (level + 1)


def stone_edge(level: float) -> float:
    """Below row 0 the stones grow quickly, until those of one lane almost touch."""
    return 0.35 - (0.01 if level >= 0 else 0.033) * level


def _level_in(rng: Generator, tier: Tier) -> float:
    return _TIER_ROW[tier] + rng.random()


def _over_a_pit(rng: Generator, segments: list[Segment]) -> Course:
    return build_course(segments, pit_depth=rng.uniform(0.3, 1.5))


def _short_approach(rng: Generator) -> Flat:
    """Mostly short, so that training time goes to the obstacles."""
    return Flat(rng.uniform(0.6, 1.6) if rng.random() < 0.8 else rng.uniform(1.6, 3.0))


def _stones(rng: Generator, count: int, edge: float, gap: float, inset: float = 0.0) -> Stones:
    shift = min(0.03, gap / 2)
    return Stones(
        count,
        edge,
        gap,
        lane_gap=rng.uniform(0.02, 0.06),
        offset=rng.uniform(-0.1, 0.1),
        first="left" if rng.random() < 0.5 else "right",
        shifts=tuple(rng.uniform(-shift, shift, count).tolist()),
        inset=inset,
    )


def _flat_practice(rng: Generator, level: float) -> Course:
    return build_course([Flat(rng.uniform(3.0, 6.0))])


def _flat_trial(rng: Generator, tier: Tier) -> Course:
    return build_course([Flat(10.0)])


def _stairs_practice(rng: Generator, level: float) -> Course:
    """Up and down; or, one time in four, down first, so that descents are practised before climbs are mastered."""
    steps, tread = int(rng.integers(3, 7)), rng.uniform(0.24, 0.35)
    riser = riser_height(level) * (1 if rng.random() < 0.75 else -1)
    landing = Flat(rng.uniform(0.4, 1.3))
    return _over_a_pit(rng, [_short_approach(rng), Stairs(steps, riser, tread), landing, Stairs(steps, -riser, tread)])


def _stairs_trial(rng: Generator, tier: Tier) -> Course:
    riser, tread = (0.15, 0.25) if tier == "real" else (riser_height(_level_in(rng, tier)), rng.uniform(0.25, 0.35))
    approach, landing = Flat(rng.uniform(1.0, 3.0)), Flat(rng.uniform(0.8, 1.5))
    return build_course([approach, Stairs(6, riser, tread), landing, Stairs(6, -riser, tread)])


def _gap_practice(rng: Generator, level: float) -> Course:
    segments: list[Segment] = [Flat(rng.uniform(1.0, 2.5)), Gap(gap_width(level))]
    for _ in range(2):
        segments += [Flat(rng.uniform(1.2, 2.6)), Gap(gap_width(level))]
    return _over_a_pit(rng, [*segments, Flat(0.3)])


def _gap_trial(rng: Generator, tier: Tier) -> Course:
    gap = Gap(0.8 if tier == "real" else gap_width(_TIER_ROW[tier]))
    return _over_a_pit(rng, [Flat(rng.uniform(3.0, 5.0)), gap, Flat(rng.uniform(3.0, 5.0)), gap])


def _stones_practice(rng: Generator, level: float) -> Course:
    """Below row 0 the platforms also reach in, to close the hole at each end of the shorter lane."""
    edge, inset = stone_edge(level), min(max(-level / ROWS, 0), 1)
    stones = _stones(rng, int(rng.integers(6, 13)), edge, max(rng.uniform(0.61, 0.79) - edge, 0.02), inset)
    return _over_a_pit(rng, [_short_approach(rng), stones])


def _stones_trial(rng: Generator, tier: Tier) -> Course:
    if tier == "real":
        stones = _stones(rng, 12, edge=0.25, gap=0.45)
    else:
        edge = stone_edge(_level_in(rng, tier))
        stones = _stones(rng, 12, edge, gap=rng.uniform(0.62, 0.78) - edge)
    return _over_a_pit(rng, [Flat(rng.uniform(1.0, 3.0)), stones])


TERRAINS: dict[str, Terrain] = {
    "flat": Terrain(_flat_practice, _flat_trial),
    "stairs": Terrain(_stairs_practice, _stairs_trial, easiest=-5.0),
    "gap": Terrain(_gap_practice, _gap_trial, easiest=-0.75, hardest=ROWS - 1),
    "stones": Terrain(_stones_practice, _stones_trial, easiest=-10.0),
}


def terrain_named(name: str) -> Terrain:
    """Look a terrain up in `TERRAINS`, to which a script may add its own."""
    if name not in TERRAINS:
        raise unknown("terrain", name, TERRAINS)
    return TERRAINS[name]
