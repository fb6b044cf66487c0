"""Results as a table, beside the paper's."""

from collections.abc import Sequence

from wmloco.evaluation.gait import Gait
from wmloco.evaluation.scores import Cell

# Success in percent: the better of the paper's two versions in simulation, and its ten trials with a real G1.
PAPER = {
    "stairs": {"easy": 94.2, "medium": 95.7, "hard": 92.0, "real": 90.0},
    "gap": {"easy": 98.0, "medium": 100.0, "hard": 90.0, "real": 90.0},
    "stones": {"easy": 97.1, "medium": 97.3, "hard": 96.4, "real": 100.0},
    "beam": {"hard": 80.7, "real": 90.0},
    "combined": {"medium": 95.4},
}
PAPER_BASELINE = {
    "stairs": {"easy": 87.0, "medium": 91.4, "hard": 91.3},
    **{terrain: dict.fromkeys(("easy", "medium", "hard"), 0.0) for terrain in ("gap", "stones")},
}
PAPER_STAIR_GAIT = {
    "easy": Gait(0.52, 4.45, 0.95, 5.28, 2.61, 0.59),
    "medium": Gait(0.53, 4.26, 1.01, 5.85, 2.88, 0.63),
    "hard": Gait(0.54, 4.07, 1.14, 6.58, 3.32, 0.66),
}
GAIT_TITLES = ("stride, m", "steps/m", "energy", "pelvis, m/s^2", "action rate", "torque/limit")
_ROW = "{:<14} {:<7} {:>11} {:>7} {:>13} {:>6}  {}"
HEADER = _ROW.format("terrain", "tier", "successes", "%", "95% interval", "paper", "failures")
FOOTNOTE = 'The paper used another simulator and its own gait definitions; its "real" is ten trials on hardware.'
_GAIT_ROW = "{:<14} {:<7}" + " {:>13}" * len(GAIT_TITLES)


def row(cell: Cell) -> str:
    low, high = cell.interval
    return _ROW.format(
        cell.terrain,
        cell.tier,
        f"{cell.successes}/{cell.episodes}",
        f"{100 * cell.rate:.1f}",
        f"{100 * low:.1f}-{100 * high:.1f}",
        PAPER.get(cell.terrain, {}).get(cell.tier, ""),
        causes(cell.failures),
    ).rstrip()


def causes(failures: dict[str, int]) -> str:
    return ", ".join(f"{cause.replace('_', ' ')} {count}" for cause, count in failures.items() if count)


def gait_table(cells: Sequence[Cell]) -> list[str]:
    """The gait over the obstacles, in the cells that have a crossing."""
    rows = []
    for cell in cells:
        paper = PAPER_STAIR_GAIT.get(cell.tier) if cell.terrain == "stairs" and cell.gait else None
        for name, gait in ((cell.terrain, cell.gait), ("  the paper's", paper)):
            rows += [_GAIT_ROW.format(name, cell.tier, *(f"{value:.2f}" for value in gait))] if gait else []
    return ["", _GAIT_ROW.format("gait", "tier", *GAIT_TITLES), *rows] if rows else []
