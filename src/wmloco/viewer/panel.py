"""A picture of what the policy sees, imagines and consults."""

from PIL import Image, ImageDraw

from wmloco.evaluation.drawing import FONT, INK, SKY, depth_picture
from wmloco.viewer.playback import Playback

_SIDE, _MARGIN, _TITLE = 160, 16, 24
_BAR = "#5b97e8"
WIDTH = 4 * _SIDE + 5 * _MARGIN
HEIGHT = _SIDE + _TITLE + _MARGIN


def draw_panel(playback: Playback) -> Image.Image:
    panel = Image.new("RGB", (WIDTH, HEIGHT), INK)
    pen, lefts = ImageDraw.Draw(panel), range(_MARGIN, WIDTH, _SIDE + _MARGIN)
    for left, (name, depth) in zip(lefts, playback.images.items(), strict=False):
        pen.text((left, 4), name, fill=SKY, font=FONT)
        panel.paste(depth_picture(depth, _SIDE), (left, _TITLE))
    if weights := playback.expert_weights:
        pen.text((lefts[3], 4), "experts' weights", fill=SKY, font=FONT)
        width, floor = _SIDE / len(weights), _TITLE + _SIDE
        for index, weight in enumerate(weights):
            start = lefts[3] + index * width
            pen.rectangle((start, floor - weight * _SIDE, start + 0.8 * width, floor), fill=_BAR)
    return panel
