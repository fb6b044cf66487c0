"""Pictures of a robot and its depth image, painted far to near with no GPU or display."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np
from PIL import Image, ImageColor, ImageDraw, ImageFont, ImageOps

from wmloco.robot import camera
from wmloco.sim.state import FEET, PART_SIZE, PARTS
from wmloco.terrain.course import ROLE, TOP, X0, X1, Y0, Y1, Role

SIZE = (720, 320)
_PANEL = 220  # the depth image's width
_SCALE = 125  # pixels in a metre
_SMOOTH = 2  # painted this much larger, and then reduced
_AZIMUTH, _ELEVATION = 0.3, 0.36  # the viewer is to the robot's right, a little behind and above
_RIGHT = np.array([np.cos(_AZIMUTH), -np.sin(_AZIMUTH), 0])
_AWAY = np.array([np.sin(_AZIMUTH), np.cos(_AZIMUTH), 0]) * np.cos(_ELEVATION) - [0, 0, np.sin(_ELEVATION)]
_UP = np.cross(_RIGHT, _AWAY)
SKY, INK, _PIT = "#eef2f7", "#1d2733", "#56627a"
_MARK = "#d1495b"
_FACES = {Role.STONE: ("#f0c070", "#c8963f", "#a97a2c"), None: ("#cfd8e3", "#a5b1c2", "#8794a8")}  # top, side, end
_LIMBS = {"left": "#3d6fb5", "right": "#5b97e8", "": "#2f3b4d"}
FONT = ImageFont.load_default(15)
_CORNERS = np.array(list(itertools.product((-1, 1), repeat=3)))


def palette() -> Image.Image:
    """Every colour that is painted, its blend with each other one, and the greys of depth: for a GIF."""
    named = [SKY, INK, _PIT, *itertools.chain(*_FACES.values()), *_LIMBS.values()]
    colours = np.array([ImageColor.getrgb(name) for name in named])
    blends = [(a + b) // 2 for a, b in itertools.combinations_with_replacement(colours, 2)]
    image = Image.new("P", (1, 1))
    image.putpalette([*np.ravel(blends).tolist(), *np.repeat(np.arange(0, 256, 4), 3).tolist()])
    return image


def part_colour(part: int) -> str:
    return INK if part < len(FEET) else _LIMBS.get(PARTS[part].partition("_")[0], _LIMBS[""])


def box_colours(box: np.ndarray) -> tuple[str, ...]:
    """Of its top, its side and its end."""
    colours = _FACES[Role.STONE if box[ROLE] in (Role.STONE, Role.BEAM) else None]
    return (_PIT, *colours[1:]) if box[ROLE] == Role.PIT else colours


def depth_picture(depth: np.ndarray, side: int) -> Image.Image:
    """Near is bright, and an invalid pixel black. It fits a square of `side` pixels."""
    shade = np.where(depth > 0, 255 * (camera.FAR - depth) / (camera.FAR - 0.5), 0).clip(0, 255).astype(np.uint8)
    return ImageOps.contain(Image.fromarray(shade), (side, side), Image.Resampling.NEAREST)


def draw(
    boxes: np.ndarray, position: np.ndarray, rotation: np.ndarray, focus: np.ndarray, depth: np.ndarray, caption: str
) -> Image.Image:
    """`draw_scene`, and beside it the depth image."""
    picture, seen = Image.new("RGB", SIZE, INK), depth_picture(depth, _PANEL - 20)
    picture.paste(draw_scene(boxes, position, rotation, focus, (SIZE[0] - _PANEL, SIZE[1])))
    picture.paste(seen, (SIZE[0] - _PANEL + 10, (SIZE[1] - seen.height) // 2))
    pen = ImageDraw.Draw(picture)
    pen.text((10, 8), caption, fill=INK, font=FONT)
    pen.text((SIZE[0] - _PANEL + 10, 8), "depth: near is bright", fill=SKY, font=FONT)
    return picture


def draw_scene(
    boxes: np.ndarray,
    position: np.ndarray,
    rotation: np.ndarray,
    focus: np.ndarray,
    size: tuple[int, int],
    marks: Sequence[Sequence[float]] = (),
) -> Image.Image:
    """One robot's parts among its boxes, centred on the point `focus`, with a dot at each of the `marks`."""
    size = size[0] * _SMOOTH, size[1] * _SMOOTH
    scene = Image.new("RGB", size, SKY)
    pen = ImageDraw.Draw(scene)

    def project(points: np.ndarray) -> list[tuple[float, float]]:
        flat = (points - focus) @ np.stack([_RIGHT, -_UP], axis=1) * _SCALE * _SMOOTH + np.divide(size, 2)
        return [(x, y) for x, y in flat.tolist()]

    for corners, colour in _faces(boxes, focus[0]):
        pen.polygon(project(corners), fill=colour)
    for mark in project(np.reshape(marks, (-1, 3))):
        pen.circle(mark, 3 * _SMOOTH, fill=_MARK)
    for part in np.argsort(-(position @ _AWAY)):
        colour = part_colour(part)
        if part < len(FEET):
            outline = project(position[part] + (_CORNERS * PART_SIZE[part] * [1, 1, 1.5]) @ rotation[part].T)
            for triangle in itertools.combinations(outline, 3):
                pen.polygon(triangle, fill=colour)
            continue
        radius, half_length, _ = PART_SIZE[part]
        ends = project(position[part] + np.outer([-half_length, half_length], rotation[part][:, 2]))
        pen.line(ends, fill=colour, width=round(2 * radius * _SCALE * _SMOOTH))
        for end in ends:
            pen.circle(end, radius * _SCALE * _SMOOTH, fill=colour)
    return scene.reduce(_SMOOTH)


def _faces(boxes: np.ndarray, x: float) -> Iterator[tuple[np.ndarray, str]]:
    """The faces that can be seen from near `x`, farthest first."""
    floor = boxes[0, TOP]
    near = [box for box in boxes[1:] if box[X0] < x + 4 and box[X1] > x - 4]
    for box in [boxes[0], *sorted(near, key=lambda box: -box[X1] if box[ROLE] != Role.STONE else -box[X1] - box[Y0])]:
        x0, x1, y0, y1, top = max(box[X0], x - 4), min(box[X1], x + 4), box[Y0], min(box[Y1], 1.6), box[TOP]
        colours = box_colours(box)
        yield np.array([[x0, y0, top], [x1, y0, top], [x1, y0, floor], [x0, y0, floor]]), colours[1]
        yield np.array([[x0, y0, top], [x0, y1, top], [x0, y1, floor], [x0, y0, floor]]), colours[2]
        lid = np.array([[x0, y0, top], [x1, y0, top], [x1, y1, top], [x0, y1, top]])
        yield lid, colours[0]
