"""The stages of a run, and the motor command of each step. There is no I/O here."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from wmloco.deploy import remote
from wmloco.deploy.link import Reading
from wmloco.deploy.runtime import OnnxPolicy
from wmloco.deploy.safety import Fault
from wmloco.robot import g1

MAX_SPEED = 1.0  # m/s, whatever the policy was trained for
RAMP_TIME = 2.0
_DEAD_ZONE = 0.1  # of each stick
_STANDING_GAINS = np.array([[100, 100, 100, 150, 40, 40], [2, 2, 2, 4, 2, 2]])  # kp and kd of a leg


class Stage(IntEnum):
    """A run only ever moves to the next stage, or ends."""

    WAITING = 0
    DAMPING = 1
    RAMP = 2
    STANDING = 3
    POLICY = 4


_BUTTON_AFTER = {Stage.WAITING: remote.DAMP, Stage.DAMPING: remote.STAND, Stage.STANDING: remote.RUN}
PROMPTS = {
    Stage.WAITING: f"Press {remote.DAMP} for damping. {' or '.join(sorted(remote.STOP))} stops, at any time.",
    Stage.DAMPING: f"Damping. Press {remote.STAND} to ramp to the standing pose.",
    Stage.RAMP: "Ramping.",
    Stage.STANDING: f"Lower the robot until its feet carry it, then press {remote.RUN} to start the policy.",
    Stage.POLICY: f"The policy is running. Hold {remote.MOVE} to move: left stick forward, right stick to turn.",
}


class Hold(NamedTuple):
    target: np.ndarray
    kp: np.ndarray
    kd: np.ndarray


class Pilot:
    """`inputs` holds what the policy was given, or would have been, at the last step."""

    def __init__(self, policy: OnnxPolicy) -> None:
        self.policy, self.card, self.stage = policy, policy.card, Stage.WAITING
        self.inputs: dict[str, np.ndarray] = {}
        self._gains = np.array([self.card.kp, self.card.kd])
        self._standing_gains = np.concatenate([np.tile(_STANDING_GAINS, 2), self._gains[:, g1.LEG_JOINTS :]], axis=1)
        self._pose = self._ramp_start = np.array(self.card.default_pose)
        self._limits = np.array([self.card.lowest_target, self.card.highest_target])
        self._held: frozenset[str] | None = None
        self._state, self._steps = policy.initial_state(1), 0

    def step(self, reading: Reading, depth: np.ndarray) -> Hold | None:
        """What the motors should hold until the next step; None before the ramp."""
        held = reading.remote.held
        pressed, self._held = held - (held if self._held is None else self._held), held
        ramped = self.stage == Stage.RAMP and self._steps * self.card.control_dt >= RAMP_TIME
        if ramped or _BUTTON_AFTER.get(self.stage) in pressed:
            self.stage, self._steps, self._ramp_start = Stage(self.stage + 1), 0, reading.joint_position
        self.inputs = {
            "first": np.array([self._steps == 0]),
            "command": self._command(reading.remote)[None],
            "orientation": reading.orientation[None],
            "angular_velocity_b": reading.angular_velocity_b[None],
            "joint_position": reading.joint_position[None],
            "joint_velocity": reading.joint_velocity[None],
            "depth": depth[None],
        }
        self._steps += 1
        if self.stage <= Stage.DAMPING:
            return None
        # The policy also runs, unheeded, in the stages before its own, so that its first real step is not a slow one.
        target, self._state = self.policy.step(self.inputs, self._state)
        if self.stage == Stage.POLICY:
            if not (np.isfinite(target).all() and np.isfinite(self._state).all()):
                raise Fault("the policy's output holds a NaN or an infinity")
            return Hold(target[0].clip(*self._limits), *self._gains)
        done = min(self._steps * self.card.control_dt / RAMP_TIME, 1.0) if self.stage == Stage.RAMP else 1.0
        blend = done * done * (3 - 2 * done)
        return Hold(
            (self._ramp_start + blend * (self._pose - self._ramp_start)).clip(*self._limits), *self._standing_gains
        )

    def _command(self, operator: remote.Remote) -> np.ndarray:
        sticks = np.clip([operator.forward, operator.turn], [0, -1], 1) * (remote.MOVE in operator.held)
        sticks *= np.abs(sticks).max() > _DEAD_ZONE
        return (sticks * [min(MAX_SPEED, self.card.max_speed), self.card.max_yaw_rate]).astype(np.float32)
