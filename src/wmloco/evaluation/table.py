"""Results as a table, beside the paper's."""

from wmloco.evaluation.scores import Cell

# Success in percent: the paper's first version in simulation, and its ten trials on the real course with a real G1.
PAPER = {
    "stairs": {"easy": 94.2, "medium": 95.7, "hard": 92.0, "real": 90.0},
    "gap": {"easy": 98.0, "medium": 100.0, "hard": 90.0, "real": 90.0},
    "stones": {"easy": 87.0, "medium": 88.3, "hard": 78.2, "real": 100.0},
}
_ROW = "{:<14} {:<7} {:>11} {:>7} {:>13} {:>6}  {}"
HEADER = _ROW.format("terrain", "tier", "successes", "%", "95% interval", "paper", "failures")
FOOTNOTE = 'The paper used another simulator; its "real" figures are ten trials on hardware.'


def row(cell: Cell) -> str:
    low, high = cell.interval
    return _ROW.format(
        cell.terrain,
        cell.tier,
        f"{cell.successes}/{cell.episodes}",
        f"{100 * cell.rate:.1f}",
        f"{100 * low:.1f}-{100 * high:.1f}",
        PAPER.get(cell.terrain, {}).get(cell.tier, ""),
        ", ".join(f"{cause.replace('_', ' ')} {count}" for cause, count in cell.failures.items() if count),
    ).rstrip()
