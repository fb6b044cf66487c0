"""Users' motion files, of any format, as clips at the control rate."""

from collections.abc import Iterable
from pathlib import Path

from wmloco.errors import WmlocoError
from wmloco.files import about
from wmloco.motion.arrays import MAX_BYTES, clip_from, read_npz
from wmloco.motion.clip import Clip
from wmloco.motion.pickles import read_arrays
from wmloco.motion.tables import Order, read_table

SHORTEST = 0.3  # seconds in a clip that is of any use
MAX_HOURS = 6
_SUFFIXES = (".csv", ".tsv", ".npz", ".pkl")


def read_motions(paths: Iterable[str | Path], csv_rate: float = 30.0, quaternion: Order = "auto") -> list[Clip]:
    """The clips in these files, and in the files under these folders. A CSV file stores neither of the two options."""
    clips, seconds = [], 0.0
    for path in (file for given in paths for file in _files(Path(given))):
        with about(path):
            whole = _read(path, csv_rate, quaternion)
            seconds += whole.seconds
            if seconds > 3600 * MAX_HOURS:
                raise WmlocoError(f"with this file, the motions pass the limit of {MAX_HOURS} hours")
            pieces = whole.pieces()
            if (longest := max(piece.seconds for piece in pieces)) < SHORTEST:
                raise WmlocoError(f"too few frames: its longest clip lasts {longest:.2f} s, and {SHORTEST} s is needed")
        clips += [piece.at_control_rate() for piece in pieces if piece.seconds >= SHORTEST]
    return clips


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    found = sorted(file for file in path.rglob("[!.]*") if file.suffix.lower() in _SUFFIXES and file.is_file())
    if not found:
        raise WmlocoError(f"{path}: this folder has no {', '.join(_SUFFIXES)} files")
    return found


def _read(path: Path, csv_rate: float, quaternion: Order) -> Clip:
    if path.stat().st_size > MAX_BYTES:
        raise WmlocoError("larger than the limit of 1 GB")
    data, suffix = path.read_bytes(), path.suffix.lower()
    if suffix in (".npz", ".pkl"):
        return clip_from(read_npz(data) if suffix == ".npz" else read_arrays(data))
    return read_table(data, csv_rate, quaternion)
