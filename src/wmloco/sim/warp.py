"""The GPU back end: MuJoCo Warp, whose arrays torch shares. It also runs on a CPU, slowly."""

from collections.abc import Callable
from typing import Any

import mujoco
import mujoco_warp
import torch
import warp
from torch import Tensor

from wmloco.robot.motors import Drive
from wmloco.sim.layout import VARIED_FIELDS, Layout, is_sound
from wmloco.sim.model import Fidelity
from wmloco.sim.slots import fill_slots, slots_overflow
from wmloco.sim.state import Build, ContactOverflowError, RobotState
from wmloco.tensors import select

_CONTACTS = 64  # for each robot
_OVERFLOW = mujoco_warp.OverflowType
_FULL = int(_OVERFLOW.ALL & ~(_OVERFLOW.ITERATIONS | _OVERFLOW.LS_ITERATIONS | _OVERFLOW.BADQACC))
_MOTION = ("qpos", "qvel", "qacc_warmstart", "ctrl")
_DERIVED = ("site_xpos", "site_xquat", "actuator_force", "subtree_com", "sensordata")


class WarpPhysics:
    """Implements `wmloco.sim.state.Physics`. Every world is always stepped; those that should rest are put back."""

    def __init__(self, robots: int, fidelity: Fidelity, drive: Drive, device: torch.device) -> None:
        warp.config.log_level = warp.LOG_WARNING
        self.layout = layout = Layout(fidelity, drive, device)
        self._device = warp.get_device(str(device))
        layout.model.opt.disableflags = mujoco.mjtDisableBit.mjDSBL_NATIVECCD  # boxes then collide as on the CPU
        layout.model.opt.jacobian = mujoco.mjtJacobian.mjJAC_AUTO
        with warp.ScopedDevice(self._device):
            own = dict.fromkeys((*VARIED_FIELDS, "body_subtreemass", "geom_size", "geom_rbound", "geom_aabb"), robots)
            model = mujoco_warp.put_model(layout.model, batch_sizes=own)
            model.opt.warn_overflow = 0
            data = mujoco_warp.make_data(layout.model, robots, nconmax=_CONTACTS, njmax=4 * _CONTACTS + layout.joints)
        self._model, self._data = model, data
        self._fields = {name: warp.to_torch(getattr(model, name)) for name in own}
        self._fields |= {
            name: warp.to_torch(getattr(data, name)) for name in (*_MOTION, *_DERIVED, "geom_xpos", "overflow")
        }
        self._slots = [
            self._fields[name][:, : layout.detail.slots] for name in ("geom_xpos", "geom_size", "geom_rbound")
        ]
        self._fields["qpos"][:] = layout.standing[: layout.model.nq]
        self._step = self._recorded(lambda: mujoco_warp.step(model, data))
        self._pose = self._recorded(lambda: (mujoco_warp.kinematics(model, data), mujoco_warp.com_pos(model, data)))
        self._derived = self._fresh_derived()
        self._delay = torch.zeros(robots, dtype=torch.long, device=device)  # in substeps
        self._overflows = torch.zeros(2, dtype=torch.bool, device=device)  # of the slots, and of the engine

    def rebuild(self, mask: Tensor, build: Build) -> None:
        """The softness of contacts stays that of the nominal mass."""
        self._write(mask, self.layout.varied_fields(build))
        with warp.ScopedDevice(self._device):
            mujoco_warp.set_const(self._model, self._data, mujoco_warp.SetConstGroup.FIXED)
        self._delay = select(mask, self.layout.delay_substeps(build), self._delay)

    def place(self, mask: Tensor, pose: Tensor, velocity: Tensor) -> None:
        qpos, qvel = pose[:, : self.layout.model.nq], torch.nn.functional.pad(velocity, (0, self.layout.model.nv - 3))
        self._write(mask, dict(zip(_MOTION, (qpos, qvel, torch.zeros_like(qvel), qpos[:, 7:]), strict=True)))
        self._pose()
        position, rotation, torque, centre, sensors = self._fresh_derived()
        self._keep(mask, [position, rotation, torch.zeros_like(torque), centre, torch.zeros_like(sensors)])

    def push(self, velocity_w: Tensor) -> None:
        self._fields["qvel"][:, :3] += velocity_w

    def step(self, joint_target: Tensor, boxes: Tensor, running: Tensor) -> Tensor:
        layout, fields = self.layout, self._fields
        crowded = fill_slots(boxes, layout.colliding, self._derived[0], self._derived[1], self._slots)
        fields["geom_aabb"][:, : layout.detail.slots, 1] = self._slots[1]
        before = {name: fields[name].clone() for name in _MOTION}
        target = joint_target[:, : layout.joints]
        for substep in range(layout.detail.substeps + 1):
            self._write(self._delay == substep, {"ctrl": target})
            if substep < layout.detail.substeps:
                self._step()
        self._write(~running, before)
        self._keep(running, self._fresh_derived())
        diverged = ~(is_sound(fields["qpos"], fields["qvel"]) & target.sum(dim=1).isfinite())
        self._overflows |= torch.stack([crowded.any(), (((fields["overflow"] & _FULL) != 0) & ~diverged).any()])
        fields["overflow"].zero_()
        self.place(diverged, layout.standing.expand(len(boxes), -1), boxes.new_zeros(len(boxes), 3))
        return diverged

    def check(self) -> None:
        crowded, full = self._overflows.tolist()
        if crowded:
            raise slots_overflow(self.layout.detail.slots)
        if full:
            raise ContactOverflowError("a robot has more contacts than the physics model has memory for")

    def read(self) -> RobotState:
        return self.layout.robot_state(self._fields["qpos"].clone(), self._fields["qvel"].clone(), *self._derived)

    def state_dict(self) -> dict[str, Any]:
        fields = {name: self._fields[name].clone() for name in (*_MOTION, *VARIED_FIELDS, "body_subtreemass")}
        return {"fields": fields, "delay": self._delay, "derived": list(self._derived)}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for name, values in state["fields"].items():
            self._fields[name].copy_(values)
        device = self._delay.device
        self._delay, self._derived = state["delay"].to(device), [values.to(device) for values in state["derived"]]

    def _recorded(self, work: Callable[[], object]) -> Callable[[], object]:
        """On a GPU, all of `work`'s kernels as one graph. Warp's stream keeps in order with torch's default one."""
        with warp.ScopedDevice(self._device):
            work()
            if not self._device.is_cuda:
                return lambda: _on(self._device, work)
            with warp.ScopedCapture() as capture:
                work()
        return lambda: warp.capture_launch(capture.graph)

    def _write(self, mask: Tensor, values: dict[str, Tensor]) -> None:
        for name, new in values.items():
            self._fields[name].copy_(select(mask, new, self._fields[name]))

    def _keep(self, mask: Tensor, derived: list[Tensor]) -> None:
        self._derived = [select(mask, new, old) for new, old in zip(derived, self._derived, strict=True)]

    def _fresh_derived(self) -> list[Tensor]:
        position, quaternion, torque, centres, sensors = (self._fields[name] for name in _DERIVED)
        w, x, y, z = quaternion.index_select(1, self.layout.sites).unbind(-1)
        halves = [0.5 - y * y - z * z, x * y - w * z, x * z + w * y, x * y + w * z, 0.5 - x * x - z * z, y * z - w * x]
        rotation = 2 * torch.stack([*halves, x * z - w * y, y * z + w * x, 0.5 - x * x - y * y], dim=-1)
        at = position.index_select(1, self.layout.sites)
        return [at, rotation.unflatten(-1, (3, 3)), torque.clone(), centres[:, 1].clone(), sensors.clone()]


def _on(device: Any, work: Callable[[], object]) -> None:
    with warp.ScopedDevice(device):
        work()
