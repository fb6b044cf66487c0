"""The motion prior's discriminator, which tells a policy's motion from the reference's (AMP; Peng et al., 2021)."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from wmloco.nets.layers import mlp
from wmloco.robot import g1
from wmloco.tensors import Constant

WINDOW = 10  # frames that it sees at once
_DEFAULT_POSE = Constant(g1.DEFAULT_POSE)


def motion_frame(
    orientation: Tensor,
    velocity_w: Tensor,
    angular_velocity_b: Tensor,
    joint_position: Tensor,
    joint_velocity: Tensor,
    joints: int,
) -> Tensor:
    """The direction of up, the pelvis's velocities, and the first `joints` joints, scaled to about ±1.

    Reference and policy both pass through this, and the gradient penalty is taken on its output. (N, 9 + 2 joints)
    """
    w, axis = orientation[:, :1], orientation[:, 1:]

    def to_pelvis(vector: Tensor) -> Tensor:
        return vector + 2 * torch.linalg.cross(axis, torch.linalg.cross(axis, vector) - w * vector)

    up = nn.functional.pad(torch.ones_like(w), (2, 0))
    parts = [
        3 * (to_pelvis(up) - up),
        to_pelvis(velocity_w),
        0.4 * angular_velocity_b,
        2 * (joint_position - _DEFAULT_POSE.beside(w))[:, :joints],
        0.15 * joint_velocity[:, :joints],
    ]
    return torch.cat(parts, dim=1)


class Discriminator(nn.Module):
    """Least squares: toward 1 on windows (..., `WINDOW`, frame) of the reference, and toward -1 on the policy's."""

    def __init__(self, frame: int, widths: Sequence[int]) -> None:
        super().__init__()
        self.layers = mlp(WINDOW * frame, [*widths, 1])

    def forward(self, windows: Tensor) -> Tensor:
        return self.layers(windows.flatten(-2))[..., 0]

    def reward(self, windows: Tensor) -> Tensor:
        """max(0, 1 - (D - 1)² / 4)"""
        return (1 - (self(windows) - 1).square() / 4).clamp(min=0)

    def losses(self, reference: Tensor, policy: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
        """The mean squared error, with a `weight` on each of the policy's windows; and the mean squared norm of the
        gradient at the reference's."""
        reference = reference.detach().requires_grad_()
        score = self(reference)
        (slope,) = torch.autograd.grad(score.sum(), reference, create_graph=True)
        fooled = ((self(policy) + 1).square() * weight).sum() / weight.sum().clamp(min=1)
        return ((score - 1).square().mean() + fooled) / 2, slope.square().sum(dim=(1, 2)).mean()
