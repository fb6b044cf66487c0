"""A run's folder: its config, origin, logs and checkpoint."""

import contextlib
import dataclasses
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import filelock
import tomli_w

from wmloco.errors import WmlocoError
from wmloco.files import about, write_atomically
from wmloco.learn.checkpoint import CHECKPOINT_NAME, Checkpoint, write_checkpoint
from wmloco.learn.config import CONFIG_VERSION
from wmloco.learn.events import EventLog
from wmloco.learn.origin import this_origin
from wmloco.learn.trainer import Trainer

POLICY_NAME = "policy.pt"
_LOCK_NAME = ".lock"


@contextlib.contextmanager
def claim(folder: Path, new: bool) -> Iterator[None]:
    """Hold a run's folder against other trainers. A `new` one must be empty, or not there yet."""
    with about(folder):
        if new and folder.exists() and not (folder.is_dir() and {p.name for p in folder.iterdir()} <= {_LOCK_NAME}):
            raise WmlocoError("it already exists; choose another folder, or go on with that run by --resume")
        folder.mkdir(parents=True, exist_ok=True)
        lock = filelock.FileLock(folder / _LOCK_NAME)
        try:
            lock.acquire(blocking=False)
        except filelock.Timeout:
            raise WmlocoError("another process is training this run") from None
    try:
        yield
    finally:
        lock.release()


class RunFolder:
    """Writes one trainer's files."""

    def __init__(self, folder: Path, trainer: Trainer, state: dict[str, Any]) -> None:
        self.folder, self.trainer, self.origin = folder, trainer, this_origin(trainer.machine)
        config = {"version": CONFIG_VERSION, **dataclasses.asdict(trainer.config)}
        self.save(state)
        write_atomically(folder / "config.toml", tomli_w.dumps(config).encode())
        self._events = EventLog(folder, trainer.steps)

    def log(self, figures: Mapping[str, float]) -> None:
        self._events.add(self.trainer.steps, figures)

    def save(self, state: dict[str, Any]) -> None:
        """`state` is the trainer's."""
        trainer = self.trainer
        origin = dataclasses.replace(self.origin, steps=trainer.steps, minutes=trainer.seconds / 60)
        checkpoint = Checkpoint(trainer.learner.average, trainer.config, origin)
        write_checkpoint(self.folder / CHECKPOINT_NAME, checkpoint._replace(training=state))
        write_checkpoint(self.folder / POLICY_NAME, checkpoint)
        summary = {"seed": trainer.config.seed, **dataclasses.asdict(origin)}
        write_atomically(self.folder / "origin.toml", tomli_w.dumps(summary).encode())
