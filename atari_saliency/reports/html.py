"""Fill a page's template. A page is one file that works offline, so its scripts and images are written into it."""

import base64
import io
import re
from collections.abc import Callable, Container, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup
from PIL import Image

from atari_saliency.core.files import SIGNATURE
from atari_saliency.core.settings import Json
from atari_saliency.reports import pictures

ASSETS = Path(__file__).with_name("assets")
STRIP_LENGTH = 32

Encoder = Callable[[Iterable[np.ndarray]], str]


def _assets(*names: str) -> Markup:
    return Markup("\n".join((ASSETS / name).read_text("utf-8") for name in names))


def _breakable(name: str) -> Markup:
    """Where the name is too long for a line, it breaks after an underscore."""
    return Markup("_<wbr>").join(name.split("_"))


def _prose(sentence: str) -> Markup:
    """Return one of our sentences, in which a key between backticks is set as code."""
    parts = re.split(r"`(\w+)`", sentence)
    return Markup("").join(Markup("<code>%s</code>") % part if place % 2 else part for place, part in enumerate(parts))


def rendered(template: str, **values: Any) -> str:
    environment = Environment(loader=FileSystemLoader(ASSETS), autoescape=True, undefined=StrictUndefined)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.filters["breakable"] = _breakable
    environment.filters["prose"] = _prose
    return environment.get_template(template).render(assets=_assets, signature=SIGNATURE, **values)


def data_address(kind: str, contents: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(contents).decode()}"


def _address(image: Image.Image) -> str:
    data = io.BytesIO()
    image.save(data, "PNG")
    return data_address("image/png", data.getvalue())


def of_frames(frames: Iterable[np.ndarray]) -> str:
    image = Image.fromarray(np.concatenate(list(frames)))
    # A screen has at most 128 colours, so a palette loses nothing.
    if image.mode == "RGB" and (colours := image.getcolors(256)):
        palette = np.array([colour for _, colour in colours], np.uint8)
        keys = palette.astype(np.int32) @ np.array([1 << 16, 1 << 8, 1])
        pixels = np.asarray(image.convert("RGBX")).view(">u4")[..., 0] >> 8
        image = Image.fromarray(np.searchsorted(np.sort(keys), pixels).astype(np.uint8))
        image.putpalette(palette[keys.argsort()].tobytes())
    return _address(image)


def _transparent(indices: np.ndarray, palette: np.ndarray) -> str:
    image = Image.fromarray(indices.astype(np.uint8))
    image.putpalette(palette.astype(np.uint8).tobytes(), "RGBA")
    return _address(image)


def of_maps(maps: Iterable[np.ndarray]) -> str:
    """Each on its own scale."""
    levels = np.arange(-pictures.LEVELS, pictures.LEVELS + 1)
    indices = np.concatenate([pictures.levels(item) for item in maps]) + pictures.LEVELS
    return _transparent(indices, pictures.tint(levels / pictures.LEVELS))


def of_masks(masks: Iterable[np.ndarray]) -> str:
    return _transparent(np.concatenate(list(masks)), np.array([[0, 0, 0, 0], [*pictures.DELETED, 255]]))


def strips(encode: Encoder, image: Callable[[int], np.ndarray], count: int, kept: Container[int] | None = None) -> Json:
    """Return a run of images as a page's script takes it: in strips, since browsers limit the height of one image.

    Args:
        encode: one of the `of_` functions.
        image: gives the image of a number below `count`.
        count: the number of images.
        kept: the numbers of the strips to make, by default all.
    """
    parts = [range(start, min(start + STRIP_LENGTH, count)) for start in range(0, count, STRIP_LENGTH)]
    addresses = [
        encode(map(image, part)) if kept is None or number in kept else None for number, part in enumerate(parts)
    ]
    return {"count": count, "length": STRIP_LENGTH, "addresses": addresses}


def strips_of(encode: Encoder, images: Sequence[np.ndarray] | np.ndarray) -> Json:
    """Return `strips` of images that are already there."""
    return strips(encode, images.__getitem__, len(images))
