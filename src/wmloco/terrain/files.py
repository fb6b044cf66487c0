"""Course files: TOML, with one `[[segment]]` table for each segment."""

from pathlib import Path
from typing import Any

from wmloco.errors import WmlocoError, unknown
from wmloco.files import about
from wmloco.settings import from_table, lower_keys
from wmloco.terrain.course import Course
from wmloco.terrain.segments import Beam, Flat, Gap, Segment, Stairs, Stones, build_course
from wmloco.toml import read_toml

VERSION = 1
_KINDS: dict[str, Any] = {"flat": Flat, "stairs": Stairs, "gap": Gap, "stones": Stones, "beam": Beam}
_KEYS = ("segment", "title", "name", "version")


def read_course(path: str | Path) -> Course:
    """The course in a file. An error names the file, the segment and the value."""
    table = read_toml(Path(path))
    with about(path):
        table = lower_keys(table)
        if table.get("version", VERSION) != VERSION:
            raise WmlocoError(f"course version {table['version']!r} is not {VERSION}, the one that this wmloco reads")
        for key in table:
            if key not in _KEYS:
                raise unknown("key", key, _KEYS)
        tables = table.get("segment", [])
        if not isinstance(tables, list) or not all(isinstance(item, dict) for item in tables):
            raise WmlocoError("each segment must be a table headed [[segment]]")
        return build_course([_segment(number, item) for number, item in enumerate(tables, 1)])


def _segment(number: int, table: dict[str, Any]) -> Segment:
    with about(f"segment {number}"):
        table = lower_keys(table)
        if "kind" not in table:
            raise WmlocoError(f"kind is missing; choose from {', '.join(_KINDS)}")
        kind = str(table.pop("kind")).strip().lower()
        if kind not in _KINDS:
            raise unknown("kind", kind, _KINDS)
        return from_table(_KINDS[kind], table)
