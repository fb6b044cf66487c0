"""How large each obstacle is at a level.

A level is a row of the paper's ten, plus a fraction: row 4 is the levels from 4 to 5. Negative levels are easier than
any row, and lead down to almost flat ground.
"""

from typing import Literal

import numpy as np
from numpy.random import Generator

from wmloco.terrain.segments import Beam, Gap, Stairs, Stones

ROWS = 10
Tier = Literal["easy", "medium", "hard", "real"]
TIERS: tuple[Tier, ...] = ("easy", "medium", "hard", "real")
TIER_ROW = {"easy": 1, "medium": 4, "hard": 9}


def riser_height(level: float) -> float:
    return 0.08 + 0.012 * level


def gap_width(level: float) -> float:
    return 0.2 * (level + 1)


def stone_edge(level: float) -> float:
    """Below row 0 the stones grow quickly, until those of one lane almost touch."""
    return 0.35 - (0.01 if level >= 0 else 0.033) * level


def beam_width(level: float) -> float:
    return float(np.interp(level, [-5, *TIER_ROW.values(), ROWS], [0.7, 0.3, 0.2, 0.1, 0.09]))


def unevenness(level: float) -> float:
    """The most by which a stone's top differs from the one before."""
    return float(np.interp(level, [-2, *TIER_ROW.values(), ROWS], [0, 0.04, 0.08, 0.12, 0.13]))


def draw_stones(rng: Generator, count: int, edge: float, gap: float, inset: float = 0.0, uneven: float = 0.0) -> Stones:
    shift = min(0.03, gap / 2)
    return Stones(
        count,
        edge,
        gap,
        lane_gap=rng.uniform(0.02, 0.06),
        offset=rng.uniform(-0.1, 0.1),
        first="left" if rng.random() < 0.5 else "right",
        shifts=tuple(rng.uniform(-shift, shift, count).tolist()),
        rises=tuple(rng.uniform(-uneven, uneven, count).tolist()) if uneven else (),
        inset=inset,
    )


def draw_beam(rng: Generator, length: float, width: float) -> Beam:
    return Beam(length, width, offset=rng.uniform(-0.1, 0.1))


def tier_stairs(rng: Generator, tier: Tier) -> Stairs:
    """The protocol's flight, going up."""
    if tier == "real":
        return Stairs(6, 0.15, 0.25)
    return Stairs(6, riser_height(TIER_ROW[tier] + rng.random()), rng.uniform(0.25, 0.35))


def tier_gap(tier: Tier) -> Gap:
    return Gap(0.8 if tier == "real" else gap_width(TIER_ROW[tier]))


def tier_stones(rng: Generator, tier: Tier, uneven: float = 0.0) -> Stones:
    if tier == "real":
        return draw_stones(rng, 12, edge=0.25, gap=0.45)
    edge = stone_edge(TIER_ROW[tier] + rng.random())
    return draw_stones(rng, 12, edge, gap=rng.uniform(0.62, 0.78) - edge, uneven=uneven)


def tier_beam(rng: Generator, tier: Tier) -> Beam:
    return draw_beam(rng, 3.0, 0.1 if tier == "real" else beam_width(TIER_ROW[tier]))
