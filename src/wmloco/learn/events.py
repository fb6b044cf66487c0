"""A run's figures over time, in TensorBoard's event files."""

import struct
import time
from collections.abc import Iterator, Mapping
from pathlib import Path

from google.protobuf.message import DecodeError
from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.record_writer import RecordWriter

from wmloco.files import about

_PREFIX = "events.out.tfevents."
_LENGTH, _CHECKSUM = struct.Struct("<Q"), 4


class EventLog:
    """Events are written as they come, so that a full disk is an ordinary error."""

    def __init__(self, folder: Path, steps: int) -> None:
        self._path = folder / f"{_PREFIX}{time.time_ns()}"
        self._record(Event(file_version="brain.Event:2"))
        # Readers then hide whatever an earlier process logged after its last checkpoint.
        self._record(Event(step=steps + 1, session_log=SessionLog(status=SessionLog.START)))

    def add(self, steps: int, figures: Mapping[str, float]) -> None:
        values = [Summary.Value(tag=tag, simple_value=value) for tag, value in figures.items()]
        self._record(Event(step=steps, summary=Summary(value=values)))

    def _record(self, event: Event) -> None:
        event.wall_time = time.time()
        with about(f"cannot write {self._path}"), self._path.open("ab") as file:
            RecordWriter(file).write(event.SerializeToString())


def read_events(folder: Path) -> list[dict[str, float]]:
    """Each iteration's figures by tag, with its "steps". A file that is cut short is read as far as it goes."""
    rows: list[dict[str, float]] = []
    for path in sorted(folder.glob(f"{_PREFIX}*")):
        with about(path):
            for event in _events(path.read_bytes()):
                if event.HasField("session_log"):
                    rows = [row for row in rows if row["steps"] < event.step]
                elif event.HasField("summary"):
                    rows.append(
                        {"steps": event.step} | {value.tag: value.simple_value for value in event.summary.value}
                    )
    return rows


def _events(data: bytes) -> Iterator[Event]:
    """TensorBoard's own reader checks each sum in Python, which takes seconds for a long run."""
    start = 0
    while start + _LENGTH.size <= len(data):
        body = start + _LENGTH.size + _CHECKSUM
        end = body + _LENGTH.unpack_from(data, start)[0]
        if end > len(data):
            return
        try:
            yield Event.FromString(data[body:end])
        except DecodeError:
            return
        start = end + _CHECKSUM
