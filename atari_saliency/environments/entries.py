"""An observation's entries as the environment gives them, and as we hold them.

One entry is the one that maps are made of, and it becomes a Batch's `observations`. The others follow the hidden state
in `memories`, flattened and with their own values.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np

from atari_saliency.core.errors import InputError
from atari_saliency.core.settings import Settings, only_if_set
from atari_saliency.environments.layout import Layout, Range

Order = Literal["hwfc", "fchw", "fhwc"]
"""Of the height, width, frames and colours in memory. Neighbouring axes may be joined, and those of length 1 absent."""
OUR_ORDER = "hwfc"
BYTES = (0.0, 255.0)
AS_THEY_ARE = (0.0, 1.0)
"""The `levels` of an entry that is held as floats, which scale nothing."""
ON_A_LEVEL = 0.01
LARGEST_WHOLE = 1 << 24
"""Vectors travel as float32, which holds every whole number up to this one."""
TEXT_BYTES = 512


class OffLevelsError(InputError):
    """An image that seemed to lie on 256 levels has left them."""


def as_levels(values: np.ndarray, levels: Range) -> np.ndarray:
    """Scale an image's values so that `levels` become 0 and 255."""
    black, white = levels
    return (values.astype(np.float32) - black) * (255 / (white - black))


def text_codes(text: str) -> np.ndarray:
    """Return a text as a vector of its bytes, so that it travels and is swapped like any other."""
    if len(encoded := text.encode()) > TEXT_BYTES:
        raise InputError(f"a text of {len(encoded):,} bytes is above the limit of {TEXT_BYTES}; shorten it")
    return np.frombuffer(encoded.ljust(TEXT_BYTES, b"\0"), np.uint8)


def texts_of(codes: np.ndarray) -> list[str]:
    """Return the text in each row of codes."""
    return [row.tobytes().rstrip(b"\0").decode() for row in np.rint(codes).astype(np.uint8)]


def _refuse_lost_values(name: str, values: np.ndarray, is_whole: bool) -> None:
    """The model must get what the environment gave."""
    if not np.isfinite(values).all():
        raise InputError(f"{name} holds NaN or infinite values; have the environment replace them")
    if is_whole and ((values % 1).any() or (abs(values.astype(float)) > LARGEST_WHOLE).any()):
        raise InputError(
            f"{name} began with whole numbers, but now holds a fraction or one above {LARGEST_WHOLE:,}; give it as "
            "floats from the start"
        )


class EntryForm(Settings):
    """How an environment gives one image or vector, and how that becomes (H, W, channels)."""

    shape: tuple[int, ...]
    """Its shape, as the environment gives it."""
    order: Order
    height: int
    width: int
    frames: int
    colours: int
    levels: tuple[float, float] = BYTES
    """The values of black and white."""
    key: str | None = None
    """Its key, in a dict observation."""
    newest_first: bool = only_if_set(False)
    """The order of the frames in the environment's own stack."""
    is_exact: bool = only_if_set(False)
    """All values must lie on our 256 levels. Only agents of release 0.3 have images that are rounded to them."""
    ranges: tuple[tuple[float, float], ...] = only_if_set(())
    features: tuple[str, ...] = only_if_set(())
    """These two are those of its Layout."""
    is_whole: bool = only_if_set(False)
    """It is a vector of whole numbers."""

    @property
    def layout(self) -> Layout:
        """Our own form of it."""
        return Layout(self.height, self.width, self.frames, self.colours, self.ranges, self.features)

    @property
    def name(self) -> str:
        """Its key, or what it is."""
        return self.key or ("vector" if self.features else "image")

    def sides(self, order: str) -> tuple[int, ...]:
        """Return its sides with its axes in this order."""
        by_axis = {"h": self.height, "w": self.width, "f": self.frames, "c": self.colours}
        return tuple(by_axis[axis] for axis in order)

    def in_our_order(self, values: Any, using: Any = np) -> Any:
        """Rearrange the environment's values as (N, H, W, channels), oldest frame first, with NumPy or an engine."""
        axes = [0, *(1 + self.order.index(axis) for axis in OUR_ORDER)]
        by_frame = using.transpose(using.reshape(values, (-1, *self.sides(self.order))), axes)
        return using.reshape(using.flip(by_frame, [3]) if self.newest_first else by_frame, (-1, *self.layout.shape))

    def in_its_order(self, held: Any, using: Any = np) -> Any:
        """Undo `in_our_order`, and return a flat row for each state."""
        by_frame = using.reshape(held, (-1, *self.sides(OUR_ORDER)))
        axes = [0, *(1 + OUR_ORDER.index(axis) for axis in self.order)]
        ordered = using.transpose(using.flip(by_frame, [3]) if self.newest_first else by_frame, axes)
        return using.reshape(ordered, (-1, math.prod(self.shape)))

    def held(self, values: np.ndarray) -> np.ndarray:
        """Return the environment's values as we hold them, (N, H, W, channels)."""
        ours = self.in_our_order(values)
        if self.ranges:
            _refuse_lost_values(f"the observation's {self.name}", ours, self.is_whole)
            return ours.astype(np.float32)
        return ours.copy() if ours.dtype == np.uint8 and self.levels == BYTES else self._as_bytes(ours)

    def _as_bytes(self, images: np.ndarray) -> np.ndarray:
        exact = as_levels(images, self.levels)
        rounded = np.rint(exact)
        _refuse_lost_values("an image", rounded, is_whole=False)
        if rounded.min() < 0 or rounded.max() > 255 or (self.is_exact and abs(exact - rounded).max() > ON_A_LEVEL):
            raise OffLevelsError(
                f"an image runs from {images.min():g} to {images.max():g}, and has left the 256 levels within "
                f"{list(self.levels)} on which the first ones lay; import the agent again with `keep_floats`"
            )
        return rounded.astype(np.uint8)

    def values(self, held: np.ndarray) -> np.ndarray:
        """Undo `held`, and return a flat row of float32 for each state."""
        if self.ranges:
            return self.in_its_order(held)
        black, white = self.levels
        return (np.arange(256) * (white - black) / 255 + black).astype(np.float32)[self.in_its_order(held)]

    def pictures(self, observations: Any) -> np.ndarray:
        """Return the entry as we hold it, from one observation or from many along a first axis."""
        given = np.asarray(observations[self.key] if self.key else observations)
        if given.shape[given.ndim - len(self.shape) :] != self.shape:
            raise InputError(f"the {self.name} has shape {given.shape}, but this agent's environment gave {self.shape}")
        return self.held(given)


