"""What passes between a robot and its policy at each control step. The array type is the caller's."""

from typing import Generic, TypeVar

from typing_extensions import NamedTuple  # generic in Python 3.10 too

from wmloco.robot import g1
from wmloco.robot.camera import View

Array = TypeVar("Array")


class Sensors(NamedTuple, Generic[Array]):
    """All that the policy is given: only what the real robot measures, and the operator's command."""

    first: Array  # (N,) bool: an episode starts here, so the policy forgets its past
    command: Array  # (N, 2): forward speed in m/s, and yaw rate in rad/s
    orientation: Array  # (N, 4): the pelvis IMU's quaternion, w first
    angular_velocity_b: Array  # (N, 3): its gyroscope
    joint_position: Array  # (N, 29)
    joint_velocity: Array  # (N, 29)
    depth: Array | None  # (N, rows, columns) in metres; needed at an episode's first step and every fifth after


def sensor_shapes(view: View) -> dict[str, tuple[int, ...]]:
    """One robot's, for the fields of `Sensors` after the first."""
    joints = (len(g1.JOINTS),)
    return dict(zip(Sensors._fields[1:], [(2,), (4,), (3,), joints, joints, view.shape], strict=True))


class Control(NamedTuple, Generic[Array]):
    """What the policy answers. The robot needs only the targets; rewards also read the rest."""

    joint_target: Array  # (N, 29), clamped
    action: Array  # (N, driven joints), before scaling and clamping
    pace: Array  # (N,): the action that bends the gait clock's rate; zero without a clock
    phase: Array  # (N,): the gait clock in [0, 1), at the end of this step; the left foot lands at 0
