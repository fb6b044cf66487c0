"""Where things are in a MuJoCo model's arrays. Both back ends read and vary their robots through this."""

import torch
from torch import Tensor
from torch.nn.functional import pad

from wmloco.robot import g1
from wmloco.robot.motors import Drive
from wmloco.sim.model import DETAIL, Fidelity, build_model
from wmloco.sim.state import FEET, PARTS, STANDING, Build, RobotState

VARIED_FIELDS = ("body_mass", "body_inertia", "body_ipos", "geom_friction", "actuator_gainprm", "actuator_forcerange")
RESISTANCE, KP, KD = 0, 4, 6  # where a DC motor keeps them in its gainprm
_DIVERGED_SPEED = 1e3


class Layout:
    """One model, and its constants on one device."""

    def __init__(self, fidelity: Fidelity, drive: Drive, device: torch.device) -> None:
        self.detail, self.model = DETAIL[fidelity], build_model(fidelity, drive)
        model, names = self.model, FEET + tuple(capsule.name for capsule in self.detail.capsules)
        self.joints: int = model.nu
        self.sites = torch.tensor([model.site(name).id for name in (*PARTS, "camera")], device=device)
        self.colliding = torch.tensor([PARTS.index(name) for name in names], device=device)
        self.standing = STANDING.beside(self.sites)
        self._nominal = [torch.tensor(getattr(model, name), device=device) for name in VARIED_FIELDS]
        self._torso = model.body(g1.TORSO).id

    def varied_fields(self, build: Build) -> dict[str, Tensor]:
        """Each robot's own values of the `VARIED_FIELDS`. (N, ...)"""
        fields = [values.repeat(len(build.mass), *[1] * values.dim()) for values in self._nominal]
        mass, inertia, centre, friction, motor, torque = fields
        strength, gains = build.strength[:, : self.joints], build.gains[..., : self.joints]
        mass *= build.mass[:, None]
        inertia *= build.mass[:, None, None]
        mass[:, self._torso] += build.payload
        centre[:, self._torso] += build.torso_shift
        friction[..., 0] = build.friction[:, None]
        motor[..., RESISTANCE] /= strength
        motor[..., KP] *= gains[:, 0]
        motor[..., KD] *= gains[:, 1]
        torque *= strength[..., None]
        return dict(zip(VARIED_FIELDS, fields, strict=True))

    def delay_substeps(self, build: Build) -> Tensor:
        return (build.delay / self.model.opt.timestep).round().long()

    def robot_state(
        self,
        qpos: Tensor,
        qvel: Tensor,
        position: Tensor,
        rotation: Tensor,
        torque: Tensor,
        centre: Tensor,
        sensors: Tensor,
    ) -> RobotState:
        """`position` and `rotation` are those of the `sites`, and `centre` is the centre of mass."""
        welded, feet = (0, len(g1.JOINTS) - self.joints), sensors[:, :8].unflatten(1, (2, 4))
        return RobotState(
            position_w=qpos[:, :3],
            orientation=qpos[:, 3:7],
            velocity_w=qvel[:, :3],
            angular_velocity_b=qvel[:, 3:6],
            joint_position=torch.cat([qpos[:, 7:], self.standing[qpos.shape[1] :].expand(len(qpos), -1)], dim=1),
            joint_velocity=pad(qvel[:, 6:], welded),
            joint_torque=pad(torque, welded),
            centre_of_mass_w=centre,
            camera_position_w=position[:, -1],
            camera_rotation_w=rotation[:, -1],
            part_position_w=position[:, :-1],
            part_rotation_w=rotation[:, :-1],
            foot_force_w=feet[..., 1:],
            other_contacts=sensors[:, 10] - feet[..., 0].sum(dim=1),
            trunk_contacts=sensors[:, 8] + sensors[:, 9],
        )


def is_sound(qpos: Tensor, qvel: Tensor) -> Tensor:
    """Which robots' simulations have not diverged. (N,)"""
    return (qvel.abs().amax(dim=1) < _DIVERGED_SPEED) & qpos.sum(dim=1).isfinite()
