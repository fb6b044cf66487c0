"""A run's log: a copy of the policy, and every step's inputs and targets, which can be replayed through it."""

import json
import queue
import tempfile
import threading
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np

from wmloco.deploy.pilot import Hold, Pilot, Stage
from wmloco.deploy.runtime import OnnxPolicy
from wmloco.errors import WmlocoError
from wmloco.files import about, write_atomically, write_json
from wmloco.robot import g1
from wmloco.robot.card import Card
from wmloco.robot.signals import sensor_shapes

FORMAT, VERSION = "wmloco-log", 1
_OUTPUTS = ("time", "stage", "joint_target")


def record_type(card: Card) -> np.dtype:
    """One step in `steps.bin`. The fields from `first` to `depth` are the policy's inputs."""
    shapes = sensor_shapes(card.camera.view) | {"joint_target": (len(g1.JOINTS),)}
    return np.dtype([("time", "<f8"), ("stage", "u1"), ("first", "?"), *((k, "<f4", v) for k, v in shapes.items())])


class Log:
    """A thread does the writing, so that a slow or full disk cannot hold up a step."""

    def __init__(self, parent: Path, policy: OnnxPolicy, notes: dict[str, object]) -> None:
        with about(f"cannot write a log in {parent}"):
            parent.mkdir(parents=True, exist_ok=True)
            self.folder = Path(tempfile.mkdtemp(prefix=time.strftime("%Y%m%d-%H%M%S-"), dir=parent))
            self._file = (self.folder / "steps.bin").open("wb", buffering=0)
        self._notes, self._type = {"format": FORMAT, "version": VERSION, **notes}, record_type(policy.card)
        write_atomically(self.folder / "policy.onnx", policy.data)
        self._write_notes()
        self.error: str | None = None
        self._records: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._write, daemon=True)
        self._thread.start()

    def add(self, pilot: Pilot, hold: Hold | None) -> None:
        record = np.zeros(1, self._type)
        outputs = time.time(), pilot.stage, hold.target if hold else np.nan
        for name, values in (*pilot.inputs.items(), *zip(_OUTPUTS, outputs, strict=True)):
            record[name] = values
        self._records.put(record.tobytes())

    def close(self, ending: str) -> None:
        self._records.put(b"")
        self._thread.join()
        self._file.close()
        self._notes["ending"] = ending
        try:
            self._write_notes()
        except WmlocoError as error:
            self.error = self.error or str(error)

    def _write_notes(self) -> None:
        write_json(self.folder / "run.json", self._notes)

    def _write(self) -> None:
        while record := self._records.get():
            try:
                if not self.error and self._file.write(record) != len(record):
                    self.error = "the disk is full"
            except OSError as error:
                self.error = error.strerror


def read_log(folder: str | Path) -> np.ndarray:
    """The steps, as a structured array. One that was cut off as it was written is left out."""
    return _read(Path(folder))[0]


def _read(folder: Path) -> tuple[np.ndarray, OnnxPolicy]:
    with about(folder):
        try:
            notes = json.loads((folder / "run.json").read_bytes())
        except (FileNotFoundError, NotADirectoryError, ValueError):
            notes = None
        if not isinstance(notes, dict) or notes.get("format") != FORMAT:
            raise WmlocoError("not the folder of a controller's log")
        if notes.get("version") != VERSION:
            raise WmlocoError(f"log version {notes.get('version')!r} is not {VERSION}; upgrade wmloco")
        data = (folder / "steps.bin").read_bytes()
    policy = OnnxPolicy(folder / "policy.onnx")
    kind = record_type(policy.card)
    return np.frombuffer(data, kind, len(data) // kind.itemsize), policy


class Replay(NamedTuple):
    logged: np.ndarray  # (steps, 29): the targets of the steps in which the policy ran
    replayed: np.ndarray


def replay(log: str | Path, policy: str | Path | None = None) -> Replay:
    """Feed a log's inputs to its own policy, or to another ONNX file with the same view."""
    steps, own = _read(Path(log))
    steps, runner = steps[steps["stage"] == Stage.POLICY], OnnxPolicy(policy) if policy else own
    if runner.card.camera != own.card.camera:
        raise WmlocoError(f"{policy} reads another part of the depth image than the log holds")
    if not len(steps):
        raise WmlocoError(f"{log}: the policy never ran in this log")
    names = [name for name in steps.dtype.names or () if name not in _OUTPUTS]
    state, targets = runner.initial_state(1), np.empty_like(steps["joint_target"])
    for index in range(len(steps)):
        targets[index], state = runner.step({name: steps[name][index : index + 1].copy() for name in names}, state)
    return Replay(steps["joint_target"], targets)
