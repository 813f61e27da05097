"""Where the picture lies in an environment's observation, and how it becomes uint8 (H, W, frames times colours)."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np

from atari_saliency.core.errors import InputError
from atari_saliency.core.settings import Settings
from atari_saliency.environments.interface import Layout

Order = Literal["hwfc", "fchw", "fhwc"]
"""Of the height, width, frames and colours in memory. Neighbouring axes may be joined, and those of length 1 absent."""
OUR_ORDER = "hwfc"
SMALLEST_SIDE = 8
MOST_VALUES = 1 << 20
MOST_CHANNELS = 64
USUAL_LEVELS = ((0.0, 1.0), (-0.5, 0.5), (-1.0, 1.0), (0.0, 255.0))
ON_A_LEVEL = 0.01


class Vector(Settings):
    key: str
    shape: tuple[int, ...]
    is_whole: bool

    @property
    def length(self) -> int:
        return math.prod(self.shape)


class ObservationForm(Settings):
    shape: tuple[int, ...]
    """Of the picture, as the environment gives it."""
    order: Order
    height: int
    width: int
    frames: int
    colours: int
    levels: tuple[float, float] = (0.0, 255.0)
    """The values of black and white."""
    key: str | None = None
    """Of the picture, in a dict."""
    vectors: tuple[Vector, ...] = ()

    @property
    def layout(self) -> Layout:
        return Layout(self.height, self.width, self.frames, self.colours)

    def sides(self, order: str) -> tuple[int, ...]:
        by_axis = {"h": self.height, "w": self.width, "f": self.frames, "c": self.colours}
        return tuple(by_axis[axis] for axis in order)

    def in_our_order(self, pictures: np.ndarray) -> np.ndarray:
        axes = [1 + self.order.index(axis) for axis in OUR_ORDER]
        return pictures.reshape(-1, *self.sides(self.order)).transpose(0, *axes).reshape(-1, *self.layout.shape)

    def pictures(self, observations: Any) -> np.ndarray:
        """(N, H, W, channels), from one observation or from many along a first axis."""
        given = np.asarray(observations[self.key] if self.key else observations)
        if given.shape[-len(self.shape) :] != self.shape:
            raise InputError(f"a picture has shape {given.shape}, but this agent's environment gave {self.shape}")
        ours = self.in_our_order(given)
        if ours.dtype == np.uint8:
            return ours.copy()
        levels = np.rint(_as_levels(ours, self.levels))
        if not ((levels >= 0) & (levels <= 255)).all():
            raise InputError(
                f"a picture runs from {ours.min():g} to {ours.max():g}, but the first ones lay within "
                f"{list(self.levels)}; state the true bounds in the environment's observation_space"
            )
        return levels.astype(np.uint8)

    def joined_vectors(self, observations: Any, count: int = 1) -> np.ndarray:
        """(count, their total length)."""
        parts = [np.reshape(observations[vector.key], (count, vector.length)) for vector in self.vectors]
        return np.concatenate([np.zeros((count, 0)), *parts], -1).astype(np.float32)


def _as_levels(values: np.ndarray, levels: tuple[float, float]) -> np.ndarray:
    black, white = levels
    return (values.astype(np.float32) - black) * (255 / (white - black))


def _sides_and_order(shape: Sequence[int]) -> tuple[int, int, Order] | None:
    """The height and width, if this is a picture's shape."""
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
    is_picture = min(sides) >= SMALLEST_SIDE and math.prod(shape) <= MOST_CHANNELS * math.prod(sides)
    return (sides[0], sides[1], order) if is_picture else None


def image_axes(shape: Sequence[int]) -> tuple[int, int] | None:
    """The axes of the height and the width, if this is an image's shape."""
    if not (found := _sides_and_order(shape)):
        return None
    first = {"hwfc": 0, "fhwc": 1, "fchw": len(shape) - 2}[found[2]]
    return first, first + 1


def entries_of(space: Any) -> dict[str | None, Any]:
    return dict(space.spaces) if isinstance(getattr(space, "spaces", None), Mapping) else {None: space}


