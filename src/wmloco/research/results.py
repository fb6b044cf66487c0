"""A study's result files, and tables of them."""

import json
import statistics
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from wmloco.errors import WmlocoError
from wmloco.files import about

VERSION = 1


def read_file(path: Path) -> dict[str, Any]:
    with about(path):
        try:
            contents = json.loads(path.read_bytes())
        except ValueError:
            contents = None
        if not isinstance(contents, dict) or contents.get("version") != VERSION:
            raise WmlocoError(f"not a study's file of version {VERSION}")
        return contents


def summarise(results: str | Path) -> Iterator[str]:
    """Markdown tables of the files in a study's `results` folder: the mean over seeds, and the lowest and highest."""
    groups: dict[str, list[dict[str, Any]]] = {}
    for result in map(read_file, sorted(Path(results).glob("*-seed*.json"))):
        groups.setdefault(result["name"], []).append(result)
    tables: dict[str, Callable[[dict[str, Any]], dict[str, float]]] = {
        "Success %": lambda r: {f"{c['terrain']} {c['tier']}": 100 * c["rate"] for c in r["cells"]},
        "Failures, % of episodes": lambda r: {
            cause: 100 * statistics.mean(c["failures"][cause] / c["episodes"] for c in r["cells"])
            for cause in r["cells"][0]["failures"]
        },
        "Gait on Medium stairs": lambda r: next(
            c["gait"] or {} for c in r["cells"] if (c["terrain"], c["tier"]) == ("stairs", "medium")
        ),
        "Budget": lambda r: {"million steps": r["policy"]["steps"] / 1e6, "minutes": r["policy"]["minutes"]},
    }
    for title, read in tables.items() if groups else ():
        values = [[read(result) for result in group] for group in groups.values()]
        yield from (f"| {title} | {' | '.join(groups)} |", "|---" * (len(groups) + 1) + "|")
        for row in dict.fromkeys(key for group in values for seed in group for key in seed):
            cells = (_spread([seed[row] for seed in group if row in seed]) for group in values)
            yield f"| {row.replace('_', ' ')} | {' | '.join(cells)} |"
        yield ""


def _spread(values: list[float]) -> str:
    if len(values) < 2:
        return f"{values[0]:.3g}" if values else ""
    return f"{statistics.mean(values):.3g} ({min(values):.3g}-{max(values):.3g})"
