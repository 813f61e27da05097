"""Where the image lies in an environment's observation, and how it becomes uint8 (H, W, frames times colours)."""

import math
import sys
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any, Literal

import numpy as np

from atari_saliency.core.errors import InputError
from atari_saliency.core.settings import Settings, only_if_set
from atari_saliency.environments.interface import Layout

Levels = tuple[float, float]
"""The values of the lowest level and of the highest."""
BYTES = (0.0, 255.0)
USUAL_LEVELS = ((0.0, 1.0), (-0.5, 0.5), (-1.0, 1.0), BYTES)
ON_A_LEVEL = 0.01
COARSEST = 0.03
"""Rounding that moves a value by more than this share of its image's range has lost the image."""
ROUNDED = "its images are rounded to 256 levels"
Order = Literal["hwfc", "fchw", "fhwc"]
"""Of the height, width, frames and colours in memory. Neighbouring axes may be joined, and those of length 1 absent."""
OUR_ORDER = "hwfc"
SMALLEST_SIDE = 8
MOST_VALUES = 1 << 20
MOST_CHANNELS = 64
LARGEST_WHOLE = 1 << 24
"""Vectors travel as float32, which holds every whole number up to this one."""


def as_levels(values: np.ndarray, levels: Levels) -> np.ndarray:
    """Scale an image's values so that `levels` become 0 and 255."""
    black, white = levels
    return (values.astype(np.float32) - black) * (255 / (white - black))


def is_on_levels(images: np.ndarray, levels: Levels) -> bool:
    """Say whether every value falls on one of the 256 levels of this range."""
    found = as_levels(images, levels)
    return bool(abs(found - np.rint(found)).max() < ON_A_LEVEL)


def _holds(outer: Levels, inner: Levels) -> bool:
    return outer[0] - 1e-6 <= inner[0] and inner[1] <= outer[1] + 1e-6


def _stated(space: Any, images: np.ndarray, seen: Levels) -> Levels | None:
    """Return the space's bounds, unless a wrapper has changed the image and left the space as it was, as many do."""
    stated = (float(np.min(space.low)), float(np.max(space.high))) if hasattr(space, "low") else (0.0, 1.0)
    if not np.isfinite(stated).all() or stated[0] == stated[1] or not _holds(stated, seen):
        return None
    is_small = _holds((-1.0, 1.0), seen) and seen != (0, 0)
    has_other_type = space.dtype.kind != "f" and images.dtype.kind == "f"
    was_scaled = stated == BYTES and is_small and (has_other_type or not is_on_levels(images, BYTES))
    return None if was_scaled else stated


def _around(stated: Levels, is_whole: bool) -> list[Levels]:
    """Return the stated range, and wider ones on whose levels all whole numbers lie."""
    low, high = stated
    if is_whole:
        return [stated, *USUAL_LEVELS, (low, low + 255)]
    levels_a_unit = 255 // (high - low)
    return [stated, (low, low + 255 / levels_a_unit)] if levels_a_unit else [stated]


def levels_of(space: Any, images: np.ndarray) -> Levels:
    """Return the narrowest range that holds all values, and on whose levels those so far lie if there is one."""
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


class Vector(Settings):
    """One entry of a dict observation that is no image."""

    key: str
    shape: tuple[int, ...]
    is_whole: bool

    @property
    def length(self) -> int:
        """The number of its features."""
        return math.prod(self.shape)


