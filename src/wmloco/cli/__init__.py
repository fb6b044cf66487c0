"""The command line. Each command imports what it needs, so that `--help` is quick and `deploy` needs no torch."""

import os
import sys
from collections.abc import Callable, Sequence

import tyro

from wmloco.cli import learning, looking, robot
from wmloco.errors import WmlocoError

COMMANDS: dict[str, Callable[..., None]] = {
    "demo": looking.demo,
    "train": learning.train,
    "eval": looking.evaluate,
    "play": looking.play,
    "diagnose": looking.diagnose,
    "report": looking.report,
    "study": learning.study,
    "export": robot.export,
    "deploy": robot.deploy,
    "sim-robot": robot.sim_robot,
    "replay": robot.replay,
    "bench": learning.bench,
}


def main(arguments: Sequence[str] | None = None) -> None:
    try:
        tyro.extras.subcommand_cli_from_dict(
            COMMANDS,
            prog="wmloco",
            description="World-model visual locomotion for the Unitree G1.",
            args=arguments,
            config=(tyro.conf.FlagCreatePairsOff, tyro.conf.DisallowNone),
        )
        sys.stdout.flush()
    except WmlocoError as error:
        sys.exit(f"wmloco: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python complains again as it exits
        sys.exit(141)
