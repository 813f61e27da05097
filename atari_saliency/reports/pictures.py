"""Maps over episode frames, as images and animations."""

from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from atari_saliency.core.errors import InputError
from atari_saliency.core.files import replacing
from atari_saliency.environments.layout import Layout
from atari_saliency.environments.states import backdrop

POSITIVE, NEGATIVE, DELETED = (255, 176, 0), (64, 156, 255), (255, 64, 192)
"""Orange and blue stay apart under the common kinds of colour blindness."""
PANEL, GAP, LINE = 168, 6, 20
DIM = 0.55
SATURATION = 0.4
LEVELS = 15
KEY = "Orange: high or positive. Blue: negative. Each map has its own scale."
CHART_KEY = (
    "Each line has a feature, its value and its bar. Orange: positive. Blue: negative. Each chart has its own scale."
)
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


def overlay(observation: np.ndarray, saliency: np.ndarray, dim: float = DIM) -> np.ndarray:
    """One map over its dimmed frame."""
    layer = tint(strength(saliency))
    cover = layer[..., 3:] / 255
    return np.rint(dim * faded(as_rgb(backdrop(observation))) * (1 - cover) + layer[..., :3] * cover).astype(np.uint8)


def as_rgb(frame: np.ndarray) -> np.ndarray:
    return np.repeat(frame[..., None], 3, -1) if frame.ndim == 2 else frame.copy()


def faded(screen: np.ndarray) -> np.ndarray:
    """Under a map, whose colours must stand out."""
    grey = screen.mean(-1, keepdims=True)
    return grey + SATURATION * (screen - grey)


@cache
def font() -> Any:
    return ImageFont.load_default(13)


def sheet(lines: Sequence[Sequence[Panel]], title: str, note: str, keeps_sizes: bool = False) -> Image.Image:
    """Put captioned panels in a grid. Charts keep their sizes, so that their text stays sharp."""
    widest = max(font().getlength(text) for text in (title, note))
    tall, wide = lines[0][0][1].shape[:2] if keeps_sizes else (PANEL, PANEL)
    cell = int(max(wide, *(font().getlength(caption) for line in lines for caption, _ in line))) + GAP
    width = max(max(map(len, lines)) * cell + GAP, int(widest) + 2 * GAP)
    image = Image.new("RGB", (width, 2 * LINE + GAP + len(lines) * (tall + LINE)), "white")
    draw = ImageDraw.Draw(image)
    draw.text((GAP, 3), title, "black", font())
    draw.text((GAP, image.height - LINE), note, "#444", font())
    for down, line in enumerate(lines):
        for across, (caption, pixels) in enumerate(line):
            left, top = GAP + across * cell, LINE + down * (tall + LINE)
            draw.text((left, top + 3), caption, "black", font())
            image.paste(Image.fromarray(pixels) if keeps_sizes else _fitted(pixels), (left, top + LINE))
    return image


def _fitted(pixels: np.ndarray) -> Image.Image:
    smooth = Image.Resampling.BOX if len(pixels) > PANEL else Image.Resampling.NEAREST
    height, width = (round(PANEL * side / max(pixels.shape[:2])) for side in pixels.shape[:2])
    return Image.fromarray(pixels).resize((width, height), smooth)


def stacked(images: Sequence[Image.Image]) -> Image.Image:
    """Return these images one below the other."""
    whole = Image.new("RGB", (max(each.width for each in images), sum(each.height for each in images)), "white")
    for place, image in enumerate(images):
        whole.paste(image, (0, sum(each.height for each in images[:place])))
    return whole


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


def maps_of_states(title: str, layout: Layout, observations: np.ndarray, maps: dict[str, np.ndarray]) -> Image.Image:
    """Draw what `explain` returned for one entry of these observations."""
    wanted = (len(observations), *layout.map_shape)
    for name, stack in maps.items():
        if np.shape(stack) != wanted:
            raise InputError(
                f"the maps of {name} have shape {np.shape(stack)}, not {wanted}; draw them on their own states"
            )
    shown = layout.shown(observations)
    labels = [f"state {index}" for index in range(len(observations))]
    if not layout.is_vector:
        return side_by_side(title, shown, maps, labels)
    lines = [
        [
            (f"{name}, {label}", overlay(chart, layout.shown_maps(values[None]), dim=1))
            for label, chart, values in zip(labels, shown, stack, strict=True)
        ]
        for name, stack in (maps or {"no map": np.zeros(wanted)}).items()
    ]
    return sheet(lines, title, CHART_KEY, keeps_sizes=True)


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
