"""The reward terms by name, and their weighted sum."""

from collections.abc import Callable, Mapping

import torch
from torch import Tensor

from wmloco.errors import unknown
from wmloco.task.config import PRIOR
from wmloco.task.moment import Moment

Term = Callable[[Moment], Tensor]
TERMS: dict[str, Term] = {}


def reward_term(term: Term) -> Term:
    """Make a function available, under its own name, to the config's table of weights."""
    TERMS[term.__name__] = term
    return term


class RewardSum:
    """The terms that have a weight other than zero."""

    def __init__(self, weights: Mapping[str, float]) -> None:
        for name in weights:
            if name not in (*TERMS, PRIOR):
                raise unknown("reward term", name, (*TERMS, PRIOR))
        self.names = [name for name, weight in weights.items() if weight and name != PRIOR]
        self._terms = [TERMS[name] for name in self.names]
        self._weights = torch.tensor([weights[name] for name in self.names])

    def weighted_terms(self, now: Moment) -> Tensor:
        """Reward per second, by term. (terms, N)"""
        values = [term(now).float() for term in self._terms]
        return self._weights[:, None] * (torch.stack(values) if values else now.boxes.new_zeros(0, len(now.boxes)))
