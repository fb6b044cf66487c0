"""SOAP: Adam in the eigenbasis of each weight matrix's gradient covariances (Vyas et al., arXiv:2409.11321).

A policy's inputs are strongly correlated (pixels, and frames of history). Adam scales each weight alone and crawls
along the directions that tell such inputs apart; in this basis it does not.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

_BETAS = (0.9, 0.99)
_COVARIANCE_EVERY, _COVARIANCE_DECAY = 3, 0.97
_BASIS_EVERY = 60
_MOST_OUTPUTS = 256  # of a matrix whose outputs are rotated too; inputs always are


class Soap(torch.optim.Optimizer):
    """Parameters that are not matrices get plain Adam."""

    def __init__(self, groups: Iterable[dict[str, Any]]) -> None:
        super().__init__(groups, {})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for parameter in group["params"]:
                if parameter.grad is not None:
                    parameter.sub_(self._direction(parameter.grad, self.state[parameter]), alpha=group["lr"])

    def _direction(self, gradient: Tensor, state: dict[str, Any]) -> Tensor:
        is_matrix = gradient.dim() == 2
        if not state:
            state.update(step=0, mean=torch.zeros_like(gradient), square=torch.zeros_like(gradient))
            for side, size in zip(("left", "right"), gradient.shape if is_matrix else (), strict=False):
                if side == "right" or size <= _MOST_OUTPUTS:
                    state[side] = torch.eye(size).to(gradient)
                    state[f"{side}_covariance"] = gradient.new_zeros(size, size)
        left: Tensor | None = state.get("left")
        state["step"] = step = state["step"] + 1
        rotated = _rotate(gradient, left, state["right"]) if is_matrix else gradient
        state["mean"].lerp_(rotated, 1 - _BETAS[0])
        state["square"].mul_(_BETAS[1]).addcmul_(rotated, rotated, value=1 - _BETAS[1])
        direction = state["mean"] / state["square"].sqrt().add_(1e-9)
        direction *= (1 - _BETAS[1] ** step) ** 0.5 / (1 - _BETAS[0] ** step)
        if not is_matrix:
            return direction
        direction = (direction if left is None else left @ direction) @ state["right"].T
        if step % _COVARIANCE_EVERY == 0:
            if left is not None:
                state["left_covariance"].addmm_(gradient, gradient.T, beta=_COVARIANCE_DECAY)
            state["right_covariance"].addmm_(gradient.T, gradient, beta=_COVARIANCE_DECAY)
        if step % _BASIS_EVERY == 0:
            left, right = None if left is None else _refine_basis(state, "left"), _refine_basis(state, "right")
            state["mean"] = _rotate(state["mean"], left, right)
            state["square"] = _rotate(state["square"], None if left is None else left.square(), right.square())
        return direction


def step_cost(parameter: Tensor) -> int:
    """About the multiplications in one step of a parameter, with an allowance for Python."""
    *outputs, inputs = parameter.shape
    return 10**6 + sum(parameter.numel() * (inputs + size * (size <= _MOST_OUTPUTS)) for size in outputs)


def _rotate(matrix: Tensor, left: Tensor | None, right: Tensor) -> Tensor:
    return (matrix if left is None else left.T @ matrix) @ right


def _refine_basis(state: dict[str, Any], side: str) -> Tensor:
    """One step of power iteration toward the covariance's eigenvectors. Returns the new basis in terms of the old."""
    old, covariance = state[side], state[f"{side}_covariance"]
    stretched = (covariance / covariance.trace().clamp(min=1e-30)) @ old + 1e-9 * old
    order = (old * stretched).sum(dim=0).argsort(descending=True, stable=True)
    state[side] = torch.linalg.qr(stretched[:, order]).Q.contiguous()
    return old.T @ state[side]
