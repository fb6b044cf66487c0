"""Checkpoint files: a policy, the config and origin that made it, and perhaps all that training needs to go on."""

import contextlib
import dataclasses
import io
import pickle
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import torch

from wmloco.errors import WmlocoError
from wmloco.files import BUNDLED, about, write_atomically
from wmloco.learn.config import Config
from wmloco.learn.origin import Origin
from wmloco.nets.config import PolicyConfig
from wmloco.nets.policy import Policy
from wmloco.settings import from_table

FORMAT, VERSION = "wmloco-checkpoint", 1
CHECKPOINT_NAME = "checkpoint.pt"  # in a run's folder


class Checkpoint(NamedTuple):
    policy: Policy
    config: Config
    origin: Origin
    training: dict[str, Any] | None = None  # a `Trainer`'s state

    @property
    def about(self) -> dict[str, Any]:
        """Where the policy came from, in brief."""
        config = self.config
        return {"method": config.policy.method, "preset": config.preset, "seed": config.seed, **vars(self.origin)}


def write_checkpoint(path: Path, checkpoint: Checkpoint) -> None:
    contents = {
        "format": FORMAT,
        "version": VERSION,
        "config": dataclasses.asdict(checkpoint.config),
        "origin": dataclasses.asdict(checkpoint.origin),
        "shape": dataclasses.asdict(checkpoint.policy.config),  # a stage may have grown it
        # Rounding to half precision moves a weight far less than one update does. `training` keeps all the digits.
        "policy": {name: weights.half() for name, weights in checkpoint.policy.state_dict().items()},
        "training": checkpoint.training,
    }
    data = io.BytesIO()
    torch.save(contents, data)
    write_atomically(path, data.getvalue())


def read_checkpoint(source: str | Path | None = None) -> Checkpoint:
    """A checkpoint file, a run folder's latest, or by default the bundled policy. Reading one runs no code."""
    path = BUNDLED / "policy.pt" if source is None else Path(source)
    with about(path):
        if path.is_dir():
            path = path / CHECKPOINT_NAME
            if not path.exists():
                raise WmlocoError(f"this folder has no {CHECKPOINT_NAME}, so it is not a run that has saved")
    with about(path):
        contents = _load(path)
        if not isinstance(contents, dict) or contents.get("format") != FORMAT:
            raise WmlocoError("not a wmloco checkpoint")
        if contents.get("version") != VERSION:
            raise WmlocoError(f"checkpoint version {contents.get('version')!r} is not {VERSION}; upgrade wmloco")
        with refusing_misfits():
            config = from_table(Config, contents["config"])
            with torch.random.fork_rng(devices=[]):
                policy = Policy(from_table(PolicyConfig, contents["shape"]))
            policy.load_state_dict(contents["policy"])
            if not all(weights.isfinite().all() for weights in policy.parameters()):
                raise WmlocoError("the policy's weights are not all finite")
            return Checkpoint(policy, config, from_table(Origin, contents["origin"]), contents["training"])


@contextlib.contextmanager
def refusing_misfits() -> Iterator[None]:
    """For loading stored values into objects that were built from the stored config."""
    try:
        yield
    except (AttributeError, KeyError, RuntimeError, TypeError, ValueError) as error:
        raise WmlocoError(f"its contents do not fit its config ({' '.join(str(error).split())[:200]})") from None


def _load(path: Path) -> object:
    with path.open("rb") as file:
        if file.read(2) != b"PK":
            raise WmlocoError("not a wmloco checkpoint" if file.tell() else "the file is empty")
        try:
            if zipfile.ZipFile(file).testzip():  # torch does not check the sums
                raise zipfile.BadZipFile
        except zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, OSError, RuntimeError, ValueError:
            raise WmlocoError("the checkpoint is cut short or damaged") from None
        file.seek(0)
        try:
            return torch.load(file, map_location="cpu", weights_only=True)
        except pickle.UnpicklingError, EOFError, RuntimeError, ValueError:
            raise WmlocoError("not a wmloco checkpoint") from None
