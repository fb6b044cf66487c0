"""Makes a finished run's policy the bundled one, and keeps a small checkpoint from which the run can go on.

python scripts/bundle.py RUN
"""

import argparse
from pathlib import Path

import wmloco
from wmloco.learn.checkpoint import read_checkpoint, write_checkpoint

ROOT = Path(__file__).parents[1]
BUNDLED = ROOT / "src" / "wmloco" / "bundled"


def slim(state: dict) -> dict:
    """Without the optimiser and the episodes under way; learning goes on from the running mean of the weights."""
    learner = state["learner"]
    weights = {name: values.half() for name, values in learner["average"].items()}
    learner = learner | {"policy": weights, "average": weights, "descent": learner["descent"] | {"state": {}}}
    ranks = [{"curriculum": rank["curriculum"]} for rank in state["ranks"]]
    return state | {"learner": learner, "ranks": ranks, "setup": "levels only"}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run")
    checkpoint = read_checkpoint(parser.parse_args().run)
    write_checkpoint(BUNDLED / "policy.pt", checkpoint._replace(training=None))
    wmloco.export(BUNDLED / "policy.pt", out=BUNDLED / "policy.onnx")
    write_checkpoint(ROOT / "checkpoints" / "long.pt", checkpoint._replace(training=slim(checkpoint.training)))
