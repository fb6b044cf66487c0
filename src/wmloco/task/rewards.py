"""The paper's reward terms. Each maps a `Moment` to one value for each robot; the weights are in the config.

We know the terms' names and weights. Beyond the two tracking kernels and the terrain terms, the formulas are ours.
"""

import torch
from torch import Tensor

from wmloco.robot import g1, motors
from wmloco.sim.state import PARTS
from wmloco.task.moment import Moment
from wmloco.task.reward_sum import reward_term
from wmloco.tensors import Constant

_DEFAULT_POSE, _PEAK_TORQUE, _SPEED_LIMIT = map(Constant, (g1.DEFAULT_POSE, motors.PEAK_TORQUE, motors.SPEED_LIMIT))
_MID_RANGE, _HALF_RANGE = Constant(g1.JOINT_RANGE.mean(axis=1)), Constant(g1.JOINT_RANGE @ [-0.5, 0.5])
_HIPS = Constant([i for i, joint in enumerate(g1.JOINTS) if g1.joint_kind(joint) in ("hip_roll", "hip_yaw")])
_TORSO = PARTS.index("torso")


@reward_term
def linear_tracking(now: Moment) -> Tensor:
    """exp(-e² / 0.25) for the error in horizontal velocity."""
    return now.tracking


@reward_term
def yaw_tracking(now: Moment) -> Tensor:
    """exp(-e² / 0.25) for the error in yaw rate."""
    return torch.exp(-(now.robot.angular_velocity_b[:, 2] - now.command[:, 1]).square() / 0.25)


@reward_term
def heading_error(now: Moment) -> Tensor:
    """Radians between the heading and the aim, up to 1."""
    return now.heading_error.abs().clamp(max=1)


@reward_term
def no_progress(now: Moment) -> Tensor:
    """1 after 0.8 s without 10 cm of progress, while told to move."""
    return (now.stalled > 0.8) & (now.command[:, 0] > 0)


@reward_term
def alive(now: Moment) -> Tensor:
    """Always 1."""
    return torch.ones_like(now.stalled)


@reward_term
def standing_pose_anchor(now: Moment) -> Tensor:
    """At zero command, exp(-squared distance from the default pose)."""
    return torch.exp(-standing_pose_error(now)) * now.standing


@reward_term
def standing_pose_error(now: Moment) -> Tensor:
    """At zero command, the squared distance from the default pose."""
    return (now.robot.joint_position - _DEFAULT_POSE.beside(now.boxes)).square().sum(dim=1) * now.standing


@reward_term
def standing_feet_down(now: Moment) -> Tensor:
    """At zero command, 1 while both feet are down."""
    return now.contact.all(dim=1) & now.standing


@reward_term
def action_rate(now: Moment) -> Tensor:
    """The squared change in action."""
    return (now.control.action - now.previous_action).square().sum(dim=1)


@reward_term
def feet_air_time(now: Moment) -> Tensor:
    """While walking, the seconds spent so far on one foot, up to 0.4."""
    return now.contact_time.amin(dim=1).clamp(max=0.4) * (now.contact.sum(dim=1) == 1) * ~now.standing


@reward_term
def feet_slide(now: Moment) -> Tensor:
    """The horizontal speed of stance feet, up to 2 m/s each."""
    return (now.foot_velocity_w[..., :2].norm(dim=-1).clamp(max=2) * now.contact).sum(dim=1)


@reward_term
def stance_foot_tilt(now: Moment) -> Tensor:
    """The squared sine of each stance foot's tilt."""
    return ((1 - now.robot.foot_rotation_w[..., 2, 2].square()) * now.contact).sum(dim=1)


@reward_term
def stance_foot_off_plane(now: Moment) -> Tensor:
    """The share of each stance sole that is not on the top that it stands on."""
    return ((1 - now.feet.share) * now.contact).sum(dim=1)


