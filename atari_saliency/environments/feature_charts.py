"""A vector as an image with a line for each feature, and its map as bars on those lines.

Every page, film and figure lays a map over an image, so in this form all of them show vectors too.
"""

import math
import textwrap
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont

LINE = 20
WIDTH = 280
VALUE_END = 164
"""A feature's name and its value end at this pixel, and its bar has the rest of the line."""
NAME_WIDTH = 110
MIDDLE = 222
REACH = 52
"""The bars start in the middle of their room, and the longest one is so many pixels long."""
MOST_LINES = 32
"""Further features go into a further column."""
MARGIN = 4
TEXT_LINES = 5
TEXT_COLUMNS = 38


@cache
def _font() -> Any:
    return ImageFont.load_default(14)


def _corners(count: int) -> list[tuple[int, int]]:
    """Return the top and the left of each feature's line."""
    lines = math.ceil(count / math.ceil(count / MOST_LINES))
    return [(LINE * (feature % lines), WIDTH * (feature // lines)) for feature in range(count)]


def chart_shape(count: int) -> tuple[int, int]:
    """Return the height and the width of the chart of so many features."""
    top, left = np.max(_corners(count), 0).tolist()
    return top + LINE, left + WIDTH


def _shortened(name: str) -> str:
    """Cut a long name at its start, since the features of one entry differ at their ends."""
    endings = (name, *(f"..{name[start:]}" for start in range(1, len(name))))
    return next(each for each in endings if _font().getlength(each) <= NAME_WIDTH)


@lru_cache(maxsize=64)
def _names_drawn(names: tuple[str, ...]) -> Image.Image:
    image = Image.new("L", chart_shape(len(names))[::-1])
    draw = ImageDraw.Draw(image)
    for name, (top, left) in zip(names, _corners(len(names)), strict=True):
        draw.text((left + MARGIN, top + LINE // 2), _shortened(name), 255, _font(), "lm")
        draw.line((left + MIDDLE, top, left + MIDDLE, top + LINE), 128)
    return image


def values_chart(names: tuple[str, ...], values: Sequence[float]) -> np.ndarray:
    """Return a grey image with each feature's name and value."""
    image = _names_drawn(names).copy()
    draw = ImageDraw.Draw(image)
    for value, (top, left) in zip(values, _corners(len(names)), strict=True):
        text = f"{value:z.2f}" if abs(value) < 1_000 else f"{value:.0e}"
        draw.text((left + VALUE_END, top + LINE // 2), text, 255, _font(), "rm")
    return np.asarray(image)


def bars(saliency: np.ndarray) -> np.ndarray:
    """Return a map of the chart's size that is 1 on the bars of positive features, and -1 on those of negative ones."""
    drawn = np.zeros(chart_shape(len(saliency)), np.float32)
    lengths = np.rint(REACH * saliency / (abs(saliency).max() or 1)).astype(int)
    for length, (top, left) in zip(lengths, _corners(len(saliency)), strict=True):
        start, stop = sorted((left + MIDDLE, left + MIDDLE + length))
        drawn[top + MARGIN : top + LINE - MARGIN, start:stop] = np.sign(length)
    return drawn


def line_boxes(features: np.ndarray, count: int) -> np.ndarray:
    """Return the top, left, bottom and right of these features' lines, in a chart of `count`."""
    corners = np.array(_corners(count))[features]
    return np.concatenate([corners, corners + np.array([LINE, WIDTH])], -1)


def text_image(text: str) -> np.ndarray:
    """Return a grey image with the start of a text."""
    image = Image.new("L", (WIDTH, TEXT_LINES * LINE))
    lines = textwrap.fill(text, TEXT_COLUMNS, max_lines=TEXT_LINES, placeholder=" ...")
    ImageDraw.Draw(image).multiline_text((MARGIN, MARGIN), lines, 255, _font())
    return np.asarray(image)
