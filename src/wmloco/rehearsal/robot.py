"""The simulated robot's side of the conversation."""

import json
import math

import numpy as np
import torch

from wmloco.deploy import cameras, messages
from wmloco.deploy.cameras import SimulatedFrame
from wmloco.deploy.frames import Intrinsics
from wmloco.deploy.messages import ImuState, LowCmd, LowState, MotorState, Request, Response
from wmloco.deploy.network import Network, take
from wmloco.deploy.remote import Remote
from wmloco.errors import WmlocoError
from wmloco.learn.tuning import keep_freed_memory
from wmloco.robot import g1
from wmloco.sim.depth import DepthCamera, Scene
from wmloco.sim.single import SingleRobot
from wmloco.terrain.course import Course

LENS = Intrinsics(
    cameras.WIDTH, cameras.HEIGHT, fx=240.13, fy=240.13, cx=239.68, cy=132.76, scale=0.001
)  # a real unit's
FRAME_RATE = 30  # each frame is sent as the next is taken, so it is 33 to 67 ms old when the policy reads it
_BUILT_IN = "ai"
_LIMP = np.array([[0.0], [0.1]]).repeat(len(g1.JOINTS), axis=1)


class SimulatedG1:
    """Like the real one, it heeds commands only once its built-in controller is released, and only those with its
    variant and a good CRC; and the last one stays in force. It has no feed-forward torque or velocity."""

    def __init__(self, network: Network, course: Course) -> None:
        if not network.address.simulated:
            raise WmlocoError("a simulated robot runs on loopback only")
        keep_freed_memory()
        self.body, self.remote, self.mode = SingleRobot(course), Remote(), _BUILT_IN
        self.steps, self.commands_heeded, self.state = 0, 0, self.body.step()
        self._camera, self._frames = DepthCamera(LENS.rays()), 0
        self._exposed = self.pixels()
        self._state_writer = network.writer(messages.STATE_TOPIC, LowState)
        self._frame_writer = network.writer(cameras.SIMULATED_TOPIC, SimulatedFrame)
        self._response_writer = network.writer(messages.RESPONSE_TOPIC, Response)
        self._commands = network.reader(messages.COMMAND_TOPIC, LowCmd)
        self._requests = network.reader(messages.REQUEST_TOPIC, Request, depth=8)

    @property
    def time(self) -> float:
        return self.steps * self.body.dt

    def step(self) -> None:
        """One physics step, with the messages that go with it."""
        for request in take(self._requests, 8):
            self._answer(request)
        for command in take(self._commands):
            self.heed(command)
        self.state = self.body.step()
        self.steps += 1
        self.send_state(self.low_state())
        if self.time * FRAME_RATE >= self._frames:
            self._frames += 1
            self.send_frame(self._exposed)
            self._exposed = self.pixels()

    def heed(self, command: LowCmd) -> None:
        fits = (command.mode_machine, command.mode_pr) == (g1.MODE_MACHINE, messages.PITCH_ROLL_MODE)
        if fits and not self.mode and command.crc == messages.command_crc(command):
            values = np.array([(m.q, m.kp * m.mode, m.kd * m.mode) for m in command.motor_cmd[: len(g1.JOINTS)]]).T
            self.body.servo(values[0], values[1:])
            self.commands_heeded += 1

    def low_state(self) -> LowState:
        """Without its CRC. The accelerometer and the motors' accelerations are not simulated."""
        robot = self.state
        joints = zip(
            *(v[0].tolist() for v in (robot.joint_position, robot.joint_velocity, robot.joint_torque)), strict=True
        )
        motors = [MotorState(1, q, dq, 0.0, torque, [35, 40], 48.0, [0, 0], 0, [0] * 4) for q, dq, torque in joints]
        motors += [MotorState(0, 0.0, 0.0, 0.0, 0.0, [0, 0], 0.0, [0, 0], 0, [0] * 4)] * (
            messages.MOTOR_SLOTS - len(motors)
        )
        w, x, y, z = quaternion = robot.orientation[0].tolist()
        roll, yaw = (math.atan2(2 * (w * a + y * b), 1 - 2 * (a * a + y * y)) for a, b in ((x, z), (z, x)))
        angles = [roll, math.asin(max(min(2 * (w * y - x * z), 1), -1)), yaw]
        imu = ImuState(quaternion, robot.angular_velocity_b[0].tolist(), [0.0] * 3, angles, 40)
        modes, tick = (messages.PITCH_ROLL_MODE, g1.MODE_MACHINE), round(1000 * self.time) % 2**32
        return LowState([0, 0], *modes, tick, imu, motors, self.remote.pack(), [0] * 4, 0)

    def pixels(self) -> np.ndarray:
        """A raw frame: (270, 480) uint16 millimetres."""
        depth = self._camera.render(Scene.of(self.state), self.body.boxes, torch.ones(1))[0]
        return depth.div_(LENS.scale).round_().numpy().astype(np.uint16)

    def send_state(self, state: LowState) -> None:
        state.crc = messages.state_crc(state)
        self._state_writer.write(state)

    def send_frame(self, pixels: np.ndarray) -> None:
        self._frame_writer.write(SimulatedFrame(self._frames, list(LENS[2:]), pixels.tobytes()))

    def _answer(self, request: Request) -> None:
        identity = request.header.identity
        if identity.api_id == messages.RELEASE_MODE and self.mode:
            self.mode = ""
            self.body.servo(g1.DEFAULT_POSE, _LIMP)
        status = messages.ResponseStatus(int(identity.api_id not in (messages.CHECK_MODE, messages.RELEASE_MODE)))
        self._response_writer.write(
            Response(messages.ResponseHeader(identity, status), json.dumps({"name": self.mode}), [])
        )
