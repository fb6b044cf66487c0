"""The G1's motors, and how a policy's actions become their position targets."""

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from wmloco.robot import g1
from wmloco.settings import Settings

CONTROL_DT = 0.02
MAX_YAW_RATE = 1.0  # rad/s, in any command


class Motor(NamedTuple):
    """Driving torque is `peak_torque` at low speed, and at most the line that passes through (`corner_speed`,
    `corner_torque`) and reaches zero at `no_load_speed`."""

    peak_torque: float
    speed_limit: float
    armature: float
    corner_torque: float
    corner_speed: float
    no_load_speed: float

    @property
    def stall_torque(self) -> float:
        """Where the falling line would meet zero speed."""
        return self.corner_torque * self.no_load_speed / (self.no_load_speed - self.corner_speed)


_7520_14 = Motor(88.0, 32.0, 0.01017752, 71.0, 22.63, 35.52)
_7520_22 = Motor(139.0, 20.0, 0.025101925, 111.0, 14.5, 22.7)
_5020 = Motor(25.0, 37.0, 0.003609725, 24.8, 30.86, 40.13)
_5020_PAIR = Motor(50.0, 30.0, 0.00721945, 49.6, 30.86, 40.13)
_4010 = Motor(5.0, 22.0, 0.00425, 4.8, 15.3, 24.76)
_MOTOR_OF = {
    **dict.fromkeys(("hip_pitch", "hip_yaw", "waist_yaw"), _7520_14),
    **dict.fromkeys(("hip_roll", "knee"), _7520_22),
    **dict.fromkeys(("ankle_pitch", "ankle_roll", "waist_roll", "waist_pitch"), _5020_PAIR),
    **dict.fromkeys(("shoulder_pitch", "shoulder_roll", "shoulder_yaw", "elbow", "wrist_roll"), _5020),
    **dict.fromkeys(("wrist_pitch", "wrist_yaw"), _4010),
}
MOTORS = tuple(_MOTOR_OF[g1.joint_kind(joint)] for joint in g1.JOINTS)
PEAK_TORQUE = np.array([motor.peak_torque for motor in MOTORS])
SPEED_LIMIT = np.array([motor.speed_limit for motor in MOTORS])
ARMATURE = np.array([motor.armature for motor in MOTORS])

_BANDWIDTH = 2 * math.pi * 10
# (kp, kd) of joints that hold still. Shoulders and elbows are overdamped, or they would resonate at the step rate.
_HOLDING_GAINS = {"waist": (300.0, 5.0), "shoulder": (40.0, 10.0), "elbow": (40.0, 10.0)}


@dataclass(frozen=True)
class Drive(Settings):
    """Which joints the policy moves. PD control holds the others at the default pose.

    A joint's target is `DEFAULT_POSE + action_scale * action`, clamped to `target_range`.
    """

    joints: Literal["legs", "all"] = "legs"

    @property
    def driven(self) -> int:
        """How many joints, from the first, take actions."""
        return g1.LEG_JOINTS if self.joints == "legs" else len(g1.JOINTS)

    @property
    def sensed(self) -> int:
        """How many joints, from the first, the policy reads. The waist is always among them: it aims the camera."""
        return max(self.driven, g1.LEG_AND_WAIST_JOINTS)

    @property
    def gains(self) -> np.ndarray:
        """kp and kd. A driven rotor has a natural frequency of 10 Hz and a damping ratio of 2. (2, 29)"""
        gains = np.stack([ARMATURE * _BANDWIDTH**2, 4 * ARMATURE * _BANDWIDTH])
        for index in range(self.driven, len(g1.JOINTS)):
            part = g1.joint_kind(g1.JOINTS[index]).partition("_")[0]
            gains[:, index] = _HOLDING_GAINS.get(part, gains[:, index])
        return gains

    @property
    def action_scale(self) -> np.ndarray:
        """Radians for one unit of action: the error that gives a quarter of the peak torque. (29,)"""
        return 0.25 * PEAK_TORQUE / self.gains[0]

    @property
    def target_range(self) -> np.ndarray:
        """Lowest and highest targets: a joint presses on its end stop with at most a quarter of its peak. (2, 29)"""
        return g1.JOINT_RANGE.T + np.outer([-1, 1], self.action_scale)
