"""One episode as an MP4 file, with no display."""

import tempfile
from pathlib import Path

import imageio_ffmpeg
import numpy as np
from PIL import Image

from wmloco.evaluation.drawing import draw_scene
from wmloco.files import write_atomically
from wmloco.robot.motors import CONTROL_DT
from wmloco.viewer import panel
from wmloco.viewer.playback import Playback

_STEPS_PER_PICTURE = 2
_SCENE = (panel.WIDTH, 360)


def write_video(playback: Playback, path: Path) -> None:
    size, height = (panel.WIDTH, _SCENE[1] + panel.HEIGHT), 0.0
    with tempfile.TemporaryDirectory() as folder:
        film = Path(folder, "film.mp4")
        writer = imageio_ffmpeg.write_frames(film, size, fps=1 / (_STEPS_PER_PICTURE * CONTROL_DT), quality=7)
        writer.send(None)
        while not playback.ended:
            playback.step()
            robot = playback.world.robot
            height += 0.08 * (float(playback.world.episodes.support_height) - height)
            if playback.world.steps % _STEPS_PER_PICTURE == 1:
                focus = np.array([float(robot.position_w[0, 0]) + 0.4, 0, height + 0.45])
                parts = robot.part_position_w[0].numpy(), robot.part_rotation_w[0].numpy()
                marks = [(fall.x, fall.y, fall.z) for fall in playback.footfalls]
                picture = Image.new("RGB", size)
                picture.paste(draw_scene(playback.course.boxes, *parts, focus, _SCENE, marks))
                picture.paste(panel.draw_panel(playback), (0, _SCENE[1]))
                writer.send(picture.tobytes())
        writer.close()
        write_atomically(path, film.read_bytes())
