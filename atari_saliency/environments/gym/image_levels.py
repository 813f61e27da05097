"""Which values of an environment's image stand for our 256 levels. Stated bounds beat observed ones."""

import sys
from functools import cache
from typing import Any

import numpy as np

from atari_saliency.core.errors import InputError

Levels = tuple[float, float]
"""The values of the lowest level and of the highest."""
BYTES = (0.0, 255.0)
USUAL_LEVELS = ((0.0, 1.0), (-0.5, 0.5), (-1.0, 1.0), BYTES)
ON_A_LEVEL = 0.01
COARSEST = 0.03
"""Rounding that moves a value by more than this share of its image's range has lost the image."""
ROUNDED = "its images are rounded to 256 levels"


def as_levels(values: np.ndarray, levels: Levels) -> np.ndarray:
    black, white = levels
    return (values.astype(np.float32) - black) * (255 / (white - black))


def is_on_levels(images: np.ndarray, levels: Levels) -> bool:
    found = as_levels(images, levels)
    return bool(abs(found - np.rint(found)).max() < ON_A_LEVEL)


def _holds(outer: Levels, inner: Levels) -> bool:
    return outer[0] - 1e-6 <= inner[0] and inner[1] <= outer[1] + 1e-6


def _stated(space: Any, images: np.ndarray, seen: Levels) -> Levels | None:
    """The space's bounds, unless a wrapper has changed the image and left the space as it was, as many do."""
    stated = (float(np.min(space.low)), float(np.max(space.high))) if hasattr(space, "low") else (0.0, 1.0)
    if not np.isfinite(stated).all() or stated[0] == stated[1] or not _holds(stated, seen):
        return None
    is_small = _holds((-1.0, 1.0), seen) and seen != (0, 0)
    has_other_type = space.dtype.kind != "f" and images.dtype.kind == "f"
    was_scaled = stated == BYTES and is_small and (has_other_type or not is_on_levels(images, BYTES))
    return None if was_scaled else stated


def _around(stated: Levels, is_whole: bool) -> list[Levels]:
    """The stated range, and wider ones on whose levels all whole numbers lie. Floats may later need every level."""
    low, high = stated
    if is_whole:
        return [stated, *USUAL_LEVELS, (low, low + 255)]
    levels_a_unit = 255 // (high - low)
    return [stated, (low, low + 255 / levels_a_unit)] if levels_a_unit else [stated]


def levels_of(space: Any, images: np.ndarray) -> Levels:
    """The narrowest range that holds all values, and on whose levels those so far lie if there is one."""
    if images.dtype == np.uint8:
        return BYTES
    seen = float(images.min()), float(images.max())
    stated = _stated(space, images, seen)
    possible = _around(stated, images.dtype.kind != "f") if stated else USUAL_LEVELS
    fitting = sorted((each for each in possible if _holds(each, stated or seen)), key=lambda ends: ends[1] - ends[0])
    if not fitting:
        raise InputError(
            f"the image's values run from {seen[0]:g} to {seen[1]:g}, with no known lowest and highest; state its "
            "bounds in observation_space, or make the normaliser the outermost wrapper"
        )
    return next((levels for levels in fitting if is_on_levels(images, levels)), fitting[0])


@cache
def _say_once(notice: str) -> None:
    print(notice, file=sys.stderr)


def as_bytes(images: np.ndarray, levels: Levels, is_exact: bool) -> np.ndarray:
    """`is_exact` says that the import saw no value between two levels."""
    exact = as_levels(images, levels)
    rounded = np.rint(exact)
    if not np.isfinite(rounded).all():
        raise InputError("an image holds NaN or infinite values; have the environment replace them")
    if rounded.min() < 0 or rounded.max() > 255:
        raise InputError(
            f"an image runs from {images.min():g} to {images.max():g}, but the first ones lay within {list(levels)}; "
            "state the true bounds in the environment's observation_space, and import the agent again"
        )
    if is_exact and (error := float(abs(exact - rounded).max())) > ON_A_LEVEL:
        if error > COARSEST * np.ptp(exact) > 0:
            raise InputError(
                f"an image runs from {images.min():g} to {images.max():g} in steps that are too fine for 256 levels "
                f"within {list(levels)}; state the true bounds in observation_space, and import the agent again"
            )
        _say_once(f"the environment now gives values between two levels, so {ROUNDED}")
    return rounded.astype(np.uint8)
