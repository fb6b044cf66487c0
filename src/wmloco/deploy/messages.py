"""Unitree's DDS message types for the G1, and their checksum."""

import struct
import zlib
from dataclasses import dataclass

import numpy as np
from cyclonedds.idl import IdlStruct
from cyclonedds.idl.annotations import autoid, final
from cyclonedds.idl.types import array, float32, int16, int32, int64, sequence, uint32

from wmloco.robot import g1

try:  # Cyclone 11 announces a uint8 as a kind that 0.10 does not know, and a peer on 0.10 then crashes
    from cyclonedds.idl.types import byte as octet
except ImportError:  # in 0.10, uint8 is IDL's octet
    from cyclonedds.idl.types import uint8 as octet

MOTOR_SLOTS = 35
COMMAND_TOPIC, STATE_TOPIC = "rt/lowcmd", "rt/lowstate"
REQUEST_TOPIC, RESPONSE_TOPIC = "rt/api/motion_switcher/request", "rt/api/motion_switcher/response"
CHECK_MODE, RELEASE_MODE = 1001, 1003
PITCH_ROLL_MODE = 0  # mode_pr: ankles and waist as pitch and roll joints, not as their parallel motors


@dataclass
@final
@autoid("sequential")
class MotorCmd(IdlStruct, typename="unitree_hg.msg.dds_.MotorCmd_"):
    mode: octet
    q: float32
    dq: float32
    tau: float32
    kp: float32
    kd: float32
    reserve: uint32


@dataclass
@final
@autoid("sequential")
class LowCmd(IdlStruct, typename="unitree_hg.msg.dds_.LowCmd_"):
    mode_pr: octet
    mode_machine: octet
    motor_cmd: array[MotorCmd, MOTOR_SLOTS]
    reserve: array[uint32, 4]
    crc: uint32


@dataclass
@final
@autoid("sequential")
class ImuState(IdlStruct, typename="unitree_hg.msg.dds_.IMUState_"):
    quaternion: array[float32, 4]
    gyroscope: array[float32, 3]
    accelerometer: array[float32, 3]
    rpy: array[float32, 3]
    temperature: int16


@dataclass
@final
@autoid("sequential")
class MotorState(IdlStruct, typename="unitree_hg.msg.dds_.MotorState_"):
    mode: octet
    q: float32
    dq: float32
    ddq: float32
    tau_est: float32
    temperature: array[int16, 2]  # the casing's and the winding's
    vol: float32
    sensor: array[uint32, 2]
    motorstate: uint32  # a fault code
    reserve: array[uint32, 4]


@dataclass
@final
@autoid("sequential")
class LowState(IdlStruct, typename="unitree_hg.msg.dds_.LowState_"):
    version: array[uint32, 2]
    mode_pr: octet
    mode_machine: octet
    tick: uint32
    imu_state: ImuState  # the pelvis's
    motor_state: array[MotorState, MOTOR_SLOTS]
    wireless_remote: array[octet, 40]
    reserve: array[uint32, 4]
    crc: uint32


@dataclass
@final
@autoid("sequential")
class RequestIdentity(IdlStruct, typename="unitree_api.msg.dds_.RequestIdentity_"):
    id: int64
    api_id: int64


@dataclass
@final
@autoid("sequential")
class RequestLease(IdlStruct, typename="unitree_api.msg.dds_.RequestLease_"):
    id: int64


@dataclass
@final
@autoid("sequential")
class RequestPolicy(IdlStruct, typename="unitree_api.msg.dds_.RequestPolicy_"):
    priority: int32
    noreply: bool


@dataclass
@final
@autoid("sequential")
class RequestHeader(IdlStruct, typename="unitree_api.msg.dds_.RequestHeader_"):
    identity: RequestIdentity
    lease: RequestLease
    policy: RequestPolicy


@dataclass
@final
@autoid("sequential")
class Request(IdlStruct, typename="unitree_api.msg.dds_.Request_"):
    header: RequestHeader
    parameter: str
    binary: sequence[octet]


@dataclass
@final
@autoid("sequential")
class ResponseStatus(IdlStruct, typename="unitree_api.msg.dds_.ResponseStatus_"):
    code: int32


@dataclass
@final
@autoid("sequential")
class ResponseHeader(IdlStruct, typename="unitree_api.msg.dds_.ResponseHeader_"):
    identity: RequestIdentity
    status: ResponseStatus


@dataclass
@final
@autoid("sequential")
class Response(IdlStruct, typename="unitree_api.msg.dds_.Response_"):
    header: ResponseHeader
    data: str
    binary: sequence[octet]


_COMMAND_IMAGE = struct.Struct("<2B2x" + "B3x5fI" * MOTOR_SLOTS + "4I")
_STATE_IMAGE = struct.Struct("<2I2B2xI13fh2x" + "B3x4f2hf7I" * MOTOR_SLOTS + "40B4I")
_BITS_REVERSED = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))


def crc(image: bytes) -> int:
    """CRC-32/MPEG-2 over little-endian words, each from its top bit. zlib's CRC is the same with the bits reversed."""
    reflected = zlib.crc32(np.frombuffer(image, "<u4").byteswap().tobytes().translate(_BITS_REVERSED))
    return int(f"{reflected ^ 0xFFFFFFFF:032b}"[::-1], 2)


def command_crc(command: LowCmd) -> int:
    """The checksum covers the C struct as it lies in memory, not the bytes on the wire."""
    motors = [value for m in command.motor_cmd for value in (m.mode, m.q, m.dq, m.tau, m.kp, m.kd, m.reserve)]
    return crc(_COMMAND_IMAGE.pack(command.mode_pr, command.mode_machine, *motors, *command.reserve))


def state_crc(state: LowState) -> int:
    imu = state.imu_state
    values = [*state.version, state.mode_pr, state.mode_machine, state.tick]
    values += [*imu.quaternion, *imu.gyroscope, *imu.accelerometer, *imu.rpy, imu.temperature]
    for m in state.motor_state:
        values += (m.mode, m.q, m.dq, m.ddq, m.tau_est, *m.temperature, m.vol, *m.sensor, m.motorstate, *m.reserve)
    return crc(_STATE_IMAGE.pack(*values, *state.wireless_remote, *state.reserve))


def position_command(mode_machine: int, target: np.ndarray, kp: np.ndarray, kd: np.ndarray) -> LowCmd:
    """PD targets for the 29 motors; the spare slots are off."""
    values = zip(target.tolist(), kp.tolist(), kd.tolist(), strict=True)
    motors = [MotorCmd(1, q, 0.0, 0.0, stiffness, damping, 0) for q, stiffness, damping in values]
    motors += [MotorCmd(0, 0.0, 0.0, 0.0, 0.0, 0.0, 0)] * (MOTOR_SLOTS - len(g1.JOINTS))
    command = LowCmd(PITCH_ROLL_MODE, mode_machine, motors, [0] * 4, 0)
    command.crc = command_crc(command)
    return command
