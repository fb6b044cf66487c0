"""Settings of the task. The defaults are those of the `cpu` preset."""

from dataclasses import dataclass, field
from typing import Annotated, Literal

from wmloco.errors import WmlocoError
from wmloco.robot.motors import CONTROL_DT
from wmloco.settings import NonNegative, Positive, Real, Settings, Share, Within
from wmloco.sim.model import Fidelity

Speed = Annotated[float, Within(0, 5)]
Small = Annotated[float, Within(0, 0.5)]
Payload = Annotated[float, Within(-3, 20)]

PRIOR = "motion_prior"  # a reward that the trainer pays, since it is learned

# Each step earns dt × Σ weight × term. The terms are in `wmloco.task.rewards` and `wmloco.task.shaping`.
CPU_WEIGHTS = {
    "linear_tracking": 3.0,
    "yaw_tracking": 1.0,
    "heading_error": -0.7,
    "no_progress": -2.0,
    "alive": 0.5,
    "action_rate": -0.02,
    "feet_slide": -0.3,
    "stance_foot_tilt": -0.4,
    "hip_deviation": -0.7,
    "roll_pitch_rate": -0.05,
    "pelvis_tilt": -3.0,
    "mechanical_energy": -5e-4,
    "joint_position_limit": -1.0,
    "non_foot_contact": -1.0,
    "stair_boundary": -0.05,
    "riser_penetration": -0.08,
    "sequential_contact": 0.5,
    "stone_contact": 4.0,
    "gait_timing": 0.6,
    "swing_clearance": 0.6,
    "pace": -0.05,
    "overhang": -3.0,
    "hard_landing": -2.0,
    "feet_crossing": -10.0,
    "off_beam_centre": -12.0,
    "beam_balance": -15.0,
    "crouch": -5.0,
    "pelvis_acceleration": -0.05,
    PRIOR: 1.0,
    "sprint": 4.0,
    "flight": 8.0,
    "leeway": 3.0,
    "run_up": 9.0,
    "leap": 16.0,
    "reach": 4.0,
    "limbo": -20.0,
}
SHARES = {"flat": 0.02, "stairs": 0.32, "gap": 0.3, "stones": 0.36}
SHARES |= {"beam": 0.15, "uneven-stones": 0.2, "mixed": 0.3, "leap": 0.3}


@dataclass(frozen=True)
class CommandConfig(Settings):
    """Commands are drawn the same way on every terrain."""

    speed: tuple[Speed, Speed] = (0.7, 1.0)
    slow_share: Share = 0.12  # of episodes, whose speed is between 0.25 m/s and the top of `speed`
    pause_share: Share = 0.2  # of episodes, which stop once on the way, wherever that is
    wait_share: Share = 0.06  # of episodes, which begin by standing, or by turning on the spot
    turn_share: Share = 0.05  # of episodes, which start facing in any direction
    aim_past_goal: tuple[Positive, Positive] = (2.0, 7.0)  # the yaw command turns toward a point this far past the goal


@dataclass(frozen=True)
class CurriculumConfig(Settings):
    """Which terrain each robot practises, and how its level moves after an episode."""

    rule: Literal["success", "tracking"] = "success"
    shares: dict[str, NonNegative] = field(default_factory=lambda: dict(SHARES))
    floors: dict[str, Real] = field(default_factory=dict)  # lowest level, by terrain; reviews still go below it
    ceilings: dict[str, Real] = field(default_factory=lambda: {"gap": 4.4})  # highest level practised, by terrain
    exposure: dict[str, Share] = field(default_factory=dict)  # by terrain, a factor on the run's randomness
    rise: Share = 0.07  # "success" rule: of the terrain's span of levels, for a crossing
    drop: Share = 0.055  # and for a failure
    pull: NonNegative = 1.5  # each robot also moves by this many times the mean move of its terrain's robots
    rise_above: Share = 0.6  # "tracking" rule: up one row above this score
    drop_below: Share = 0.3  # and down one row below this
    review_share: Share = 0.25  # of episodes, which revisit an easier level

    def check(self) -> None:
        if sum(self.shares.values()) <= 0:
            raise WmlocoError("shares must give some robots to at least one terrain")


@dataclass(frozen=True)
class RandomConfig(Settings):
    """How episodes differ from the nominal robot and camera. Draws are uniform: between a pair, or within ± a value."""

    mass: Annotated[float, Within(0, 0.5)] = 0.05  # as a share of every link's
    payload: tuple[Payload, Payload] = (-1.0, 3.0)  # kilograms on the torso
    centre_of_mass: Small = 0.025  # metres, of the torso, along each axis
    friction: tuple[Positive, Positive] = (0.5, 1.25)
    motor_strength: tuple[Positive, Positive] = (0.85, 1.0)  # scales each motor's torque limits
    gains: Small = 0.1  # as a share of each kp and kd
    joint_offset: Small = 0.015  # radians, of each encoder's zero
    action_delay: Annotated[float, Within(0, CONTROL_DT)] = 0.02  # seconds, at most
    imu_tilt: Small = 0.02  # radians, about each level axis
    gyroscope_bias: Small = 0.05  # rad/s
    push: Speed = 0.25  # m/s, forward and sideways
    push_interval: Positive = 5.0  # seconds, on average
    camera_position: Small = 0.01  # metres, along each axis
    camera_angle: Small = 0.02  # radians, about each axis
    field_of_view: Small = 0.02  # as a share of its tangent
    camera_latency: Annotated[float, Within(0, 0.08)] = 0.08  # seconds, at most
    dropped_frames: Share = 0.03  # which repeat the last one
    depth_noise: Small = 0.01  # metres at a depth of 1 m; it grows with the square of depth
    holes: Share = 0.02  # at most, of pixels, which are invalid
    patches: Share = 0.1  # of frames, with an invalid patch of up to 4x4 pixels
    edges: Share = 0.3  # at most, of the pixels at a jump in depth, which are invalid or take their neighbour's


@dataclass(frozen=True)
class TaskConfig(Settings):
    robot: Fidelity = "fast"
    time_limit: Positive = 20.0  # seconds in an episode
    stall_limit: Positive = 2.5  # seconds without 10 cm of progress, while told to move, that end an episode
    finish_hold: NonNegative = 0.0  # seconds that a robot must stay up after the goal line
    sensor_noise: NonNegative = 1.0  # scales the noise on every sensor
    start_speed: Speed = 0.5  # the most with which an episode starts
    depth_shift: Real = 0.0  # the camera sees the course this much farther along than it is
    floor_reward: bool = True  # never below zero, so that ending an episode does not pay
    failure_penalty: NonNegative = 0.5
    commands: CommandConfig = field(default_factory=CommandConfig)
    curriculum: CurriculumConfig = field(default_factory=CurriculumConfig)
    random: RandomConfig = field(default_factory=RandomConfig)
    rewards: dict[str, Real] = field(default_factory=lambda: dict(CPU_WEIGHTS))
