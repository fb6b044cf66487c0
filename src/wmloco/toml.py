"""Reading TOML files."""

import tomllib
from pathlib import Path
from typing import Any

from wmloco.errors import WmlocoError
from wmloco.files import about

MAX_TOML_BYTES = 1 << 20


def read_toml(path: Path) -> dict[str, Any]:
    """The table in a UTF-8 TOML file."""
    with about(path):
        with path.open("rb") as file:
            data = file.read(MAX_TOML_BYTES + 1)
        if len(data) > MAX_TOML_BYTES:
            raise WmlocoError("larger than the limit of 1 MB")
        try:
            return tomllib.loads(data.decode("utf-8-sig"))
        except UnicodeDecodeError:
            raise WmlocoError("not UTF-8 text") from None
        except (ValueError, RecursionError) as error:
            raise WmlocoError(f"not valid TOML: {error}") from None
