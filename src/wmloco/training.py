"""`train`: from a preset, or from where a run stopped, to a saved policy."""

import contextlib
import math
import signal
import threading
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from wmloco.errors import WmlocoError
from wmloco.files import about
from wmloco.learn.checkpoint import CHECKPOINT_NAME, read_checkpoint, refusing_misfits
from wmloco.learn.progress import Progress
from wmloco.learn.run import RunFolder, claim
from wmloco.learn.trainer import Trainer
from wmloco.presets import make_config
from wmloco.settings import override
from wmloco.sim.bare import bare_stepping_rate

_SAVE_EVERY = 120.0  # seconds
_WORTH_TIMING = 120.0  # seconds of training, after which two more go to timing bare stepping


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
    quiet: bool = False,
) -> Path:
    """Train until the run has `steps` steps, `minutes` have passed, or SIGINT or SIGTERM comes. Returns its folder.

    `config` is a TOML file, or a nested table, of values to use in place of the preset's. `resume` is a run to go on
    with, in its own folder or, with `out`, in a new one.
    """
    if minutes is not None and not minutes > 0:
        raise WmlocoError(f"minutes must be more than 0, not {minutes}")
    deadline = time.monotonic() + 60 * (minutes or math.inf)
    changes: dict[str, Any] = {name: value for name, value in (("steps", steps), ("seed", seed)) if value is not None}
    if resume is None:
        changes["policy"] = {"method": method} if method else {}
        trainer = Trainer(override(make_config(preset, config), changes))
    elif any(value is not None for value in (preset, method, config, seed)):
        raise WmlocoError("a resumed run keeps its preset, method, config and seed; only steps and minutes can be set")
    else:
        trainer = _resumed(Path(resume), changes)
    folder = Path(out) if out else _own_folder(Path(resume)) if resume else _unused_folder(trainer)

    with claim(folder, new=bool(out or not resume)), _stop_requests() as stop:
        run, started = RunFolder(folder, trainer), time.monotonic()
        with Progress(trainer, folder, deadline, quiet) as progress:
            saved = started
            while trainer.steps < trainer.config.steps and time.monotonic() < deadline and not stop.is_set():
                figures = trainer.iterate()
                run.log(figures)
                progress.show(figures)
                if time.monotonic() - saved > _SAVE_EVERY:
                    run.save()
                    saved = time.monotonic()
        run.save()
        timed = not (quiet or stop.is_set()) and time.monotonic() - started > _WORTH_TIMING
        progress.conclude(bare_stepping_rate() if timed else None)
    return folder


def _resumed(source: Path, changes: Mapping[str, Any]) -> Trainer:
    checkpoint = read_checkpoint(source)
    trainer = Trainer(override(checkpoint.config, changes))
    with about(source), refusing_misfits():
        if checkpoint.training is None:
            raise WmlocoError(f"it holds only a policy; resume from the run's folder or its {CHECKPOINT_NAME}")
        trainer.load_state_dict(checkpoint.training)
    return trainer


def _own_folder(source: Path) -> Path:
    if not source.is_dir() and source.name != CHECKPOINT_NAME:
        raise WmlocoError(f"{source} is not a run's own checkpoint; name a new folder for it with --out")
    return source if source.is_dir() else source.parent


def _unused_folder(trainer: Trainer) -> Path:
    stem = f"{time.strftime('%Y%m%d-%H%M%S')}-{trainer.config.policy.method}-seed{trainer.config.seed}"
    return Path("runs", stem)


@contextlib.contextmanager
def _stop_requests() -> Iterator[threading.Event]:
    """An event that SIGINT, SIGTERM and SIGHUP set, so that the iteration under way can finish and be saved."""
    stop = threading.Event()
    names = ("SIGINT", "SIGTERM", "SIGHUP") if threading.current_thread() is threading.main_thread() else ()
    numbers = [number for number in signal.Signals if number.name in names]
    heeded = [number for number in numbers if number.name != "SIGHUP" or signal.getsignal(number) != signal.SIG_IGN]
    earlier = {number: signal.signal(number, lambda *_: stop.set()) for number in heeded}
    try:
        yield stop
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
