"""`train`: from a preset, or from where a run stopped, to a saved policy."""

import contextlib
import math
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import torch

from wmloco.errors import WmlocoError
from wmloco.evaluation import table
from wmloco.evaluation.assessment import EPISODES, assess
from wmloco.evaluation.scores import Cell
from wmloco.files import about
from wmloco.interrupts import noted_signals
from wmloco.learn.checkpoint import CHECKPOINT_NAME, read_checkpoint, refusing_misfits
from wmloco.learn.config import Config
from wmloco.learn.placement import Placement, place
from wmloco.learn.progress import Progress
from wmloco.learn.run import RunFolder, claim
from wmloco.learn.team import Team, distributed_team, forked_team, under_torchrun
from wmloco.learn.trainer import Trainer
from wmloco.machine import torch_threads
from wmloco.presets import extend_config, make_config, with_motions
from wmloco.settings import override
from wmloco.sim.bare import bare_stepping_rate

_STOP_SIGNALS = ("SIGINT", "SIGTERM", "SIGHUP")  # the iteration under way is finished and saved
_SAVE_EVERY = 120.0  # seconds
_WORTH_TIMING = 120.0  # seconds of training, after which it is worth timing bare stepping, and scoring a finished run


def train(
    preset: str | None = None,
    *,
    method: str | None = None,
    config: str | Path | Mapping[str, Any] | None = None,
    steps: int | None = None,
    minutes: float | None = None,
    seed: int | None = None,
    out: str | Path | None = None,
    resume: str | Path | None = None,
    device: str = "cpu",
    physics: str | None = None,
    motions: Sequence[str | Path] | str | Path = (),
    csv_rate: float | None = None,
    quaternion: str | None = None,
    score: bool = True,
    quiet: bool = False,
) -> Path:
    """Train until the run has `steps` steps, `minutes` have passed, or SIGINT or SIGTERM comes. Returns its folder.

    `config` is a TOML file, or a nested table, of values to use in place of the preset's. `resume` is a run to go on
    with, in its own folder or, with `out`, in a new one; `config` may then change the stages to come.
    `physics` is "mujoco", or "warp", the default on "cuda". `motions` are files and folders for the motion prior;
    `csv_rate` and `quaternion` say what CSV files among them do not. Unless `quiet`, a run that finishes after more
    than two minutes is scored on held-out courses, if `score`.
    """
    deadline = deadline_in(minutes)
    changes: dict[str, Any] = {name: value for name, value in (("steps", steps), ("seed", seed)) if value is not None}
    paths = [str(path) for path in ([motions] if isinstance(motions, str | Path) else motions)]
    prior = {
        k: v
        for k, v in (("motions", paths or None), ("csv_rate", csv_rate), ("quaternion", quaternion))
        if v is not None
    }
    if resume is None:
        changes["policy"] = {"method": method} if method else {}
        chosen, state = with_motions(make_config(preset, config), prior), None
    elif prior or any(value is not None for value in (preset, method, seed)):
        raise WmlocoError("a resumed run keeps its preset, method, seed and motions")
    else:
        _, chosen, _, state = read_checkpoint(resume)
        if state is None:
            raise WmlocoError(f"{resume} holds only a policy; resume from the run's folder or its {CHECKPOINT_NAME}")
        if config is not None:
            chosen = extend_config(chosen, state["latest"], config)
    chosen = override(chosen, changes)
    placement = place(chosen, device, physics)
    folder = Path(out) if out else _own_folder(Path(resume)) if resume else _unused_folder(chosen)

    def join(team: Team) -> Trainer:
        if state is None:
            return Trainer(chosen, placement, team)
        with about(resume), refusing_misfits():
            return Trainer(chosen, placement, team, state)

    with (
        noted_signals(_STOP_SIGNALS, heed_nohup=True) as stop,
        teamed(placement, lambda team: follow(join(team), stop)) as team,
    ):
        trainer, started = join(team), time.monotonic()
        if team.rank:
            follow(trainer, stop)
            return folder
        with claim(folder, new=bool(out or not resume)), Progress(trainer, folder, deadline, quiet) as progress:
            _lead(trainer, folder, progress, stop, deadline)
    timed = score and not (quiet or stop or under_torchrun()) and time.monotonic() - started > _WORTH_TIMING
    bare_rate = bare_stepping_rate() if timed else None
    if timed and trainer.steps >= chosen.steps:
        progress.console.print(f"Scoring the policy on {EPISODES} held-out episodes a cell")
        cells = [Cell.from_table(cell) for cell in assess(folder)["cells"]]
        progress.console.print(table.HEADER, *map(table.row, cells), sep="\n")
    progress.conclude(bare_rate)
    return folder


def deadline_in(minutes: float | None) -> float:
    """On the monotonic clock."""
    if minutes is not None and not minutes > 0:
        raise WmlocoError(f"minutes must be more than 0, not {minutes}")
    return time.monotonic() + 60 * (minutes or math.inf)


def _lead(trainer: Trainer, folder: Path, progress: Progress, stop: list[str], deadline: float) -> None:
    _, done = agree(trainer.team, save=True)
    run, saved = RunFolder(folder, trainer, trainer.state_dict()), time.monotonic()
    while not done:
        done = trainer.steps >= trainer.config.steps or time.monotonic() > deadline or bool(stop)
        save, done = agree(trainer.team, time.monotonic() - saved > _SAVE_EVERY, done)
        if save:
            run.save(trainer.state_dict())
            saved = time.monotonic()
        else:
            figures = trainer.iterate()
            run.log(figures)
            progress.show(figures)


def follow(trainer: Trainer, stop: list[str]) -> None:
    """What every rank but the leader does."""
    done = False
    while not done:
        save, done = agree(trainer.team, stop=bool(stop))
        trainer.state_dict() if save else trainer.iterate()


def agree(team: Team, save: bool = False, stop: bool = False) -> tuple[bool, bool]:
    """Whether the team's next act is to save, and not to iterate; and whether that is its last. Any rank may ask."""
    saving, stopping = team.total(torch.tensor([save or stop, stop], dtype=torch.float32)).bool().tolist()
    return saving, stopping


@contextlib.contextmanager
def teamed(placement: Placement, work: Callable[[Team], object]) -> Iterator[Team]:
    """This process's place in its team. Ranks that are forked here do `work`."""
    team = distributed_team(placement.device) if under_torchrun() else forked_team(placement.forks, work)
    with torch_threads(placement.torch_threads), team as joined:
        yield joined


def _own_folder(source: Path) -> Path:
    if not source.is_dir() and source.name != CHECKPOINT_NAME:
        raise WmlocoError(f"{source} is not a run's own checkpoint; name a new folder for it with --out")
    return source if source.is_dir() else source.parent


def _unused_folder(config: Config) -> Path:
    stem = f"{time.strftime('%Y%m%d-%H%M%S')}-{config.policy.method}-seed{config.seed}"
    return Path("runs", stem)