class Vector(Settings):
    """An entry of a dict observation that travels in `memories`: a vector, a further image or a text."""

    key: str
    shape: tuple[int, ...]
    is_whole: bool
    is_text: bool = only_if_set(False)
    form: EntryForm | None = only_if_set(None)
    """How it is held where maps are made of it. Agents of release 0.3 have none."""

    @property
    def length(self) -> int:
        """The number of its values."""
        return math.prod(self.shape)

    @property
    def own_form(self) -> EntryForm:
        """Its `form`, or else that of a plain vector."""
        names = default_features(self.key, self.length)
        return self.form or vector_form(self.key, self.shape, names, ((-1.0, 1.0),) * self.length, self.is_whole)

    def rows(self, values: Any, count: int) -> np.ndarray:
        """Return its values in `count` states, as a flat row for each."""
        if self.is_text:
            return np.stack([text_codes(str(text)) for text in np.broadcast_to(np.asarray(values, object), count)])
        if np.size(values) != count * self.length:
            raise InputError(f"the {self.key} has shape {np.shape(values)}, but this agent's has {self.shape} a state")
        rows = np.reshape(values, (count, self.length))
        _refuse_lost_values(f"the observation's {self.key}", rows, self.is_whole)
        return rows


def default_features(key: str | None, count: int) -> tuple[str, ...]:
    """Return the names of features that the user has not named."""
    return tuple(f"{key}[{index}]" if key else str(index) for index in range(count))


def vector_form(
    key: str | None, shape: tuple[int, ...], names: Sequence[str], ranges: Sequence[Range], is_whole: bool
) -> EntryForm:
    """Return the form of a vector. With fewer names than values it is a stack, whose last axis has the features."""
    return EntryForm(
        shape=shape,
        order="fchw",
        height=1,
        width=len(names),
        frames=1,
        colours=math.prod(shape) // len(names),
        levels=AS_THEY_ARE,
        key=key,
        ranges=tuple(ranges),
        features=tuple(names),
        is_whole=is_whole,
    )


class ObservationForm(EntryForm):
    """The entry that maps are made of, with all the others."""

    vectors: tuple[Vector, ...] = ()

    @classmethod
    def of_layout(cls, layout: Layout) -> "ObservationForm":
        """Return the form of an image that is given as we hold it."""
        return cls(shape=layout.shape, order="hwfc", **vars(layout))

    @property
    def forms(self) -> dict[str, EntryForm]:
        """The forms of all entries that can have maps, which is all but texts, by their names."""
        own = EntryForm(**{key: getattr(self, key) for key in EntryForm.model_fields})
        return {self.name: own, **{each.key: each.own_form for each in self.vectors if not each.is_text}}

    @property
    def images(self) -> dict[str, EntryForm]:
        """The forms of the entries that are images, by their names."""
        return {name: form for name, form in self.forms.items() if not form.features}

    @property
    def further_images(self) -> dict[str, EntryForm]:
        """The same without the entry that maps are made of."""
        return {name: form for name, form in self.images.items() if name != self.name}

    @property
    def explained_entries(self) -> list[str]:
        """The entries that get maps by default: the one image if there is exactly one, and otherwise all."""
        return list(self.images if list(self.images) == [self.name] else self.forms)

    def of_entry(self, name: str) -> "ObservationForm":
        """Return the same observation with maps made of another entry. The former one comes first among the rest."""
        former = Vector(key=self.name, shape=self.shape, is_whole=self.is_whole, form=self.forms[self.name])
        others = [each for each in self.vectors if each.key != name]
        return ObservationForm(**dict(self.forms[name]), vectors=(former, *others))

    def joined_vectors(self, observations: Any, count: int = 1) -> np.ndarray:
        """Return all entries that travel in `memories`, (count, their total length)."""
        parts = [vector.rows(observations[vector.key], count) for vector in self.vectors]
        return np.concatenate([np.zeros((count, 0), np.float32), *parts], -1, dtype=np.float32, casting="unsafe")

    def refuse_missing_keys(self, observations: Mapping[str, Any], whose: str) -> None:
        """Refuse a dict that lacks one of the entries."""
        if missing := [key for key in (self.key, *(each.key for each in self.vectors)) if key not in observations]:
            raise InputError(
                f"{whose} have {', '.join(observations)}, and no {missing[0] or 'bare array'}; give observations as "
                "the policy takes them"
            )
