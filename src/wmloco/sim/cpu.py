"""The CPU back end: MuJoCo's own batch of simulations, on a pool of threads."""

from typing import Any

import mujoco
import numpy as np
import torch
from mujoco.batch import Batch, SimulationError
from torch import Tensor

from wmloco.errors import WmlocoError
from wmloco.robot import g1
from wmloco.robot.motors import Drive
from wmloco.sim.model import DETAIL, VARIED_FIELDS, Fidelity, build_model, varied_fields
from wmloco.sim.slots import PARKED_Z, fill_slots
from wmloco.sim.state import FEET, PART_SIZE, PARTS, Build, RobotState

_DIVERGED_SPEED = 1e3
_FULL = [int(mujoco.mjtWarning.mjWARN_CONTACTFULL), int(mujoco.mjtWarning.mjWARN_CNSTRFULL)]
_DERIVED = ("site_xpos", "site_xmat", "actuator_force", "subtree_com", "sensordata")


class ContactOverflowError(WmlocoError):
    """A robot touched more than the physics model can hold, so its motion would be wrong."""


class CpuPhysics:
    """Implements `wmloco.sim.state.Physics`, with as many threads as torch has."""

    def __init__(self, robots: int, fidelity: Fidelity, drive: Drive) -> None:
        self.detail = DETAIL[fidelity]
        self.model = build_model(fidelity, drive)
        self.batch = Batch(self.model, robots, torch.get_num_threads())
        self._joints = self.model.nu
        self._qpos, self._qvel, self._ctrl = map(self.batch.bind, ("qpos", "qvel", "ctrl"))
        self._slots = [self.batch.expand(f"geom_{name}")[:, : self.detail.slots] for name in ("pos", "size", "rbound")]
        self._sites = np.array([self.model.site(name).id for name in (*PARTS, "camera")])
        self._colliding = np.array([PARTS.index(name) for name in FEET + tuple(c.name for c in self.detail.capsules)])
        self._bound = {name: self.batch.bind(name) for name in _DERIVED}
        # Our own copy of the derived fields, since the batch's cannot be restored from a checkpoint.
        self._derived = {name: np.zeros(field.shape, np.float32) for name, field in self._bound.items()}
        self._delay = np.zeros(robots, dtype=np.int64)  # in substeps
        self._welded_pose = torch.tensor(g1.DEFAULT_POSE[self._joints :], dtype=torch.float32).expand(robots, -1)

    def rebuild(self, ids: Tensor, build: Build) -> None:
        rows = ids.numpy()
        for name, values in varied_fields(self.model, build).items():
            self.batch.expand(name)[rows] = values
        self.batch.set_const(rows)
        self._delay[rows] = (build.delay.numpy() / self.model.opt.timestep).round()

    def place(self, ids: Tensor, pose: Tensor, velocity: Tensor) -> None:
        rows = ids.numpy()
        self.batch.reset(rows, stage=mujoco.mjtStage.mjSTAGE_NONE.value)
        self._qpos[rows] = pose[:, : self.model.nq].numpy()
        self._ctrl[rows] = self._qpos[rows, 7:]
        self._qvel[rows, :3] = velocity.numpy()
        self._slots[0][rows, :, 2] = PARKED_Z
        self.batch.forward(rows, stage=mujoco.mjtStage.mjSTAGE_POS.value)
        self._copy_derived(rows)
        self._derived["actuator_force"][rows] = self._derived["sensordata"][rows] = 0

    def push(self, velocity_w: Tensor) -> None:
        self._qvel[:, :3] += velocity_w.numpy()

    def step(self, joint_target: Tensor, boxes: Tensor, running: Tensor) -> Tensor:
        position, rotation = self._derived["site_xpos"], self._derived["site_xmat"]
        rotation = rotation.reshape(*position.shape, 3)
        if fill_slots(boxes.numpy(), self._colliding, PART_SIZE, position, rotation, *self._slots):
            raise ContactOverflowError(
                f"a robot touches more than {self.detail.slots} terrain boxes at once; make the course's boxes larger"
            )
        target = joint_target[:, : self._joints].numpy()
        diverged = ~(self._is_sound() & np.isfinite(target).all(axis=1))
        stepped = running.numpy() & ~diverged
        diverged |= self._advance(stepped, self._delay)
        self._ctrl[stepped] = target[stepped]
        diverged |= self._advance(stepped, self.detail.substeps - self._delay)
        if self.batch.warning[:, _FULL, 1].any():
            raise ContactOverflowError("a robot has more contacts than the physics model has memory for")
        self._copy_derived(np.flatnonzero(stepped))
        return torch.from_numpy(diverged | ~self._is_sound())

    def read(self) -> RobotState:
        qpos, qvel = torch.from_numpy(self._qpos).float(), torch.from_numpy(self._qvel).float()
        position, rotation, torque, centres, sensors = (torch.tensor(self._derived[name]) for name in _DERIVED)
        rotation = rotation.unflatten(-1, (3, 3))
        welded = (0, len(g1.JOINTS) - self._joints)
        feet = sensors[:, :8].unflatten(1, (2, 4))
        return RobotState(
            position_w=qpos[:, :3],
            orientation=qpos[:, 3:7],
            velocity_w=qvel[:, :3],
            angular_velocity_b=qvel[:, 3:6],
            joint_position=torch.cat([qpos[:, 7:], self._welded_pose], dim=1),
            joint_velocity=torch.nn.functional.pad(qvel[:, 6:], welded),
            joint_torque=torch.nn.functional.pad(torque, welded),
            centre_of_mass_w=centres[:, 1],
            camera_position_w=position[:, -1],
            camera_rotation_w=rotation[:, -1],
            part_position_w=position[:, :-1],
            part_rotation_w=rotation[:, :-1],
            foot_force_w=feet[..., 1:],
            other_contacts=sensors[:, 10] - feet[..., 0].sum(dim=1),
            trunk_contacts=sensors[:, 8] + sensors[:, 9],
        )

    def state_dict(self) -> dict[str, Any]:
        varied = {name: values for name in VARIED_FIELDS if (values := self.batch.expanded(name)) is not None}
        return {name: torch.tensor(values) for name, values in (self._stored() | varied).items()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for name in state.keys() & VARIED_FIELDS:
            self.batch.expand(name)[:] = state[name].numpy()
        if state.keys() & VARIED_FIELDS:
            self.batch.set_const()
        for name, values in self._stored().items():
            values[:] = state[name].numpy()

    def _stored(self) -> dict[str, np.ndarray]:
        return {"state": self.batch.state, "delay": self._delay, **self._derived}

    def _advance(self, robots: np.ndarray, substeps: np.ndarray) -> np.ndarray:
        """Step each of the chosen robots by its own number of substeps. Returns a mask of those that failed."""
        failed = np.zeros_like(robots)
        for count in np.unique(substeps[robots & (substeps > 0)]).tolist():
            try:
                self.batch.step(robots & (substeps == count), count)
            except SimulationError as error:
                failed[error.ids] = True
        return failed

    def _is_sound(self) -> np.ndarray:
        return (np.abs(self._qvel) < _DIVERGED_SPEED).all(axis=1) & np.isfinite(self._qpos).all(axis=1)

    def _copy_derived(self, rows: np.ndarray) -> None:
        for name, field in self._bound.items():
            values = field[rows]
            self._derived[name][rows] = values[:, self._sites] if name.startswith("site") else values
