"""The courses of the evaluation protocol. Each function draws one, at a tier."""

from dataclasses import replace

from numpy.random import Generator

from wmloco.terrain import sizes
from wmloco.terrain.course import Course
from wmloco.terrain.mixtures import mixture
from wmloco.terrain.segments import Flat, Segment, build_course, over_a_pit
from wmloco.terrain.sizes import Tier


def flat(rng: Generator, tier: Tier) -> Course:
    return build_course([Flat(10.0)])


def stairs(rng: Generator, tier: Tier) -> Course:
    up = sizes.tier_stairs(rng, tier)
    return build_course([_approach(rng), up, Flat(rng.uniform(0.8, 1.5)), replace(up, riser=-up.riser)])


def gap(rng: Generator, tier: Tier) -> Course:
    return over_a_pit(rng, [_run_up(rng), sizes.tier_gap(tier), _run_up(rng), sizes.tier_gap(tier)])


def stones(rng: Generator, tier: Tier) -> Course:
    pillars = sizes.tier_stones(rng, tier)
    return over_a_pit(rng, [_approach(rng), pillars])


def uneven_stones(rng: Generator, tier: Tier) -> Course:
    return over_a_pit(rng, [_approach(rng), sizes.tier_stones(rng, "medium", sizes.unevenness(sizes.TIER_ROW[tier]))])


def beam(rng: Generator, tier: Tier) -> Course:
    return over_a_pit(rng, [_approach(rng), sizes.tier_beam(rng, tier)])


def combined(rng: Generator, tier: Tier) -> Course:
    """Stairs up, stones, a gap, a beam and stairs down, each after its usual approach."""
    up = sizes.tier_stairs(rng, tier)
    segments: list[Segment] = [_approach(rng), up, _approach(rng), sizes.tier_stones(rng, tier)]
    segments += [_run_up(rng), sizes.tier_gap(tier), _approach(rng), sizes.tier_beam(rng, tier)]
    return over_a_pit(rng, [*segments, _approach(rng), replace(up, riser=-up.riser)])


def mixed(rng: Generator, tier: Tier) -> Course:
    return mixture(rng, sizes.TIER_ROW[tier] + 1, length=15.0)


def _approach(rng: Generator) -> Flat:
    return Flat(rng.uniform(1.0, 3.0))


def _run_up(rng: Generator) -> Flat:
    return Flat(rng.uniform(3.0, 5.0))
