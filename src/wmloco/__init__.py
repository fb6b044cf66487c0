"""World-model visual locomotion for the Unitree G1.

The names below are imported on first use, so that the robot's controller can run without torch.
"""

import importlib
from typing import TYPE_CHECKING, Any

from wmloco.errors import WmlocoError

if TYPE_CHECKING:
    from wmloco.benchmarks.suite import bench
    from wmloco.deploy.controller import run_controller
    from wmloco.deploy.log import read_log, replay
    from wmloco.evaluation.demo import demo
    from wmloco.evaluation.diagnostics import diagnose
    from wmloco.evaluation.scores import evaluate
    from wmloco.learn.export import export
    from wmloco.rehearsal.session import sim_robot
    from wmloco.research.report import report
    from wmloco.research.study import study
    from wmloco.task.reward_sum import reward_term
    from wmloco.training import train
    from wmloco.viewer.play import play

__all__ = [
    "WmlocoError",
    "bench",
    "demo",
    "diagnose",
    "evaluate",
    "export",
    "play",
    "read_log",
    "replay",
    "report",
    "reward_term",
    "run_controller",
    "sim_robot",
    "study",
    "train",
]
_HOMES = {
    "bench": "benchmarks.suite",
    "demo": "evaluation.demo",
    "evaluate": "evaluation.scores",
    "export": "learn.export",
    "read_log": "deploy.log",
    "replay": "deploy.log",
    "reward_term": "task.reward_sum",
    "run_controller": "deploy.controller",
    "sim_robot": "rehearsal.session",
    "train": "training",
    "diagnose": "evaluation.diagnostics",
    "report": "research.report",
    "study": "research.study",
    "play": "viewer.play",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'wmloco' has no attribute {name!r}")
    try:
        return getattr(importlib.import_module(f"wmloco.{_HOMES[name]}"), name)
    except ModuleNotFoundError as error:
        extra = "[robot]" if error.name == "cyclonedds" else ""
        raise WmlocoError(f'{error.name} is not installed; in the checkout, run pip install ".{extra}"') from None
