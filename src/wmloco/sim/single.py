"""One reference robot whose servos take their gains from each command, and which can hang from a hoist."""

from typing import Literal

import numpy as np
import torch

from wmloco.robot import g1
from wmloco.robot.motors import Drive
from wmloco.sim.cpu import CpuPhysics
from wmloco.sim.layout import KD, KP
from wmloco.sim.state import RobotState
from wmloco.terrain.course import Course

Hoist = Literal["raised", "steadying", "off"]  # steadying holds the robot upright while its feet carry it

_LIFT = 0.06
_STIFFNESS = np.array([4000, 4000, 8000, 1500, 1500, 500])  # along, and then about, x, y and z
_DAMPING = _STIFFNESS / 8


class SingleRobot:
    """It starts on the raised hoist. `step` advances it by `dt`."""

    def __init__(self, course: Course) -> None:
        self._physics = physics = CpuPhysics(1, "reference", Drive())
        physics.substeps = 1
        self.dt: float = physics.layout.model.opt.timestep
        self.boxes = torch.from_numpy(course.boxes)[None]
        self.hoist: Hoist = "raised"
        self._hook = np.array([course.start_x, 0, g1.STANDING_HEIGHT + _LIFT])
        pose = torch.tensor([[*self._hook, *g1.STANDING[3:]]], dtype=torch.float32)
        physics.place(torch.tensor([True]), pose, torch.zeros(1, 3))
        self.servo(g1.DEFAULT_POSE, Drive().gains)

    def servo(self, target: np.ndarray, gains: np.ndarray) -> None:
        """Set the targets (29,), and kp and kd (2, 29). They stay in force until the next call."""
        self._target, self.gains = torch.tensor(target[None]), gains
        self._physics.batch.expand("actuator_gainprm")[0][:, [KP, KD]] = gains.T

    def step(self) -> RobotState:
        batch = self._physics.batch
        held = np.array([1, 1, self.hoist == "raised", 1, 1, 1]) * (self.hoist != "off")
        pose = batch.qpos[0]
        error = np.concatenate([self._hook - pose[:3], -2 * np.sign(pose[3]) * pose[4:7]])
        batch.qfrc_applied[0, :6] = held * (_STIFFNESS * error + [0, 0, g1.GRAVITY * g1.MASS, 0, 0, 0])
        batch.expand("dof_damping")[0, :6] = held * _DAMPING
        self._physics.step(self._target, self.boxes, torch.ones(1, dtype=torch.bool))
        return self._physics.read()
