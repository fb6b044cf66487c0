"""Courses as a user might lay them out: obstacles of any kind, length and size, in any order."""

from numpy.random import Generator

from wmloco.terrain import sizes
from wmloco.terrain.course import Course
from wmloco.terrain.segments import Flat, Gap, Segment, Stairs, over_a_pit, segment_length

_WIDEST_GAP = 1.0  # a wider one needs a longer run-up than these platforms give


def mixture(rng: Generator, level: float, length: float) -> Course:
    """At least `length` metres of obstacles up to `level`, with platforms of 1 m or more between them."""
    segments: list[Segment] = []
    while sum(map(segment_length, segments)) < length:
        platform = Flat(1.0 + min(rng.exponential(0.4), 2.0))
        segments += [platform, _obstacle(rng, level - 5 * rng.random() ** 2)]
    return over_a_pit(rng, segments)


def _obstacle(rng: Generator, level: float) -> Segment:
    kind, long = rng.random(), rng.random() < 0.15
    if kind < 0.35:
        riser = sizes.riser_height(max(level, -3)) * (1 if rng.random() < 0.5 else -1)
        tread = rng.uniform(0.24, 0.36) if rng.random() < 0.75 else rng.uniform(0.36, 0.7)
        return Stairs(int(rng.integers(7, 17) if long else rng.integers(1, 7)), riser, tread)
    if kind < 0.6:
        return Gap(min(sizes.gap_width(max(level, -0.5)), rng.uniform(0.2, 1.3), _WIDEST_GAP))
    if kind < 0.85:
        edge, count = sizes.stone_edge(level), int(rng.integers(10, 21) if long else rng.integers(2, 10))
        return sizes.draw_stones(rng, count, edge, gap=max(rng.uniform(0.52, 0.82) - edge, 0.02))
    return sizes.draw_beam(rng, rng.uniform(0.6, 3.0), sizes.beam_width(level))
