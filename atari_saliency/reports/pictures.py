"""Maps over episode frames, as images and animations."""

from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from atari_saliency.core.files import replacing
from atari_saliency.environments.states import backdrop

POSITIVE, NEGATIVE, DELETED = (255, 176, 0), (64, 156, 255), (255, 64, 192)
"""Orange and blue stay apart under the common kinds of colour blindness."""
PANEL, GAP, LINE = 168, 6, 20
DIM = 0.55
SATURATION = 0.4
LEVELS = 15
KEY = "Orange: high or positive. Blue: negative. Each map has its own scale."
Panel = tuple[str, np.ndarray]
"""A caption and an RGB image."""


def _from_zero(saliency: np.ndarray) -> np.ndarray:
    """A signed map keeps its zero; another starts at its lowest value."""
    return saliency - np.maximum(saliency.min((-2, -1), keepdims=True), 0).astype(np.float32)


def scales(maps: np.ndarray) -> np.ndarray:
    """For each map, the size that gets the full colour. A few pixels may exceed it, or they would hide the rest."""
    sizes = np.abs(_from_zero(maps))
    return np.maximum(np.percentile(sizes, 99.8, axis=(-2, -1)), 0.05 * sizes.max((-2, -1)))


def steady_scale(own_scales: np.ndarray) -> float:
    """One scale for a whole episode: that of its middling map, since on its strongest most others would vanish."""
    return float(np.median(own_scales[own_scales > 0])) if own_scales.any() else 1.0


def strength(saliency: np.ndarray, scale: float | None = None) -> np.ndarray:
    """From -1 to 1, by default on the map's own scale."""
    return (_from_zero(saliency) / (scale or float(scales(saliency)) or 1.0)).clip(-1, 1)


def levels(saliency: np.ndarray) -> np.ndarray:
    """The map's strength in the few whole steps that the eye can tell, which compress well."""
    return np.rint(LEVELS * strength(saliency)).astype(np.int8)


def tint(strengths: np.ndarray) -> np.ndarray:
    """RGBA."""
    colours = np.where(strengths[..., None] >= 0, POSITIVE, NEGATIVE)
    return np.concatenate([colours, np.rint(255 * np.abs(strengths))[..., None]], -1).astype(np.uint8)


def overlay(observation: np.ndarray, saliency: np.ndarray) -> np.ndarray:
    """One map over its dimmed frame."""
    layer = tint(strength(saliency))
    cover = layer[..., 3:] / 255
    return np.rint(DIM * faded(as_rgb(backdrop(observation))) * (1 - cover) + layer[..., :3] * cover).astype(np.uint8)


def as_rgb(frame: np.ndarray) -> np.ndarray:
    return np.repeat(frame[..., None], 3, -1) if frame.ndim == 2 else frame.copy()


def faded(screen: np.ndarray) -> np.ndarray:
    """Under a map, whose colours must stand out."""
    grey = screen.mean(-1, keepdims=True)
    return grey + SATURATION * (screen - grey)


@cache
def font() -> Any:
    return ImageFont.load_default(13)


def sheet(lines: Sequence[Sequence[Panel]], title: str, note: str) -> Image.Image:
    """Captioned panels in a grid."""
    widest = max(font().getlength(text) for text in (title, note))
    cell = int(max(PANEL, *(font().getlength(caption) for line in lines for caption, _ in line))) + GAP
    width = max(max(map(len, lines)) * cell + GAP, int(widest) + 2 * GAP)
    image = Image.new("RGB", (width, 2 * LINE + GAP + len(lines) * (PANEL + LINE)), "white")
    draw = ImageDraw.Draw(image)
    draw.text((GAP, 3), title, "black", font())
    draw.text((GAP, image.height - LINE), note, "#444", font())
    for down, line in enumerate(lines):
        for across, (caption, pixels) in enumerate(line):
            left, top = GAP + across * cell, LINE + down * (PANEL + LINE)
            draw.text((left, top + 3), caption, "black", font())
            smooth = Image.Resampling.BOX if len(pixels) > PANEL else Image.Resampling.NEAREST
            size = (
                round(PANEL * pixels.shape[1] / max(pixels.shape[:2])),
                round(PANEL * len(pixels) / max(pixels.shape[:2])),
            )
            image.paste(Image.fromarray(pixels).resize(size, smooth), (left, top + LINE))
    return image


def _moment(
    observation: np.ndarray, screen: np.ndarray | None, maps: dict[str, np.ndarray], index: int, label: str
) -> list[Panel]:
    first = as_rgb(backdrop(observation)) if screen is None else screen
    return [(label, first), *((name, overlay(observation, stack[index])) for name, stack in maps.items())]


def side_by_side(
    title: str,
    observations: np.ndarray,
    maps: dict[str, np.ndarray],
    labels: Sequence[str],
    screens: np.ndarray | None = None,
) -> Image.Image:
    """Every method on every state. The longer of the two runs across."""
    moments = [
        _moment(observation, None if screens is None else screens[index], maps, index, labels[index])
        for index, observation in enumerate(observations)
    ]
    return sheet(moments if len(maps) + 1 >= len(moments) else list(zip(*moments, strict=True)), title, KEY)


def save_image(path: Path, image: Image.Image) -> None:
    with replacing(path) as scratch:
        image.save(scratch, "PNG")


def save_animation(path: Path, frames: Iterator[Image.Image], milliseconds: int) -> None:
    reduced = (frame.quantize(128, Image.Quantize.FASTOCTREE, dither=Image.Dither.NONE) for frame in frames)
    next(reduced).save(path, "GIF", save_all=True, append_images=reduced, duration=milliseconds, loop=0)


def save_maps(
    stem: Path,
    title: str,
    observations: np.ndarray,
    screens: np.ndarray,
    steps: np.ndarray,
    maps: dict[str, np.ndarray],
) -> None:
    """`stem`.png with four moments of a clip, and `stem`.gif with all of them."""
    labels = [f"step {step}" for step in steps]
    few = np.unique(np.linspace(0, len(steps) - 1, 4).astype(int))
    some = {name: stack[few] for name, stack in maps.items()}
    save_image(
        stem.with_suffix(".png"), side_by_side(title, observations[few], some, [labels[i] for i in few], screens[few])
    )
    frames = []
    for index, observation in enumerate(observations):
        panels = _moment(observation, screens[index], maps, index, labels[index])
        frames.append(sheet([panels[start : start + 5] for start in range(0, len(panels), 5)], title, KEY))
    with replacing(stem.with_suffix(".gif")) as scratch:
        save_animation(scratch, iter(frames), 160)
