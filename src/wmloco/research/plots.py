"""The report's figures, as PNG data. Runs are told apart by colour; their names never enter a figure."""

import base64
import io
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from wmloco.robot.camera import STEPS_PER_FRAME
from wmloco.robot.motors import CONTROL_DT
from wmloco.terrain.course import TOP, X0, X1, Y0, Y1

_TICK = STEPS_PER_FRAME * CONTROL_DT
_POINTS = 200  # in a curve, each the mean of its iterations
_SIDES = np.array(["#d1495b", "#00798c"])


def colour(index: int) -> str:
    return to_hex(colormaps["tab10"](index % 10))


def curves(runs: Sequence[Sequence[dict[str, float]]]) -> str | None:
    """Reward, and each terrain's level: by steps, and by minutes."""
    levels = dict.fromkeys(tag for rows in runs for row in rows for tag in row if tag.startswith("level/"))
    tags = ["task/reward_per_second", *(tag for tag in levels if tag != "level/flat")]
    if not any(runs):
        return None
    rows_each = -(-len(tags) // 4)
    figure = Figure((12, 5 * rows_each), layout="constrained")
    grid = figure.subplots(2 * rows_each, 4).reshape(2, -1)
    for spare in grid[:, len(tags) :].flat:
        spare.remove()
    for axes, (across, scale, label) in zip(
        grid, (("steps", 1e-6, "million steps"), ("time/minutes", 1, "minutes")), strict=True
    ):
        for axis, tag in zip(axes, tags, strict=False):
            for index, rows in enumerate(runs):
                if points := [(scale * row[across], row[tag]) for row in rows if tag in row and across in row]:
                    means = [part.mean(axis=0) for part in np.array_split(np.array(points), min(_POINTS, len(points)))]
                    axis.plot(*np.transpose(means), color=colour(index), marker="." if len(means) < 5 else None)
            group, name = tag.split("/", 1)
            axis.set_title(f"{name} level" if group == "level" else "reward per second", parse_math=False)
            axis.set_xlabel(label)
            axis.grid(alpha=0.3)
    return _encoded(figure)


def footfalls(maps: dict[str, Any]) -> str:
    """Each course from above: higher tops are darker, and pits white."""
    figure = Figure((12, 1.45 * len(maps)), layout="constrained")
    for axis, (terrain, found) in zip(figure.subplots(len(maps)), maps.items(), strict=True):
        for box in found["boxes"][1:]:
            shade = str(np.clip(0.88 - 0.3 * box[TOP], 0.4, 0.95))
            axis.add_patch(
                Rectangle((box[X0], box[Y0]), box[X1] - box[X0], box[Y1] - box[Y0], fc=shade, ec="0.4", lw=0.5)
            )
        side, x, y = np.reshape(found["feet"], (-1, 3)).T
        axis.scatter(x, y, s=7, c=_SIDES[side.astype(int)], alpha=0.6, linewidths=0, zorder=2)
        axis.set(xlim=(-0.3, found["goal_x"] + 0.3), ylim=(-0.5, 0.5), ylabel=terrain, aspect="equal", anchor="W")
    return _encoded(figure)


def diagnostics(found: dict[str, Any]) -> str:
    posterior, open_loop = found["posterior"], found["open_loop"]
    figure = Figure((12, 2.9), layout="constrained")
    by_tick, residual, ahead, reward = figure.subplots(1, 4)
    for name in ("depth", "proprioception"):
        by_tick.plot(np.array(posterior[f"{name}_by_tick"], float), label=name)
    by_tick.set(title="posterior MSE", xlabel="tick", yscale="log")
    errors = posterior["depth_residual_map"]  # a hand in one corner would set the scale
    figure.colorbar(residual.imshow(errors, cmap="magma", vmax=np.percentile(errors, 99)), extend="max")
    residual.set(title="depth MSE by pixel", xticks=[], yticks=[])
    seconds = _TICK * np.arange(1, len(open_loop["depth"]) + 1)
    for name, label in (("depth", "own actions"), ("other_actions", "other actions"), ("first_frame", "first frame")):
        ahead.plot(seconds, np.array(open_loop[name], float), label=label)
    ahead.set(title="open-loop depth MSE", xlabel="seconds ahead")
    reward.plot(seconds, np.array(open_loop["reward_correlation"], float))
    reward.set(title="reward correlation", xlabel="seconds ahead", ylim=(-0.2, 1))
    for axis in (by_tick, ahead):
        axis.legend(fontsize="small")
    return _encoded(figure)


def _encoded(figure: Figure) -> str:
    data = io.BytesIO()
    figure.savefig(data, format="png", dpi=100, metadata={"Software": None})
    return base64.b64encode(data.getvalue()).decode()
