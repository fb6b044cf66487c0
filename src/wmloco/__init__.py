"""World-model visual locomotion for the Unitree G1.

The names below are imported on first use, so that the robot's controller can run without torch.
"""

import importlib
from typing import TYPE_CHECKING, Any

from wmloco.errors import WmlocoError

if TYPE_CHECKING:
    from wmloco.evaluation.demo import demo
    from wmloco.evaluation.scores import evaluate
    from wmloco.task.reward_sum import reward_term
    from wmloco.training import train

__all__ = ["WmlocoError", "demo", "evaluate", "reward_term", "train"]
_HOMES = {
    "demo": "evaluation.demo",
    "evaluate": "evaluation.scores",
    "reward_term": "task.reward_sum",
    "train": "training",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'wmloco' has no attribute {name!r}")
    return getattr(importlib.import_module(f"wmloco.{_HOMES[name]}"), name)
