"""The conversation with a G1: its state, our commands, and the release of its built-in controller."""

import json
import time
from typing import Any, NamedTuple

import numpy as np
from cyclonedds.core import DDSStatus

from wmloco.deploy import messages
from wmloco.deploy.messages import LowCmd, LowState, Request, Response
from wmloco.deploy.network import Network, take
from wmloco.deploy.remote import Remote
from wmloco.errors import WmlocoError
from wmloco.robot import g1

DAMPING = 8.0  # N m s/rad on every joint, with no stiffness
_REPLY_TIMEOUT, _RELEASE_TRIES = 1.0, 5


class Reading(NamedTuple):
    """One state message. Joints are in motor order."""

    time: float  # when it was taken, by `time.monotonic`
    mode_machine: int
    mode_pr: int
    orientation: np.ndarray  # the pelvis IMU's, w first
    angular_velocity_b: np.ndarray
    joint_position: np.ndarray
    joint_velocity: np.ndarray
    temperature: np.ndarray  # (29, 2): casing and winding
    fault_code: np.ndarray
    remote: Remote

    @classmethod
    def of(cls, state: LowState) -> "Reading":
        motors, imu = state.motor_state[: len(g1.JOINTS)], state.imu_state
        measured = imu.quaternion, imu.gyroscope, [m.q for m in motors], [m.dq for m in motors]
        orientation, gyroscope, position, velocity = (np.array(values, np.float32) for values in measured)
        health = np.array([m.temperature for m in motors]), np.array([m.motorstate for m in motors])
        modes, remote = (state.mode_machine, state.mode_pr), Remote.unpack(bytes(state.wireless_remote))
        return cls(time.monotonic(), *modes, orientation, gyroscope, position, velocity, *health, remote)


class Listener:
    """Hears the robot and anyone else who commands it. It cannot command."""

    def __init__(self, network: Network) -> None:
        self._states = network.reader(messages.STATE_TOPIC, LowState)
        self._commands = network.reader(messages.COMMAND_TOPIC, LowCmd, depth=16)
        self._tick: int | None = None
        self.latest: Reading | None = None
        self.damaged = 0

    def poll(self) -> bool:
        """Whether `latest` has just changed. A message counts if its clock has moved and its CRC holds."""
        for state in take(self._states):
            if messages.state_crc(state) != state.crc:
                self.damaged += 1
            elif state.tick != self._tick:
                self._tick, self.latest = state.tick, Reading.of(state)
                return True
        return False

    def other_writers(self) -> set[int]:
        """Who else has sent motor commands since the last call."""
        return {command.sample_info.publication_handle for command in take(self._commands, 16)}


class Motors:
    """The only way in which this package commands motors."""

    def __init__(self, network: Network, mode_machine: int) -> None:
        self._writer, self._mode_machine = network.writer(messages.COMMAND_TOPIC, LowCmd), mode_machine
        zeros = np.zeros(len(g1.JOINTS))
        self._damping = messages.position_command(mode_machine, zeros, zeros, zeros + DAMPING)

    @property
    def heard(self) -> bool:
        """Whether discovery has found any reader of our commands."""
        return bool(self._writer.read_status(DDSStatus.PublicationMatched))

    def hold(self, target: np.ndarray, kp: np.ndarray, kd: np.ndarray) -> None:
        self._writer.write(messages.position_command(self._mode_machine, target, kp, kd))

    def damp(self) -> None:
        self._writer.write(self._damping)


class MotionSwitcher:
    """The robot's service that starts and stops its built-in controller."""

    def __init__(self, network: Network) -> None:
        self._requests = network.writer(messages.REQUEST_TOPIC, Request)
        self._responses = network.reader(messages.RESPONSE_TOPIC, Response, depth=16)

    def active_mode(self) -> str:
        """The name of the built-in controller that is running, or "" if none is."""
        for _ in range(_RELEASE_TRIES):
            if reply := self._call(messages.CHECK_MODE):
                try:
                    return str(json.loads(reply.data)["name"])
                except (KeyError, TypeError, ValueError):
                    raise WmlocoError(f"the robot's motion switcher gave no mode, but {reply.data!r}") from None
        raise WmlocoError("the robot's motion switcher does not answer, so its built-in controller may be running")

    def release(self) -> None:
        for attempt in range(_RELEASE_TRIES):
            if not self.active_mode():
                return
            time.sleep(min(attempt, 1))
            self._call(messages.RELEASE_MODE)
        if mode := self.active_mode():
            raise WmlocoError(f"the robot's built-in controller {mode!r} did not let go")

    def _call(self, api: int) -> Any:
        identity = messages.RequestIdentity(time.time_ns(), api)
        header = messages.RequestHeader(identity, messages.RequestLease(0), messages.RequestPolicy(0, False))
        self._requests.write(Request(header, "{}", []))
        deadline = time.monotonic() + _REPLY_TIMEOUT
        while time.monotonic() < deadline:
            for reply in take(self._responses, 16):
                if reply.header.identity == identity and reply.header.status.code:
                    raise WmlocoError(f"the robot's motion switcher answered with error {reply.header.status.code}")
                if reply.header.identity == identity:
                    return reply
            time.sleep(0.005)
        return None