class ObservationForm(Settings):
    """How an environment gives its observations, and how they become ours."""

    shape: tuple[int, ...]
    """The image's shape, as the environment gives it."""
    order: Order
    height: int
    width: int
    frames: int
    colours: int
    levels: tuple[float, float] = (0.0, 255.0)
    """The values of black and white."""
    key: str | None = None
    """The image's key, in a dict observation."""
    vectors: tuple[Vector, ...] = ()
    newest_first: bool = only_if_set(False)
    """The order of the frames in the environment's own stack."""
    is_exact: bool = only_if_set(False)
    """The image holds floats, and all that the import saw lay on our 256 levels."""

    @property
    def layout(self) -> Layout:
        """The size of our own form of the image."""
        return Layout(self.height, self.width, self.frames, self.colours)

    def sides(self, order: str) -> tuple[int, ...]:
        """Return the image's sides with its axes in this order."""
        by_axis = {"h": self.height, "w": self.width, "f": self.frames, "c": self.colours}
        return tuple(by_axis[axis] for axis in order)

    def in_our_order(self, pictures: np.ndarray) -> np.ndarray:
        """Rearrange the environment's images as (N, H, W, channels), with the oldest frame first."""
        axes = [1 + self.order.index(axis) for axis in OUR_ORDER]
        by_frame = pictures.reshape(-1, *self.sides(self.order)).transpose(0, *axes)
        return (by_frame[:, :, :, ::-1] if self.newest_first else by_frame).reshape(-1, *self.layout.shape)

    def pictures(self, observations: Any) -> np.ndarray:
        """Return the images as (N, H, W, channels), from one observation or from many along a first axis."""
        given = np.asarray(observations[self.key] if self.key else observations)
        if given.shape[-len(self.shape) :] != self.shape:
            raise InputError(f"an image has shape {given.shape}, but this agent's environment gave {self.shape}")
        ours = self.in_our_order(given)
        if ours.dtype == np.uint8 and self.levels == (0, 255):
            return ours.copy()
        return as_bytes(ours, self.levels, self.is_exact)

    def joined_vectors(self, observations: Any, count: int = 1) -> np.ndarray:
        """(count, their total length)."""
        parts = [np.reshape(observations[vector.key], (count, vector.length)) for vector in self.vectors]
        for vector, part in zip(self.vectors, parts, strict=True):
            _refuse_lost_values(vector, part)
        return np.concatenate([np.zeros((count, 0)), *parts], -1).astype(np.float32)


def _refuse_lost_values(vector: Vector, values: np.ndarray) -> None:
    """The model must get what the environment gave."""
    if not np.isfinite(values).all():
        raise InputError(
            f"the observation's {vector.key} holds NaN or infinite values; have the environment replace them"
        )
    if vector.is_whole and ((values % 1).any() or (abs(values.astype(float)) > LARGEST_WHOLE).any()):
        raise InputError(
            f"the observation's {vector.key} began with whole numbers, but now holds a fraction or one above "
            f"{LARGEST_WHOLE:,}; give it as floats from the start"
        )


def _sides_and_order(shape: Sequence[int]) -> tuple[int, int, Order] | None:
    """Return the height, the width and the order of the axes, if this is an image's shape."""
    last = tuple(shape[-3:])
    order: Order
    if len(shape) == 2:
        sides, order = last, "hwfc"
    elif len(shape) not in (3, 4):
        return None
    elif last[0] < min(last[1:]) or (len(shape) == 3 and last[2] > MOST_CHANNELS):
        sides, order = last[1:], "fchw"
    else:
        sides, order = last[:2], "hwfc" if len(shape) == 3 else "fhwc"
    is_image = min(sides) >= SMALLEST_SIDE and math.prod(shape) <= MOST_CHANNELS * math.prod(sides)
    return (sides[0], sides[1], order) if is_image else None


def image_axes(shape: Sequence[int]) -> tuple[int, int] | None:
    """Return the axes of the height and the width, if this is an image's shape."""
    if not (found := _sides_and_order(shape)):
        return None
    first = {"hwfc": 0, "fhwc": 1, "fchw": len(shape) - 2}[found[2]]
    return first, first + 1


def entries_of(space: Any) -> dict[str | None, Any]:
    """Return a space's entries by their keys. A space that is no dict has one, under None."""
    return dict(space.spaces) if isinstance(getattr(space, "spaces", None), Mapping) else {None: space}


