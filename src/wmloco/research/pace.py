"""What a step of training costs, for comparisons at equal time."""

import statistics
from collections.abc import Sequence

from wmloco.learn.config import Config
from wmloco.learn.placement import Placement
from wmloco.learn.trainer import Trainer
from wmloco.machine import torch_threads
from wmloco.sim.engines import Engine

_ITERATIONS = 15


def steps_per_second(configs: Sequence[Config]) -> list[float]:
    """On one core. The configs take turns, so that the machine's other work slows them alike."""
    with torch_threads(1):
        trainers = [Trainer(config, Placement(engine=Engine(threads=1))) for config in configs]
        rates = [[trainer.iterate()["time/steps_per_second"] for trainer in trainers] for _ in range(_ITERATIONS)]
    return [statistics.median(column) for column in zip(*rates, strict=True)]
