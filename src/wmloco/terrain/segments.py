"""The pieces that a course is made of, and how a list of them becomes boxes. Lengths are in metres."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np

from wmloco.errors import WmlocoError
from wmloco.settings import Settings, Share, Within
from wmloco.terrain.course import HALF_WIDTH, ROLE, TOP, X0, X1, Course, Role

MAX_BOXES = 1000
MAX_LENGTH = 200.0
GOAL_MARGIN = 0.5  # the goal line is this far past the last segment
_RUN_OUT = 4.0
_BEHIND_START = 2.0
_CLEAR_START = 0.5  # the least distance from the start to the first obstacle
_SURROUNDINGS = 5.0

Length = Annotated[float, Within(0.01, MAX_LENGTH)]
Count = Annotated[int, Within(1, 500)]
Offset = Annotated[float, Within(-0.5, 0.5)]


@dataclass(frozen=True)
class Flat(Settings):
    length: Length


@dataclass(frozen=True)
class Stairs(Settings):
    """Each step is a riser and then a tread. A negative riser goes down."""

    steps: Count
    riser: Annotated[float, Within(-0.5, 0.5)]
    tread: Annotated[float, Within(0.15, 5)]


@dataclass(frozen=True)
class Gap(Settings):
    width: Annotated[float, Within(0.01, 5)]


@dataclass(frozen=True)
class Stones(Settings):
    """Square pillars in two staggered lanes, with half a `gap` before the first and after the last."""

    count: Count
    edge: Annotated[float, Within(0.1, 1)]
    gap: Annotated[float, Within(0.01, 2)]  # between two stones of one lane
    lane_gap: Annotated[float, Within(0, 0.5)] = 0.04  # between the lanes' inner edges
    offset: Offset = 0.0  # to the left of the centre line
    first: Literal["left", "right"] = "left"
    shifts: tuple[Annotated[float, Within(-0.2, 0.2)], ...] = ()  # along the course, one for each stone
    rises: tuple[Annotated[float, Within(-0.3, 0.3)], ...] = ()  # of each stone's top, over the one before
    inset: Share = 0.0  # of a stride, by which each platform reaches in and cuts the end stones short

    def check(self) -> None:
        for name, values in (("shifts", self.shifts), ("rises", self.rises)):
            if values and len(values) != self.count:
                raise WmlocoError(f"{name} must have one value for each of the {self.count} stones")
        if any(abs(shift) > self.gap / 2 for shift in self.shifts):
            raise WmlocoError("shifts must be at most half of gap, or stones would overlap")


@dataclass(frozen=True)
class Beam(Settings):
    length: Length
    width: Annotated[float, Within(0.02, 2)]
    offset: Offset = 0.0


Segment = Flat | Stairs | Gap | Stones | Beam


def segment_length(segment: Segment) -> float:
    match segment:
        case Stairs():
            return segment.steps * segment.tread
        case Gap():
            return segment.width
        case Stones():
            return max(segment.count + 1 - 2 * segment.inset, 0) * (segment.edge + segment.gap) / 2
    return segment.length


class _Walkway:
    """Lays boxes one after another from x = 0, at the height reached so far."""

    def __init__(self) -> None:
        self.x, self.z = -_BEHIND_START, 0.0
        self.boxes: list[list[float]] = []
        self.extend(_BEHIND_START)

    def extend(self, length: float, role: Role = Role.PLATFORM) -> None:
        """Add a full-width top. One that continues the last box lengthens it, so that no seam can catch a foot."""
        last = self.boxes[-1] if self.boxes else None
        if last and last[ROLE] in (Role.PLATFORM, Role.TREAD) and last[X1] == self.x and last[TOP] == self.z:
            last[X1] = self.x + length
        else:
            self.boxes.append([self.x, self.x + length, -HALF_WIDTH, HALF_WIDTH, self.z, role, 0])
        self.x += length

    def lay(self, segment: Segment) -> None:
        match segment:
            case Flat():
                self.extend(segment.length)
            case Stairs():
                for _ in range(segment.steps):
                    self.z = round(self.z + segment.riser, 9)
                    self.extend(segment.tread, Role.TREAD)
            case Gap():
                self.x += segment.width
            case Stones():
                self.lay_stones(segment)
            case Beam():
                right, left = segment.offset - segment.width / 2, segment.offset + segment.width / 2
                self.boxes.append([self.x, self.x + segment.length, right, left, self.z, Role.BEAM, 0])
                self.x += segment.length

    def lay_stones(self, stones: Stones) -> None:
        stride, lane = (stones.edge + stones.gap) / 2, 1 if stones.first == "left" else -1
        start, end = self.x, self.x + segment_length(stones)
        level = (0.0,) * stones.count
        for index, (shift, rise) in enumerate(zip(stones.shifts or level, stones.rises or level, strict=True)):
            self.z += rise
            near = start + stones.gap / 2 + (index - stones.inset) * stride + shift
            near, far = max(near, start), min(near + stones.edge, end)
            inner = stones.offset + lane * stones.lane_gap / 2
            right, left = sorted((inner, inner + lane * stones.edge))
            if far > near:
                self.boxes.append([near, far, right, left, self.z, Role.STONE, lane])
            lane = -lane
        self.x = end


def build_course(segments: Sequence[Segment], pit_depth: float = 1.0) -> Course:
    """Lay `segments` end to end.

    A course with no pit that never goes below its start stands on open ground. Any other is a walkway over a pit,
    whose floor is `pit_depth` below the lowest top.
    """
    if not segments:
        raise WmlocoError("a course needs at least one segment")
    walkway, obstacles = _Walkway(), []
    for segment in segments:
        if not isinstance(segment, Flat):
            obstacles.append((walkway.x, walkway.x + segment_length(segment)))
        walkway.lay(segment)
        if len(walkway.boxes) > MAX_BOXES:
            raise WmlocoError(f"a course may have at most {MAX_BOXES} steps, stones and platforms")
        if walkway.x > MAX_LENGTH:
            raise WmlocoError(f"a course may be at most {MAX_LENGTH:g} m long")
    goal_x = walkway.x + GOAL_MARGIN
    walkway.extend(_RUN_OUT)
    boxes = sorted(walkway.boxes, key=lambda box: box[X0])
    start_x = min(0.0, boxes[0][X1] - _CLEAR_START)
    lowest = min(box[TOP] for box in boxes)
    extent = [-_BEHIND_START - _SURROUNDINGS, walkway.x + _SURROUNDINGS, -_SURROUNDINGS, _SURROUNDINGS]
    if lowest == 0 and all(isinstance(segment, Flat | Stairs) for segment in segments):
        boxes = [[*extent, 0.0, Role.GROUND, 0], *(box for box in boxes if box[TOP] > 0)]
    else:
        boxes = [[*extent, lowest - pit_depth, Role.PIT, 0], *boxes]
    return Course(np.array(boxes, dtype=np.float32), start_x, goal_x, tuple(obstacles))


def over_a_pit(rng: np.random.Generator, segments: Sequence[Segment]) -> Course:
    return build_course(segments, pit_depth=rng.uniform(0.3, 1.5))
