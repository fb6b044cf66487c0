"""The CPU back end: MuJoCo's own batch of simulations, on a pool of threads."""

from typing import Any

import mujoco
import numpy as np
import torch
from mujoco.batch import Batch, SimulationError
from torch import Tensor

from wmloco.machine import cores
from wmloco.robot.motors import Drive
from wmloco.sim.layout import VARIED_FIELDS, Layout, is_sound
from wmloco.sim.model import Fidelity
from wmloco.sim.slots import PARKED_Z, fill_slots, slots_overflow
from wmloco.sim.state import Build, ContactOverflowError, RobotState
from wmloco.tensors import select

_FULL = [int(mujoco.mjtWarning.mjWARN_CONTACTFULL), int(mujoco.mjtWarning.mjWARN_CNSTRFULL)]
_DERIVED = ("site_xpos", "site_xmat", "actuator_force", "subtree_com", "sensordata")


class CpuPhysics:
    """Implements `wmloco.sim.state.Physics`; by default, on all cores."""

    def __init__(self, robots: int, fidelity: Fidelity, drive: Drive, threads: int | None = None) -> None:
        self.layout = layout = Layout(fidelity, drive, torch.device("cpu"))
        self.substeps = layout.detail.substeps
        self.batch = batch = Batch(layout.model, robots, threads or cores())
        self._qpos, self._qvel, self._ctrl = (torch.from_numpy(batch.bind(name)) for name in ("qpos", "qvel", "ctrl"))
        geoms = (torch.from_numpy(batch.expand(f"geom_{name}")) for name in ("pos", "size", "rbound"))
        self._slots = [values[:, : layout.detail.slots] for values in geoms]
        self._bound = [batch.bind(name) for name in _DERIVED]
        # Our own copy of the derived fields, since the batch's cannot be restored from a checkpoint.
        self._derived = [torch.zeros_like(values) for values in self._fresh_derived(slice(None))]
        self._delay = torch.zeros(robots, dtype=torch.long)  # in substeps

    def rebuild(self, mask: Tensor, build: Build) -> None:
        ids = mask.nonzero()[:, 0]
        chosen = Build(*(values[ids] for values in build))
        for name, values in self.layout.varied_fields(chosen).items():
            self.batch.expand(name)[ids.numpy()] = values.numpy()
        self.batch.set_const(ids.numpy())
        self._delay[ids] = self.layout.delay_substeps(chosen)

    def place(self, mask: Tensor, pose: Tensor, velocity: Tensor) -> None:
        ids = mask.nonzero()[:, 0]
        self.batch.reset(ids.numpy(), stage=mujoco.mjtStage.mjSTAGE_NONE.value)
        self._qpos[ids] = pose[ids, : self._qpos.shape[1]].double()
        self._ctrl[ids], self._qvel[ids, :3] = self._qpos[ids, 7:], velocity[ids].double()
        self._slots[0][ids, :, 2] = PARKED_Z
        self.batch.forward(ids.numpy(), stage=mujoco.mjtStage.mjSTAGE_POS.value)
        position, rotation, torque, centre, sensors = self._fresh_derived(ids.numpy())
        placed = position, rotation, torch.zeros_like(torque), centre, torch.zeros_like(sensors)
        self._derived = [old.index_copy(0, ids, new) for old, new in zip(self._derived, placed, strict=True)]

    def push(self, velocity_w: Tensor) -> None:
        self._qvel[:, :3] += velocity_w

    def step(self, joint_target: Tensor, boxes: Tensor, running: Tensor) -> Tensor:
        if fill_slots(boxes, self.layout.colliding, self._derived[0], self._derived[1], self._slots).any():
            raise slots_overflow(self.layout.detail.slots)
        target = joint_target[:, : self.layout.joints]
        diverged = ~(is_sound(self._qpos, self._qvel) & target.sum(dim=1).isfinite())
        stepped = running & ~diverged
        self._advance(stepped, self._delay, diverged)
        self._ctrl[:] = select(stepped, target, self._ctrl)
        self._advance(stepped, self.substeps - self._delay, diverged)
        if self.batch.warning[:, _FULL, 1].any():
            raise ContactOverflowError("a robot has more contacts than the physics model has memory for")
        idle, fresh = (~stepped).nonzero()[:, 0], self._fresh_derived(slice(None))
        self._derived = [new.index_copy_(0, idle, old[idle]) for old, new in zip(self._derived, fresh, strict=True)]
        diverged |= ~is_sound(self._qpos, self._qvel)
        if diverged.any():
            self.place(diverged, self.layout.standing.expand(len(diverged), -1), torch.zeros(len(diverged), 3))
        return diverged

    def check(self) -> None:
        """`step` has raised already."""

    def read(self) -> RobotState:
        return self.layout.robot_state(self._qpos.float(), self._qvel.float(), *self._derived)

    def state_dict(self) -> dict[str, Any]:
        varied = {name: values for name in VARIED_FIELDS if (values := self.batch.expanded(name)) is not None}
        arrays = {name: torch.tensor(values) for name, values in ({"state": self.batch.state} | varied).items()}
        return arrays | {"delay": self._delay.clone(), "derived": list(self._derived)}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for name in state.keys() & VARIED_FIELDS:
            self.batch.expand(name)[:] = state[name].numpy()
        if state.keys() & VARIED_FIELDS:
            self.batch.set_const()
        self.batch.state[:], self._delay, self._derived = state["state"].numpy(), state["delay"], state["derived"]

    def _advance(self, robots: Tensor, substeps: Tensor, failed: Tensor) -> None:
        """Step each of the chosen robots by its own number of substeps, and mark those that fail."""
        counts = (substeps * robots).numpy()
        for count in np.flatnonzero(np.bincount(counts)[1:]).tolist():
            try:
                self.batch.step(counts == count + 1, count + 1)
            except SimulationError as error:
                failed[error.ids] = True

    def _fresh_derived(self, rows: np.ndarray | slice) -> list[Tensor]:
        position, rotation, torque, centres, sensors = (values[rows] for values in self._bound)
        fields = (torch.from_numpy(v.astype(np.float32)) for v in (position, rotation, torque, centres[:, 1], sensors))
        at, turn, *rest = fields
        sites = self.layout.sites
        return [at.index_select(1, sites), turn.index_select(1, sites).unflatten(2, (3, 3)), *rest]
