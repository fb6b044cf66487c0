"""Training courses. Each function draws one, at a level."""

import math
from dataclasses import replace

from numpy.random import Generator

from wmloco.terrain import sizes
from wmloco.terrain.course import Course
from wmloco.terrain.mixtures import mixture
from wmloco.terrain.segments import Flat, Gap, Segment, Stairs, Stones, build_course, over_a_pit


def flat(rng: Generator, level: float) -> Course:
    return build_course([Flat(rng.uniform(3.0, 6.0))])


def stairs(rng: Generator, level: float) -> Course:
    """Up and down; or, one time in four, down first, so that descents are practised before climbs are mastered."""
    steps, tread = int(rng.integers(3, 7)), rng.uniform(0.24, 0.36)
    riser = sizes.riser_height(level) * (1 if rng.random() < 0.75 else -1)
    landing = Flat(rng.uniform(0.4, 1.3))
    return over_a_pit(rng, [_approach(rng), Stairs(steps, riser, tread), landing, Stairs(steps, -riser, tread)])


def gap(rng: Generator, level: float) -> Course:
    """Walked up to a little past the protocol's widest walk, for a margin."""
    width = sizes.gap_width(level)
    return _gaps(rng, width, run=width > 1.1)


def leap(rng: Generator, level: float) -> Course:
    """A drill for the widest gaps: even narrow ones are taken at a run."""
    return _gaps(rng, sizes.gap_width(level), run=True)


def stones(rng: Generator, level: float) -> Course:
    return over_a_pit(rng, [_approach(rng), _stones(rng, level)])


def uneven_stones(rng: Generator, level: float) -> Course:
    return over_a_pit(rng, [_approach(rng), _stones(rng, min(level, rng.uniform(3, 7)), sizes.unevenness(level))])


def beam(rng: Generator, level: float) -> Course:
    return over_a_pit(rng, [_approach(rng), sizes.draw_beam(rng, rng.uniform(1.5, 3.5), sizes.beam_width(level))])


def mixed(rng: Generator, level: float) -> Course:
    return mixture(rng, level, length=rng.uniform(4.0, 8.0))


def _gaps(rng: Generator, width: float, run: bool) -> Course:
    segments: list[Segment] = []
    for shortest in (1.0, 1.2, 1.2):
        segments += [Flat(run * width + rng.uniform(shortest, 2.6 + 0.4 * run)), Gap(width)]
    last = Flat(0.3 + (rng.uniform(0, 1.1) * width if run else 0))
    return replace(over_a_pit(rng, [*segments, last]), widest_walked=0.0 if run else math.inf)


def _approach(rng: Generator) -> Flat:
    """Mostly short, so that training time goes to the obstacles."""
    return Flat(rng.uniform(0.6, 1.6) if rng.random() < 0.8 else rng.uniform(1.6, 3.0))


def _stones(rng: Generator, level: float, uneven: float = 0.0) -> Stones:
    """Below row 0 the platforms also reach in, to close the hole at each end of the shorter lane."""
    edge, inset = sizes.stone_edge(level), min(max(-level / sizes.ROWS, 0), 1)
    count, gap = int(rng.integers(6, 13)), max(rng.uniform(0.61, 0.79) - edge, 0.02)
    return sizes.draw_stones(rng, count, edge, gap, inset, uneven)
