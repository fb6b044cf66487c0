"""Reward terms of our own, which let a small policy find a gait in minutes."""

from torch import Tensor

from wmloco.task.moment import Moment
from wmloco.task.reward_sum import reward_term
from wmloco.tensors import Constant

STANCE_SHARE = 0.55  # of the gait cycle, for each foot
_FOOT_PHASE = Constant([0.0, 0.5])


def _should_stand_on(now: Moment) -> Tensor:
    return (now.control.phase[:, None] + _FOOT_PHASE.beside(now.boxes)) % 1 < STANCE_SHARE


@reward_term
def gait_timing(now: Moment) -> Tensor:
    """1 for each foot that is down, or up, when the gait clock says so."""
    return (now.contact == _should_stand_on(now)).sum(dim=1)


@reward_term
def swing_clearance(now: Moment) -> Tensor:
    """Up to 1 for a swing foot that is 7 cm above the ground; 1 for standing on both feet when told to."""
    swinging = ~(now.contact | _should_stand_on(now))
    return ((now.sole_clearance / 0.07).clamp(0, 1) * swinging).sum(dim=1) + (now.standing & now.contact.all(dim=1))


@reward_term
def pace(now: Moment) -> Tensor:
    """The squared action that bends the gait clock's rate."""
    return now.control.pace.square()


@reward_term
def overhang(now: Moment) -> Tensor:
    """The share of each stance sole that has nothing under it."""
    return (now.feet.overhang * now.contact).sum(dim=1)


@reward_term
def hard_landing(now: Moment) -> Tensor:
    """1 for each foot that bears more than 1,200 N."""
    return (now.robot.foot_force_w.norm(dim=-1) > 1200).sum(dim=1)


@reward_term
def feet_crossing(now: Moment) -> Tensor:
    """Metres by which the feet are closer than 12 cm sideways."""
    return (0.12 - now.stance_width).clamp(min=0)


@reward_term
def crouch(now: Moment) -> Tensor:
    """Metres by which the pelvis is lower than 64 cm above the ground that it stands on."""
    return (0.64 - now.robot.position_w[:, 2] + now.support_height).clamp(min=0)


@reward_term
def run_up(now: Moment) -> Tensor:
    """Speed beyond the command, up to 1.4 m/s, from 0.9 m before a gap. It fades in with widths from 0.35 to 0.65 m."""
    past_edge, width = now.gap
    excess = (now.robot.velocity_w[:, 0] - now.command[:, 0]).clamp(-0.3, 1.4)
    return excess * ((past_edge > -0.9) & (past_edge < 0.2) & ~now.standing) * ((width - 0.35) / 0.3).clamp(0, 1)


@reward_term
def leap(now: Moment) -> Tensor:
    """Over a gap, away from its edges: the squared speed, times how high the pelvis and the lower foot are.

    Without it the robot settles for a lunge, which cannot grow past about 0.8 m.
    """
    past_edge, width = now.gap
    pelvis = ((now.robot.position_w[:, 2] - now.support_height - 0.55) / 0.25).clamp(0, 1)
    feet = ((now.sole_clearance.amin(dim=1) + 0.05) / 0.25).clamp(0, 1)
    over = (past_edge > 0.2) & (past_edge < width - 0.1)
    return (pelvis + feet) / 2 * now.robot.velocity_w[:, 0].clamp(0, 2.5).square() * over
