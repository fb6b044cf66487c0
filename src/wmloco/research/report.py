"""`report`: one self-contained HTML page about some runs."""

from collections.abc import Callable, Sequence
from importlib import resources
from pathlib import Path
from typing import Any

import jinja2

from wmloco.errors import WmlocoError
from wmloco.evaluation import table
from wmloco.evaluation.assessment import assess
from wmloco.evaluation.diagnostics import summary
from wmloco.evaluation.scores import MAX_EPISODES
from wmloco.files import check_writable, write_atomically
from wmloco.learn.checkpoint import read_checkpoint
from wmloco.learn.events import read_events
from wmloco.research import plots

MAX_RUNS = 50


def report(
    runs: Sequence[str | Path] | str | Path,
    *,
    out: str | Path = "wmloco-report.html",
    episodes: int | None = None,
    say: Callable[[str], object] = lambda line: None,
) -> Path:
    """Curves, success, failures, footfalls, gait and diagnostics. A run that has not been assessed is assessed now."""
    folders = [Path(run) for run in ([runs] if isinstance(runs, str | Path) else runs)]
    if not 1 <= len(folders) <= MAX_RUNS:
        raise WmlocoError(f"a report takes from 1 to {MAX_RUNS} runs, not {len(folders)}")
    if Path(out).suffix.lower() not in (".html", ".htm"):
        raise WmlocoError(f"the report is a web page, so {out} must end in .html")
    if episodes is not None and not 1 <= episodes <= MAX_EPISODES:
        raise WmlocoError(f"episodes must be between 1 and {MAX_EPISODES}, not {episodes}")
    check_writable(Path(out))
    if stray := next((folder for folder in folders if folder.is_file()), None):
        raise WmlocoError(f"{stray}: not a run's folder")
    planned = [read_checkpoint(folder).config.steps for folder in folders]  # so that a bad one is refused at once
    names = [folder.resolve().name for folder in folders]
    shown: list[dict[str, Any]] = []
    for index, folder in enumerate(folders):
        say(f"Reading {folder}")
        found = assess(folder, episodes)
        diagnostics = found["diagnostics"]
        shown.append(
            found
            | {
                "name": names[index] if names.count(names[index]) == 1 else str(folder),
                "colour": plots.colour(index),
                "planned": planned[index],
                "footfalls": plots.footfalls(found["footfalls"]),
                "diagnostics": diagnostics and plots.diagnostics(diagnostics),
                "summary": diagnostics and summary(diagnostics),
            }
        )
    source = resources.files("wmloco.research").joinpath("report.html").read_text("utf-8")
    template = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined).from_string(source)
    page = template.render(runs=shown, curves=plots.curves([read_events(folder) for folder in folders]), paper=table)
    write_atomically(Path(out), page.encode(errors="replace"))
    return Path(out)
