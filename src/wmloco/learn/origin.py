"""Which code, and which machine, made a policy."""

import json
import subprocess
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

from wmloco.settings import Settings

_PACKAGE = Path(__file__).resolve().parents[1]


@dataclass(frozen=True)
class Origin(Settings):
    """With the config, which holds the seed, this is what it takes to train the same policy again."""

    version: str
    commit: str  # ends in "-dirty" if the source had uncommitted changes
    machine: str
    steps: int = 0
    minutes: float = 0.0


def this_origin(machine: str) -> Origin:
    return Origin(metadata.version("wmloco"), _commit(), machine)


def _commit() -> str:
    """Of the checkout that is running, or the one that pip installed from; a wheel does not say."""
    if (_PACKAGE.parents[1] / ".git").exists() and _PACKAGE.parent.name == "src":
        try:
            return _git("rev-parse", "HEAD") + ("-dirty" if _git("status", "--porcelain", "--", ".") else "")
        except OSError, subprocess.CalledProcessError:
            return "unknown"
    source = json.loads(metadata.distribution("wmloco").read_text("direct_url.json") or "{}")
    return source.get("vcs_info", {}).get("commit_id", "unknown")


def _git(*arguments: str) -> str:
    command = ["git", "--no-optional-locks", *arguments]
    return subprocess.run(command, cwd=_PACKAGE, capture_output=True, text=True, check=True).stdout.strip()
