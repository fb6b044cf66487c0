"""Reward terms of our own, which let a small policy find a gait in minutes."""

from torch import Tensor

from wmloco.robot.motors import CONTROL_DT
from wmloco.task.commands import RUN
from wmloco.task.moment import Moment
from wmloco.task.reward_sum import reward_term
from wmloco.tensors import Constant
from wmloco.terrain.course import ROLE, Y0, Y1, Role

STANCE_SHARE = 0.55  # of the gait cycle, for each foot
_SHORTER_STANCE = 0.15  # for each m/s of command above 1, so that a walk turns into a run
_FALL_TIME = 0.27  # seconds: the time constant of the body as an inverted pendulum
_FOOT_PHASE = Constant([0.0, 0.5])


def _should_stand_on(now: Moment) -> Tensor:
    share = STANCE_SHARE - _SHORTER_STANCE * (now.command[:, :1] - 1).clamp(0, 1.6)
    return (now.control.phase[:, None] + _FOOT_PHASE.beside(now.boxes)) % 1 < share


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
    """Metres by which the feet are closer than 12 cm sideways; on a beam, by which they are crossed."""
    return (0.12 * (now.ahead.beam_distance >= 0.5) - now.stance_width).clamp(min=0)


@reward_term
def off_beam_centre(now: Moment) -> Tensor:
    """Metres from the centre line of the beam that a foot stands on, so that the stance narrows before it has to."""
    box = now.boxes.gather(1, now.feet.region[..., None].expand(-1, -1, now.boxes.shape[2]))
    offset = now.robot.foot_position_w[..., 1] - (box[..., Y0] + box[..., Y1]) / 2
    return (offset.abs() * (now.contact & (box[..., ROLE] == Role.BEAM))).sum(dim=1)


@reward_term
def beam_balance(now: Moment) -> Tensor:
    """At a beam: metres, up to 0.2, from its centre line to where a foot would have to stop the sway."""
    capture_point = now.robot.centre_of_mass_w[:, 1] + _FALL_TIME * now.mass_velocity_w[:, 1]
    return (capture_point - now.ahead.beam_y).abs().clamp(max=0.2) * now.ahead.at_beam


@reward_term
def crouch(now: Moment) -> Tensor:
    """Metres by which the pelvis is lower than 64 cm above the ground that it stands on."""
    return (0.64 - now.robot.position_w[:, 2] + now.support_height).clamp(min=0)


@reward_term
def pelvis_acceleration(now: Moment) -> Tensor:
    """In m/s², up to 20; nothing at a gap, where a leap needs it."""
    past_edge, width = now.ahead.past_edge, now.ahead.gap_width
    change = (now.robot.velocity_w - now.before.velocity_w).norm(dim=1)
    return (change / CONTROL_DT).clamp(max=20) * ((width < 0.5) | (past_edge < -1))


def _excess_speed(now: Moment) -> Tensor:
    return now.robot.velocity_w[:, 0] - now.command[:, 0]


def _at_gap(now: Moment) -> Tensor:
    """It fades in with widths from 0.35 to 0.65 m."""
    past_edge, width = now.ahead.past_edge, now.ahead.gap_width
    return ((past_edge > -0.9) & ~now.standing) * ((width - 0.35) / 0.3).clamp(0, 1)


@reward_term
def run_up(now: Moment) -> Tensor:
    """Speed beyond the command, up to 1.4 m/s, from 0.9 m before a gap."""
    past_edge = now.ahead.past_edge
    return _excess_speed(now).clamp(-0.3, 1.4) * _at_gap(now) * (past_edge < 0.2)


@reward_term
def sprint(now: Moment) -> Tensor:
    """When told to run, the speed beyond a walk's, up to the command. Away from gaps, half of any speed beyond `RUN`
    counts against a robot that is told to walk. Tracking has no slope that far off."""
    speed, told = now.robot.velocity_w[:, 0], now.command[:, 0]
    haste = (speed - RUN).clamp(min=0) * (_at_gap(now) == 0)
    return (speed.minimum(told) - 0.8).clamp(min=-0.3).where(told > RUN, -haste / 2)


@reward_term
def limbo(now: Moment) -> Tensor:
    """In a run-up: radians of backward lean beyond 0.2, and 4 for each metre by which the pelvis is below 68 cm."""
    w, x, y, z = now.robot.orientation.unbind(1)
    lean, height = 2 * (x * z - w * y), now.robot.position_w[:, 2] - now.support_height
    running_up = (now.command[:, 0] > RUN) & (now.ahead.past_edge < 0)
    return ((lean - 0.2).clamp(min=0) + 4 * (0.68 - height).clamp(min=0)) * running_up


@reward_term
def flight(now: Moment) -> Tensor:
    """1 with both feet in the air, when told to run or over a gap; and there, the pelvis's upward speed too.

    Without it, a fast walk does not turn into a run.
    """
    past_edge = now.ahead.past_edge
    airborne, taking_off = ~now.contact.any(dim=1), (past_edge > -0.2) * _at_gap(now)
    rising = now.robot.velocity_w[:, 2].clamp(-0.5, 1.5) * (past_edge < 0.35)
    return airborne * taking_off.maximum(now.command[:, 0] > RUN) + taking_off * rising


@reward_term
def leeway(now: Moment) -> Tensor:
    """What `linear_tracking` loses by speed beyond the command, from 0.9 m before a gap to its far side."""
    sideways = (-now.robot.velocity_w[:, 1].square() / 0.25).exp()
    return (sideways - now.tracking) * (_excess_speed(now) > 0) * _at_gap(now)


@reward_term
def leap(now: Moment) -> Tensor:
    """Over a gap, away from its edges: the squared speed, times how high the pelvis and the lower foot are.

    Without it the robot settles for a lunge, which cannot grow past about 0.8 m.
    """
    past_edge, width = now.ahead.past_edge, now.ahead.gap_width
    pelvis = ((now.robot.position_w[:, 2] - now.support_height - 0.55) / 0.25).clamp(0, 1)
    feet = ((now.sole_clearance.amin(dim=1) + 0.05) / 0.25).clamp(0, 1)
    over = (past_edge > 0.2) & (past_edge < width - 0.1)
    return (pelvis + feet) / 2 * now.robot.velocity_w[:, 0].clamp(0, 3.5).square() * over


@reward_term
def reach(now: Moment) -> Tensor:
    """From 0.3 m before a gap: the speed, times how nearly the centre of mass would clear it in free flight.

    It pays by the metre, so neither lingering nor leaping farther than the gap needs earns more.
    """
    centre, velocity = now.robot.centre_of_mass_w, now.mass_velocity_w
    lead = centre[:, 0] - now.robot.position_w[:, 0]
    overshoot = lead + now.ahead.overshoot(centre[:, 2] - now.support_height, velocity)
    enough = (1 + (overshoot + 0.1) / 0.8).clamp(0, 1)
    return velocity[:, 0] * enough * _at_gap(now) * (now.ahead.past_edge > -0.3)
