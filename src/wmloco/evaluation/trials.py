"""One episode for each of a list of courses, under the evaluation protocol's rules."""

import dataclasses
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from torch import Tensor

from wmloco.errors import WmlocoError, unknown
from wmloco.evaluation.actors import Actor
from wmloco.task.config import CommandConfig, TaskConfig
from wmloco.task.curriculum import TRIAL_STREAM
from wmloco.task.environment import Environment
from wmloco.terrain.course import Course
from wmloco.terrain.files import read_course
from wmloco.terrain.kinds import terrain_named
from wmloco.terrain.sizes import TIERS

SPEED = 0.8
TIME_LIMIT = 45.0
_SLOWEST_CROSSING = 0.4  # m/s: a course longer than this covers in the time limit gets longer
WRONG_DEPTH_SHIFT = 0.17
PROTOCOL = TaskConfig(
    robot="reference",
    time_limit=TIME_LIMIT,
    stall_limit=10.0,
    finish_hold=1.0,
    sensor_noise=0.0,
    start_speed=0.0,
    commands=CommandConfig(
        (SPEED, SPEED), slow_share=0, pause_share=0, wait_share=0, turn_share=0, aim_past_goal=(2.0, 2.0)
    ),
    rewards={},
)


def trial_seed(seed: int, *names: str | int) -> np.random.SeedSequence:
    """Depends on nothing but its arguments, so a cell's result does not depend on which other cells are run."""
    if seed < 0:
        raise WmlocoError(f"seed must be 0 or more, not {seed}")
    return np.random.SeedSequence([TRIAL_STREAM, seed, *(zlib.crc32(str(name).encode()) for name in names)])


def trial_courses(terrain: str, tier: str, count: int, seed: int) -> list[Course]:
    """Held-out instances of a terrain."""
    _, draw, *_, tiers = terrain_named(terrain)
    if tier not in TIERS:
        raise unknown("tier", tier, TIERS)
    if draw is None or tier not in tiers:
        raise WmlocoError(f"the terrain {terrain!r} has no evaluation courses" + f" at the {tier} tier" * bool(draw))
    rng = np.random.default_rng(trial_seed(seed, terrain, tier))
    return [draw(rng, tier) for _ in range(count)]


def chosen_cell(terrain: str | None, tier: str | None) -> tuple[str, str]:
    """By default, the stones; and the real tier, or Medium where there is none."""
    terrain = (terrain or "stones").lower()
    return terrain, (tier or ("real" if "real" in terrain_named(terrain).tiers else "medium")).lower()


def one_course(terrain: str | None, tier: str | None, path: str | Path | None, seed: int) -> Course:
    """A course file's, or else a held-out instance of the `chosen_cell`."""
    if path is None:
        return trial_courses(*chosen_cell(terrain, tier), 1, seed)[0]
    if terrain or tier:
        raise WmlocoError("a course file has its own terrain and sizes; give it without a terrain or tier")
    return read_course(path)


def time_limit(courses: Sequence[Course]) -> float:
    return max(TIME_LIMIT, *((course.goal_x - course.start_x) / _SLOWEST_CROSSING for course in courses))


class _Given:
    """A `CourseSource` with one course for each robot."""

    def __init__(self, courses: Sequence[Course]) -> None:
        self.courses = courses

    def draw(self, ids: Tensor) -> list[Course]:
        return [self.courses[index] for index in ids.tolist()]

    def record(self, ids: Tensor, ending: Tensor, tracking: Tensor, review: Tensor) -> None:
        """No course depends on an earlier episode."""


class Trial:
    """`stress` adds sensor noise and the full ranges of `RandomConfig`."""

    def __init__(
        self,
        actor: Actor,
        courses: Sequence[Course],
        seed: np.random.SeedSequence,
        wrong_depth: bool = False,
        stress: bool = False,
        task: TaskConfig = PROTOCOL,
    ) -> None:
        task = dataclasses.replace(
            task,
            time_limit=max(task.time_limit, time_limit(courses)),
            depth_shift=WRONG_DEPTH_SHIFT * wrong_depth,
            sensor_noise=float(stress),
        )
        self.actor = actor
        self.environment = Environment(
            task,
            actor.drive,
            actor.view,
            _Given(courses),
            len(courses),
            int(seed.generate_state(1)[0]),
            restart=False,
            randomness=float(stress),
        )
        actor.begin(len(courses))

    def __iter__(self) -> Iterator[Environment]:
        """The environment after each step, until every episode has ended."""
        while self.environment.running.any():
            self.step()
            yield self.environment

    def step(self) -> None:
        self.control = self.actor.act(self.environment.sense())
        self.transition = self.environment.step(self.control)
