"""The running totals of each robot's episode."""

import torch
from torch import Tensor

from wmloco.robot.motors import CONTROL_DT
from wmloco.sim.probe import FootProbe
from wmloco.sim.state import RobotState
from wmloco.stateful import Stateful
from wmloco.task.endings import Ending
from wmloco.tensors import renew

CONTACT_FORCE = 5.0  # newtons
PROGRESS = 0.1  # metres


class Episodes(Stateful):
    """Clocks, progress and foot contact, for N robots."""

    def __init__(self, robots: int, actions: int) -> None:
        self.age = torch.zeros(robots, dtype=torch.long)  # in steps
        self.ending = torch.zeros(robots, dtype=torch.long)
        self.start_x, self.goal_x, self.best_x = (torch.zeros(robots) for _ in range(3))
        self.stalled = torch.zeros(robots)  # seconds
        self.past_goal = torch.zeros(robots, dtype=torch.long)  # steps since the goal line, counting that one
        self.support_height, self.tracking_sum = torch.zeros(robots), torch.zeros(robots)
        self.contact = torch.zeros(robots, 2, dtype=torch.bool)
        self.contact_time = torch.zeros(robots, 2)
        self.action = torch.zeros(robots, actions)

    def reset(self, mask: Tensor, start_x: Tensor, goal_x: Tensor) -> None:
        renew(self, mask, **dict.fromkeys(vars(self), 0) | {"start_x": start_x, "best_x": start_x, "goal_x": goal_x})

    def advance(self, robot: RobotState, feet: FootProbe, told_to_move: Tensor) -> None:
        self.age = self.age + (self.ending == Ending.NONE)
        contact = robot.foot_force_w.norm(dim=-1) > CONTACT_FORCE
        self.contact, self.contact_time = contact, (self.contact_time + CONTROL_DT) * (contact == self.contact)
        self.support_height = self.support_height + 0.2 * (contact * (feet.ground - self.support_height[:, None])).sum(
            1
        )
        x = robot.centre_of_mass_w[:, 0]
        progressed = x > self.best_x + PROGRESS
        self.best_x = torch.where(progressed, x, self.best_x)
        self.stalled = (self.stalled + CONTROL_DT * told_to_move) * ~progressed
        self.past_goal = self.past_goal + ((x > self.goal_x) | (self.past_goal > 0))

    def verdicts(self, stall_limit: float, finish_hold: float, time_limit: float) -> tuple[Tensor, Tensor, Tensor]:
        """Which robots have stalled, have finished, and are out of time. The limits are in seconds."""
        out_of_time = (self.age >= round(time_limit / CONTROL_DT)) & (self.past_goal == 0)
        return self.stalled > stall_limit, self.past_goal > round(finish_hold / CONTROL_DT), out_of_time
