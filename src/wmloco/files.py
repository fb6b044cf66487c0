"""Reading and writing files so that a failure names its cause and leaves the old file whole."""

import contextlib
import json
import os
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from wmloco.errors import WmlocoError

BUNDLED = Path(__file__).resolve().parent / "bundled"  # the folder of the bundled policy


@contextlib.contextmanager
def about(subject: object) -> Iterator[None]:
    """Put `subject`, usually a path, in front of any user-facing or system error raised inside."""
    try:
        yield
    except WmlocoError as error:
        raise WmlocoError(f"{subject}: {error}") from None
    except OSError as error:
        raise WmlocoError(f"{subject}: {error.strerror or error}") from None


def write_atomically(path: Path, data: bytes) -> None:
    """Replace `path` with `data` in one step: a reader sees the whole old file or the whole new one."""
    with about(f"cannot write {path}"):
        if path.exists() and not path.is_file():  # a pipe or a device, such as /dev/stdout, cannot be replaced
            path.write_bytes(data)
            return
        path = path.resolve()
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
        try:
            with partial.open("wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


def write_json(path: Path, contents: object, indent: int | None = 1) -> None:
    write_atomically(path, (json.dumps(contents, indent=indent) + "\n").encode())


def check_writable(path: Path, inputs: Iterable[str | Path | None] = ()) -> None:
    """Refuse, before any long job, an output that cannot be written or that would replace one of its `inputs`."""
    with about(f"cannot write {path}"):
        if path.is_dir():
            raise WmlocoError("it is a folder")
        if path.exists() and any(source and Path(source).exists() and path.samefile(source) for source in inputs):
            raise WmlocoError("it is one of the inputs")
        if path.is_file() or not path.exists():
            tempfile.TemporaryFile(dir=next(folder for folder in path.resolve().parents if folder.exists())).close()