@reward_term
def feet_spacing(now: Moment) -> Tensor:
    """1 while the feet are at least 12 cm apart sideways, falling off as they close."""
    return torch.exp(-(0.12 - now.stance_width).clamp(min=0) / 0.05)


@reward_term
def hip_deviation(now: Moment) -> Tensor:
    """Squared hip roll and yaw."""
    return now.robot.joint_position[:, _HIPS.beside(now.boxes)].square().sum(dim=1)


@reward_term
def upper_body_deviation(now: Moment) -> Tensor:
    """The distance of the waist and arms from the default pose, summed over joints."""
    return (now.robot.joint_position - _DEFAULT_POSE.beside(now.boxes))[:, g1.LEG_JOINTS :].abs().sum(dim=1)


@reward_term
def roll_pitch_rate(now: Moment) -> Tensor:
    """The pelvis's squared roll and pitch rates."""
    return now.robot.angular_velocity_b[:, :2].square().sum(dim=1)


@reward_term
def torso_tilt(now: Moment) -> Tensor:
    """The squared sine of the torso's tilt."""
    return 1 - now.robot.part_rotation_w[:, _TORSO, 2, 2].square()


@reward_term
def pelvis_tilt(now: Moment) -> Tensor:
    """The squared sine of the pelvis's tilt."""
    return 1 - now.robot.uprightness.square()


@reward_term
def torque(now: Moment) -> Tensor:
    """Squared joint torques."""
    return now.robot.joint_torque.square().sum(dim=1)


@reward_term
def joint_acceleration(now: Moment) -> Tensor:
    """Squared joint accelerations."""
    return ((now.robot.joint_velocity - now.before.joint_velocity) / motors.CONTROL_DT).square().sum(dim=1)


@reward_term
def joint_velocity(now: Moment) -> Tensor:
    """Squared joint velocities."""
    return now.robot.joint_velocity.square().sum(dim=1)


@reward_term
def mechanical_energy(now: Moment) -> Tensor:
    """Σ |τ q̇|, in watts."""
    return (now.robot.joint_torque * now.robot.joint_velocity).abs().sum(dim=1)


@reward_term
def joint_position_limit(now: Moment) -> Tensor:
    """Radians beyond the middle 95% of each joint's range."""
    return (
        ((now.robot.joint_position - _MID_RANGE.beside(now.boxes)).abs() - 0.95 * _HALF_RANGE.beside(now.boxes))
        .clamp(min=0)
        .sum(dim=1)
    )


@reward_term
def joint_velocity_limit(now: Moment) -> Tensor:
    """Speed beyond 90% of each joint's limit, up to 1 rad/s each."""
    return (now.robot.joint_velocity.abs() - 0.9 * _SPEED_LIMIT.beside(now.boxes)).clamp(0, 1).sum(dim=1)


@reward_term
def torque_limit(now: Moment) -> Tensor:
    """Torque beyond 80% of each joint's peak."""
    return (now.robot.joint_torque.abs() - 0.8 * _PEAK_TORQUE.beside(now.boxes)).clamp(min=0).sum(dim=1)


@reward_term
def non_foot_contact(now: Moment) -> Tensor:
    """1 while anything but a foot touches the terrain, or the legs touch each other."""
    return now.robot.other_contacts > 0


@reward_term
def stair_boundary(now: Moment) -> Tensor:
    """Foot points beside the stairs, so that walking around them does not pay."""
    return now.feet.beside_stairs.sum(dim=1)


@reward_term
def riser_penetration(now: Moment) -> Tensor:
    """Foot points inside a riser's slab, whose top 4 cm is exempt so that an oblique landing is not a strike."""
    return now.feet.in_riser.sum(dim=1)


@reward_term
def sequential_contact(now: Moment) -> Tensor:
    """Treads and platforms used in order, by alternate feet: see `SequentialContact`."""
    return now.sequential_score


@reward_term
def stone_contact(now: Moment) -> Tensor:
    """Each stone's centre, used once by the foot of its lane: see `StoneContact`."""
    return now.stone_score