def picture_key(space: Any) -> str | None:
    entries = entries_of(space)
    keys = [key for key, entry in entries.items() if _sides_and_order(entry.shape or ())]
    shapes = ", ".join(f"{key or ''} {entry.shape or type(entry).__name__}".strip() for key, entry in entries.items())
    if not keys:
        raise InputError(
            f"the observation holds no picture, but {shapes}; maps need one of at least {SMALLEST_SIDE} by "
            f"{SMALLEST_SIDE} pixels, as from Gymnasium's AddRenderObservation or MiniGrid's RGBImgPartialObsWrapper"
        )
    if len(keys) > 1:
        raise InputError(f"the observation holds several pictures ({shapes}); join them in a wrapper, or keep one")
    return keys[0]


def _vectors(space: Any, picture: str | None) -> tuple[Vector, ...]:
    """Text, such as MiniGrid's mission, is left out."""
    others = {str(key): entry for key, entry in entries_of(space).items() if key != picture}
    if nested := [key for key, entry in others.items() if hasattr(entry, "spaces")]:
        raise InputError(f"the observation's {nested[0]} is itself a dict or tuple; flatten it in a wrapper")
    return tuple(
        Vector(key=key, shape=tuple(map(int, entry.shape)), is_whole=np.dtype(entry.dtype).kind in "iub")
        for key, entry in others.items()
        if entry.shape is not None and np.dtype(entry.dtype).kind in "iubf"
    )


def _is_on_levels(pictures: np.ndarray, levels: tuple[float, float]) -> bool:
    found = _as_levels(pictures, levels)
    return bool(abs(found - np.rint(found)).max() < ON_A_LEVEL)


def _levels(space: Any, pictures: np.ndarray) -> tuple[float, float]:
    """Many wrappers scale a picture and leave its space as it was, so the values themselves decide."""
    if pictures.dtype == np.uint8:
        return 0.0, 255.0
    stated = (float(np.min(space.low)), float(np.max(space.high))) if hasattr(space, "low") else USUAL_LEVELS[0]
    possible = sorted({*USUAL_LEVELS, *[stated] * bool(np.isfinite(stated).all())}, key=lambda ends: ends[1] - ends[0])
    fitting = [(low, high) for low, high in possible if low - 1e-6 <= pictures.min() and pictures.max() <= high + 1e-6]
    if not fitting:
        raise InputError(
            f"the picture's values run from {pictures.min():g} to {pictures.max():g}, with no known black and white; "
            "state its bounds in observation_space, or make the normaliser the outermost wrapper"
        )
    return next((levels for levels in fitting if _is_on_levels(pictures, levels)), fitting[0])


def _colours(pictures: np.ndarray) -> int:
    """A stack is told from colours by how its channels move along from step to step."""
    channels = pictures.shape[-1]
    for colours in range(1, channels):
        moves_along = (pictures[1:, ..., :-colours] == pictures[:-1, ..., colours:]).all((1, 2, 3))
        changes = (pictures[1:] != pictures[:-1]).any((1, 2, 3))
        # A stack is filled anew where an episode begins.
        if not channels % colours and changes.any() and moves_along[changes].mean() > 0.5:
            return colours
    return channels


def read_form(space: Any, observations: Sequence[Any]) -> tuple[ObservationForm, bool]:
    """From the observations of consecutive steps. Also returns whether the picture is rounded on its way to uint8."""
    key = picture_key(space)
    pictures = np.stack([np.asarray(observation[key] if key else observation) for observation in observations])
    shape = pictures.shape[1:]
    if not (found := _sides_and_order(shape)):
        raise InputError(f"the environment gives a picture of shape {shape}, unlike its observation_space; mend that")
    height, width, order = found
    if math.prod(shape) > MOST_VALUES:
        raise InputError(f"a picture of shape {shape} is above the limit of {MOST_VALUES:,} values; resize it")
    frames = shape[0] if len(shape) == 4 else 1
    channels = math.prod(shape) // (height * width)
    form = ObservationForm(
        shape=shape,
        order=order,
        height=height,
        width=width,
        frames=frames,
        colours=channels // frames,
        levels=_levels(entries_of(space)[key], pictures),
        key=key,
        vectors=_vectors(space, key),
    )
    if len(shape) == 3:
        colours = _colours(form.pictures({key: pictures} if key else pictures))
        form = form.model_copy(update={"frames": channels // colours, "colours": colours})
    return form, not _is_on_levels(pictures, form.levels)
