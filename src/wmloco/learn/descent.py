"""Gradient steps for a team: the ranks average their gradients, and share out the optimiser's work."""

from typing import Any

import torch
from torch import Tensor, nn

from wmloco.learn.config import Optimiser
from wmloco.learn.soap import Soap, step_cost
from wmloco.learn.team import Team


class Descent:
    """Each parameter is stepped by one rank, which alone keeps its optimiser state up to date."""

    def __init__(
        self, groups: dict[str, list[nn.Parameter]], optimiser: Optimiser, limit: float, team: Team, decay: float = 0.0
    ) -> None:
        """`limit` is on the norm of each group's gradient, and `decay` is Adam's decoupled weight decay."""
        self.team, self.limit = team, limit
        listed = [{"name": name, "params": group, "lr": 0.0} for name, group in groups.items() if group]
        self.optimiser = (
            Soap(listed) if optimiser == "soap" else torch.optim.AdamW(listed, weight_decay=decay, fused=True)
        )
        self.parameters = [parameter for group in groups.values() for parameter in group]
        self._group_sizes = [sum(parameter.numel() for parameter in group) for group in groups.values() if group]
        self._sizes = [parameter.numel() for parameter in self.parameters]
        costs = [step_cost(parameter) for parameter in self.parameters]
        self._owned, loads = [False] * len(costs), [0] * team.size
        for index in sorted(range(len(costs)), key=lambda index: -costs[index]):
            owner = loads.index(min(loads))
            loads[owner] += costs[index]
            self._owned[index] = owner == team.rank

    def set_rates(self, rates: dict[str, float]) -> None:
        for group in self.optimiser.param_groups:
            group["lr"] = rates[group["name"]]

    def step(self, loss: Tensor) -> bool:
        """One step, with each group's gradient clipped; or none, and False, if a gradient is not finite."""
        gradients = torch.autograd.grad(loss / self.team.size, self.parameters, materialize_grads=True)
        flat = self.team.total(torch.cat([gradient.flatten() for gradient in gradients]))
        groups = flat.split(self._group_sizes)
        norms = torch.stack([group.norm() for group in groups])
        if not norms.isfinite().all():
            return False
        for group, factor in zip(groups, (self.limit / (norms + 1e-6)).clamp(max=1), strict=True):
            group *= factor
        parts = list(zip(self.parameters, flat.split(self._sizes), self._owned, strict=True))
        for parameter, part, owned in parts:
            parameter.grad = part.view_as(parameter) if owned else None
        self.optimiser.step()
        if self.team.size > 1:
            with torch.no_grad():
                for parameter, part, owned in parts:
                    part.copy_(parameter.flatten()) if owned else part.zero_()
                self.team.total(flat)
                for parameter, part, _ in parts:
                    parameter.copy_(part.view_as(parameter))
        return True

    def state_dict(self) -> dict[str, Any]:
        """Every rank must call this; the leader's is complete, and suits a team of any size."""
        saved = self.optimiser.state_dict()
        shares = self.team.gather({index: state for index, state in saved["state"].items() if self._owned[index]})
        return saved | {"state": dict(sorted(item for share in shares for item in share.items()))}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.optimiser.load_state_dict(state)
