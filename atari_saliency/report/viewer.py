"""A recorded clip with every method's maps, as image strips for the report's viewer."""

import base64
import io
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL import Image

from atari_saliency.core.settings import Json
from atari_saliency.report.pictures import overlay
from atari_saliency.results.ranks import top_pixels


@dataclass(frozen=True)
class Clip:
    observations: np.ndarray
    screens: np.ndarray
    steps: np.ndarray
    seeds: np.ndarray
    actions: list[str]
    fill: int
    maps: dict[str, np.ndarray]


def _strip(frames: Sequence[np.ndarray] | np.ndarray, **options: Any) -> str:
    """The frames, one below the other, as a PNG data address."""
    image, data = Image.fromarray(np.concatenate(list(frames))), io.BytesIO()
    if image.mode == "RGB":
        image = image.quantize(256, Image.Quantize.FASTOCTREE, dither=Image.Dither.NONE)
    image.save(data, "PNG", **options)
    return "data:image/png;base64," + base64.b64encode(data.getvalue()).decode()


def viewer_data(clip: Clip, percents: Sequence[float]) -> Json:
    methods = {}
    for name, maps in clip.maps.items():
        chosen = [
            [top_pixels(item, percent, seed) for item, seed in zip(maps, clip.seeds, strict=True)]
            for percent in percents
        ]
        methods[name] = {
            "map": _strip([overlay(*pair) for pair in zip(clip.observations, maps, strict=True)]),
            "chosen": [_strip(masks, transparency=0) for masks in chosen],
        }
    return {
        "steps": clip.steps.tolist(),
        "actions": clip.actions,
        "fill": clip.fill,
        "screens": _strip(clip.screens),
        "frames": _strip(clip.observations[..., -1]),
        "methods": methods,
    }
