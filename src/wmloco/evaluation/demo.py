"""A first look: one crossing of each of the paper's real courses, as an animation."""

import io
from pathlib import Path

import numpy as np
from PIL import Image

from wmloco.errors import WmlocoError
from wmloco.evaluation.actors import load_actor
from wmloco.evaluation.drawing import draw, palette
from wmloco.evaluation.trials import Trial, trial_courses, trial_seed
from wmloco.files import check_writable, write_atomically
from wmloco.robot.motors import CONTROL_DT
from wmloco.task.endings import in_words

_COURSES = {"stones": "25 cm stones, 45 cm apart", "stairs": "15 cm stairs", "gap": "80 cm gaps"}
_STEPS_PER_PICTURE = 3


def demo(policy: str | Path | None = None, *, out: str | Path = "wmloco-demo.gif", seed: int = 0) -> dict[str, str]:
    """Write a GIF of the robot beside its depth image. Returns each terrain's outcome, in words."""
    if Path(out).suffix.lower() != ".gif":
        raise WmlocoError(f"the animation is a GIF, so {out} must end in .gif")
    check_writable(Path(out))
    courses = [trial_courses(terrain, "real", 1, seed)[0] for terrain in _COURSES]
    trial = Trial(load_actor(policy), courses, trial_seed(seed, "demo"))
    films: list[list[Image.Image]] = [[] for _ in courses]
    colours, height = palette(), np.zeros(len(courses))
    for world in trial:
        height += 0.08 * (world.episodes.support_height.numpy() - height)
        if world.steps % _STEPS_PER_PICTURE != 1:
            continue
        robot, captions = world.robot, list(_COURSES.values())
        for index in world.running.nonzero()[:, 0].tolist():
            focus = np.array([robot.position_w[index, 0].item() + 0.4, 0, height[index] + 0.45])
            parts = robot.part_position_w[index].numpy(), robot.part_rotation_w[index].numpy()
            picture = draw(courses[index].boxes, *parts, focus, world.eyes.image[index].numpy(), captions[index])
            films[index].append(picture.quantize(palette=colours, dither=Image.Dither.NONE))

    first, *rest = [picture for film in films for picture in film]
    data, milliseconds = io.BytesIO(), round(1000 * _STEPS_PER_PICTURE * CONTROL_DT)
    first.save(data, "GIF", save_all=True, append_images=rest, duration=milliseconds, loop=0, optimize=False)
    write_atomically(Path(out), data.getvalue())
    episodes = trial.environment.episodes
    return dict(zip(_COURSES, map(in_words, episodes.ending.tolist(), episodes.age.tolist(), strict=True), strict=True))
