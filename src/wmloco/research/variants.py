"""The changes to a config that a study tries, by name."""

from typing import Any

from wmloco.learn.config import Config
from wmloco.task.config import CPU_WEIGHTS, PRIOR

_TERRAIN_REWARDS = ("stair_boundary", "riser_penetration", "sequential_contact", "stone_contact")


def ablations(config: Config) -> dict[str, dict[str, Any]]:
    """Of WM-LOCO. Without experts, one network has the width of them all."""
    widths = [width * config.policy.experts for width in config.policy.expert_layers]
    return {
        "no-world-model-loss": {"learn": {"world_model_weight": 0}},
        "no-experts": {"policy": {"experts": 1, "expert_layers": widths}},
        "no-history": {"policy": {"history": 1}},
        "no-terrain-rewards": {"task": {"rewards": dict.fromkeys(_TERRAIN_REWARDS, 0)}},
        "with-motion-prior": {"task": {"rewards": {PRIOR: CPU_WEIGHTS[PRIOR]}}},
    }


def tunings(config: Config) -> dict[str, dict[str, Any]]:
    """Of the baseline. Each makes up for one thing that goes with the world model: gradients, capacity or memory."""
    return {
        "more-epochs": {"learn": {"epochs": config.learn.epochs + 1}},
        "wider-depth": {"policy": {"depth_encoder": [2 * width for width in config.policy.depth_encoder]}},
        "longer-history": {"policy": {"history": 2 * config.policy.history}},
    }