def image_key(space: Any) -> str | None:
    """Return the key of the observation's one image, and refuse an observation that has none or several."""
    entries = entries_of(space)
    keys = [key for key, entry in entries.items() if _sides_and_order(entry.shape or ())]
    shapes = ", ".join(f"{key or ''} {entry.shape or type(entry).__name__}".strip() for key, entry in entries.items())
    if not keys:
        raise InputError(
            f"the observation holds no image, but {shapes}; maps need one of at least {SMALLEST_SIDE} by "
            f"{SMALLEST_SIDE} pixels, as from Gymnasium's AddRenderObservation or MiniGrid's RGBImgPartialObsWrapper"
        )
    if math.prod(shape := entries[keys[0]].shape) > MOST_VALUES:
        raise InputError(f"an image of shape {shape} is above the limit of {MOST_VALUES:,} values; resize it")
    if len(keys) > 1:
        raise InputError(f"the observation holds several images ({shapes}); join them in a wrapper, or keep one")
    return keys[0]


def _vectors(space: Any, image: str | None, observations: Sequence[Any]) -> tuple[Vector, ...]:
    """Describe the entries beside the image. Text, such as MiniGrid's mission, is left out."""
    others = {str(key): entry for key, entry in entries_of(space).items() if key != image}
    if nested := [key for key, entry in others.items() if hasattr(entry, "spaces")]:
        raise InputError(f"the observation's {nested[0]} is itself a dict or tuple; flatten it in a wrapper")

    def is_whole(key: str) -> bool:
        types = [others[key].dtype, *(np.asarray(observation[key]).dtype for observation in observations)]
        return all(np.dtype(each).kind in "iub" for each in types)

    return tuple(
        Vector(key=key, shape=tuple(map(int, entry.shape)), is_whole=is_whole(key))
        for key, entry in others.items()
        if entry.shape is not None and np.dtype(entry.dtype).kind in "iubf"
    )


def moves_along(earlier: np.ndarray, later: np.ndarray, colours: int) -> np.ndarray:
    """Say for each pair of consecutive images whether the frames have moved one place towards the first channel."""
    return (later[..., :-colours] == earlier[..., colours:]).all((-3, -2, -1))


def _stack(images: np.ndarray, sizes: Sequence[int]) -> tuple[int, bool] | None:
    """The channels of a frame and whether the newest comes first, if the channels move along from step to step."""
    changes = (images[1:] != images[:-1]).any((1, 2, 3))
    for colours in sizes if changes.any() else ():
        forwards = moves_along(images[:-1], images[1:], colours)[changes].mean()
        backwards = moves_along(images[1:], images[:-1], colours)[changes].mean()
        # A stack is filled anew where an episode begins.
        if max(forwards, backwards) > 0.5:
            return colours, bool(backwards > forwards)
    return None


def read_form(space: Any, observations: Sequence[Any]) -> tuple[ObservationForm, list[str]]:
    """Read the form from the observations of consecutive steps, and return it with notes for the user."""
    key = image_key(space)
    images = np.stack([np.asarray(observation[key] if key else observation) for observation in observations])
    shape = images.shape[1:]
    if not (found := _sides_and_order(shape)):
        raise InputError(f"the environment gives an image of shape {shape}, unlike its observation_space; mend that")
    height, width, order = found
    frames = shape[0] if len(shape) == 4 else 1
    channels = math.prod(shape) // (height * width)
    levels = levels_of(entries_of(space)[key], images)
    is_rounded = images.dtype != np.uint8 and not is_on_levels(images, levels)
    form = ObservationForm(
        shape=shape,
        order=order,
        height=height,
        width=width,
        frames=frames,
        colours=channels // frames,
        levels=levels,
        key=key,
        vectors=_vectors(space, key, observations),
        is_exact=images.dtype.kind == "f" and not is_rounded,
    )
    notes = [ROUNDED] if is_rounded else []
    sizes = [size for size in range(1, channels) if not channels % size and (len(shape) == 3 or size == form.colours)]
    if stack := _stack(form.pictures({key: images} if key else images), sizes):
        colours, newest_first = stack
        form = form.model_copy(update={"frames": channels // colours, "colours": colours, "newest_first": newest_first})
    elif frames > 1:
        notes.append("its frames were not seen to move along like a stack, and are taken to come oldest first")
    return form, notes
