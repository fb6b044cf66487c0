"""Judging a rehearsal by the evaluation protocol's rules."""

import torch

from wmloco.evaluation.trials import PROTOCOL, time_limit
from wmloco.rehearsal.robot import SimulatedG1
from wmloco.sim.probe import probe_feet
from wmloco.task.endings import Ending, find_ending, in_words
from wmloco.task.episodes import Episodes
from wmloco.terrain.course import Course


class Referee:
    """`timed` applies the limits on the whole crossing and on time without progress."""

    def __init__(self, course: Course, timed: bool) -> None:
        self.timed, self.time_limit, self.ending = timed, time_limit([course]), Ending.NONE
        self.episodes = Episodes(1, 0)
        self.episodes.reset(torch.tensor([True]), torch.tensor([course.start_x]), torch.tensor([course.goal_x]))

    def watch(self, robot: SimulatedG1) -> None:
        """Call once for each control step. The clock runs from when the hoist comes off."""
        if self.ending or robot.body.hoist != "off":
            return
        episodes, feet = self.episodes, probe_feet(robot.state, robot.body.boxes)
        episodes.advance(robot.state, feet, told_to_move=torch.tensor([robot.remote.forward > 0]))
        stalled, finished, out_of_time = episodes.verdicts(PROTOCOL.stall_limit, PROTOCOL.finish_hold, self.time_limit)
        self.ending = Ending(
            int(find_ending(robot.state, feet, stalled & self.timed, finished, out_of_time & self.timed))
        )

    @property
    def outcome(self) -> str:
        return in_words(self.ending, int(self.episodes.age)) if self.ending else "unfinished"
