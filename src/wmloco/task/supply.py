"""Each robot's next course, drawn on the host and kept ready on the robots' device."""

from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from wmloco.stateful import Stateful
from wmloco.task.endings import Ending
from wmloco.tensors import Constant, renew
from wmloco.terrain.course import Course

_NO_BOX = np.array([1e6, 1e6 + 1, 0, 1, 1e9, 0, 0], np.float32)  # pads a course; it lies past any robot's reach
_FACTS = ("start_x", "goal_x", "widest_walked", "review")
_PADDING = Constant(_NO_BOX)


class CourseSource(Protocol):
    """Its tensors are on the CPU."""

    def draw(self, ids: Tensor) -> list[Course]:
        """A course for each of the robots `ids`."""

    def record(self, ids: Tensor, ending: Tensor, tracking: Tensor, review: Tensor) -> None:
        """Learn how those robots' episodes ended, their mean velocity-tracking scores, and which were reviews."""


class Supply(Stateful):
    """Only `restock` involves the host. A robot that starts twice without one repeats its course."""

    def __init__(self, source: CourseSource, robots: int, device: torch.device) -> None:
        self.source = source
        with device:
            self.boxes, self.facts = torch.zeros(robots, 0, 7), torch.zeros(robots, len(_FACTS))
            self.spent = torch.ones(robots, dtype=torch.bool)
            self.in_review, self.was_review = torch.zeros_like(self.spent), torch.zeros_like(self.spent)
            self.ending, self.tracking = torch.zeros(robots, dtype=torch.long), torch.zeros(robots)
        self.restock()

    def take(self, mask: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """The next boxes, starts, goals and widest walked gaps of all robots, which those in `mask` now use."""
        start_x, goal_x, widest_walked, review = self.facts.unbind(1)
        renew(self, mask, spent=True, in_review=review > 0)
        return self.boxes, start_x, goal_x, widest_walked

    def report(self, mask: Tensor, ending: Tensor, tracking: Tensor) -> None:
        renew(self, mask, ending=ending, tracking=tracking, was_review=self.in_review)

    def restock(self) -> None:
        """Pass the reports on to the source, and draw the next course of each robot that is waiting for one.

        On the CPU this comes between a report and its `take`, so that a course is drawn only when it is due.
        """
        ended = (self.ending != Ending.NONE).nonzero()[:, 0]
        if len(ended):
            self.source.record(ended.cpu(), *(v[ended].cpu() for v in (self.ending, self.tracking, self.was_review)))
            self.ending = torch.zeros_like(self.ending)
        ids = ended if len(ended) and self.boxes.is_cpu else self.spent.nonzero()[:, 0]
        if not len(ids):
            return
        courses = self.source.draw(ids.cpu())
        self.boxes = padded(self.boxes, max(len(course.boxes) for course in courses))
        boxes = np.tile(_NO_BOX, (len(ids), self.boxes.shape[1], 1))
        for row, course in zip(boxes, courses, strict=True):
            row[: len(course.boxes)] = course.boxes
        self.boxes[ids] = torch.from_numpy(boxes).to(ids.device)
        self.facts[ids] = self.facts.new_tensor([[getattr(course, name) for name in _FACTS] for course in courses])
        self.spent[ids] = False


def padded(boxes: Tensor, capacity: int) -> Tensor:
    """(N, K, 7), with room for at least `capacity` boxes."""
    missing = capacity - boxes.shape[1]
    return torch.cat([boxes, _PADDING.beside(boxes).expand(len(boxes), missing, -1)], dim=1) if missing > 0 else boxes
