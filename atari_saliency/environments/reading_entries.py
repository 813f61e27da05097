"""Tell from some observations what each entry is: an image, a vector or a text."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from atari_saliency.core.errors import InputError, unknown
from atari_saliency.environments.entries import (
    AS_THEY_ARE,
    BYTES,
    ON_A_LEVEL,
    TEXT_BYTES,
    EntryForm,
    ObservationForm,
    Order,
    Vector,
    as_levels,
    default_features,
    vector_form,
)
from atari_saliency.environments.layout import Range

Features = Sequence[str] | Mapping[str, Sequence[str]]
"""The names of the one vector's features, or those of several by their entries."""
USUAL_LEVELS = ((0.0, 1.0), (-0.5, 0.5), (-1.0, 1.0), BYTES)
SMALLEST_SIDE = 8
MOST_VALUES = 1 << 20
MOST_VALUES_IN_ALL = 1 << 22
MOST_FEATURES = 1 << 12
MOST_CHANNELS = 64
UNSEEN_STACK = "its frames were not seen to move along like a stack, and are taken to come oldest first"


def _is_on_levels(images: np.ndarray, levels: Range) -> bool:
    found = as_levels(images, levels)
    return bool(abs(found - np.rint(found)).max() < ON_A_LEVEL)


def _holds(outer: Range, inner: Range) -> bool:
    return outer[0] - 1e-6 <= inner[0] and inner[1] <= outer[1] + 1e-6


def _stated(space: Any, images: np.ndarray, seen: Range) -> Range | None:
    """Return the space's bounds, unless a wrapper has changed the image and left the space as it was, as many do."""
    if not hasattr(space, "low"):
        return None
    stated = float(np.min(space.low)), float(np.max(space.high))
    if not np.isfinite(stated).all() or stated[0] == stated[1] or not _holds(stated, seen):
        return None
    is_small = _holds((-1.0, 1.0), seen) and seen != (0, 0)
    has_other_type = space.dtype.kind != "f" and images.dtype.kind == "f"
    was_scaled = stated == BYTES and is_small and (has_other_type or not _is_on_levels(images, BYTES))
    return None if was_scaled else stated


def levels_of(space: Any, images: np.ndarray) -> Range | None:
    """Return the values of black and white, if the images lie on 256 levels between them."""
    if images.dtype == np.uint8:
        return BYTES
    seen = float(images.min()), float(images.max())
    low, high = _stated(space, images, seen) or seen
    levels = next((each for each in USUAL_LEVELS if _holds(each, (low, high))), None)
    if images.dtype.kind != "f" and levels != AS_THEY_ARE:
        # A few small codes would show as a black image.
        return BYTES if low >= 0 and 127 < high <= 255 else None
    return levels if levels and _is_on_levels(images, levels) else None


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


def image_keys(space: Any) -> list[str | None]:
    """Return the keys of the observation's images."""
    return [key for key, entry in entries_of(space).items() if _sides_and_order(entry.shape or ())]


def refuse_unfit_shapes(shapes: Mapping[str | None, Sequence[int]]) -> None:
    """Refuse an observation that is above our limits."""
    for shape in shapes.values():
        if _sides_and_order(shape) and math.prod(shape) > MOST_VALUES:
            raise InputError(f"an image of shape {shape} is above the limit of {MOST_VALUES:,} values; resize it")
    if (values := sum(map(math.prod, shapes.values()))) > MOST_VALUES_IN_ALL:
        raise InputError(
            f"an observation of {values:,} values is above the limit of {MOST_VALUES_IN_ALL:,}; resize its images"
        )


def refuse_unfit_space(space: Any) -> None:
    """Refuse a space that we cannot hold, before any observation is made."""
    entries = entries_of(space)
    for key, entry in entries.items():
        if hasattr(entry, "spaces") or hasattr(entry, "feature_space") or hasattr(entry, "node_space"):
            what = f"the observation's {key} is itself" if key else "the observation is"
            raise InputError(f"{what} a {type(entry).__name__}; flatten it in a wrapper, or make it a plain dict")
    refuse_unfit_shapes({key: entry.shape or () for key, entry in entries.items()})


def moves_along(earlier: np.ndarray, later: np.ndarray, colours: int) -> np.ndarray:
    """Say for each pair of consecutive images whether the frames have moved one place towards the first channel."""
    return (later[..., :-colours] == earlier[..., colours:]).all((-3, -2, -1))


def _stack(images: np.ndarray, sizes: Sequence[int]) -> tuple[int, bool] | None:
    """Return the channels of a frame and whether the newest comes first, if the channels move along at each step."""
    changes = (images[1:] != images[:-1]).any((1, 2, 3))
    for colours in sizes if changes.any() else ():
        forwards = moves_along(images[:-1], images[1:], colours)[changes].mean()
        backwards = moves_along(images[1:], images[:-1], colours)[changes].mean()
        # A stack is filled anew where an episode begins.
        if max(forwards, backwards) > 0.5:
            return colours, bool(backwards > forwards)
    return None


def _ranges(values: np.ndarray) -> tuple[Range, ...]:
    """Return the range of each column, rounded so that another processor finds the same. A constant one gets 1."""
    ends = ([float(f"{end:.3g}") for end in (column.min(), column.max())] for column in values.T)
    return tuple((low, high if high > low else low + max(1.0, abs(low))) for low, high in ends)


def _image_form(key: str | None, images: np.ndarray, space: Any, keeps_floats: bool, notes: list[str]) -> EntryForm:
    shape = images.shape[1:]
    height, width, order = _sides_and_order(shape) or (0, 0, "hwfc")
    frames = shape[0] if len(shape) == 4 else 1
    channels = math.prod(shape) // (height * width)
    form = EntryForm(
        shape=shape, order=order, height=height, width=width, frames=frames, colours=channels // frames, key=key
    )
    sizes = [size for size in range(1, channels) if not channels % size and (len(shape) == 3 or size == form.colours)]
    if stack := _stack(form.in_our_order(images), sizes):
        colours, newest_first = stack
        form = form.model_copy(update={"frames": channels // colours, "colours": colours, "newest_first": newest_first})
    elif frames > 1:
        notes.append(UNSEEN_STACK)
    levels = None if keeps_floats and images.dtype != np.uint8 else levels_of(space, images)
    if levels:
        return form.model_copy(update={"levels": levels, "is_exact": images.dtype != np.uint8})
    ranges = _ranges(form.in_our_order(images).reshape(-1, form.colours))
    return form.model_copy(update={"levels": AS_THEY_ARE, "ranges": ranges})


def _vector_form(key: str | None, values: np.ndarray, space: Any, names: Sequence[str]) -> EntryForm:
    shape = values.shape[1:]
    if not 0 < (length := math.prod(shape)) <= MOST_FEATURES:
        raise InputError(
            f"the {key or 'observation'} of shape {shape} is no image, and a vector may have 1 to {MOST_FEATURES:,} "
            "features; reshape or shorten it in a wrapper"
        )
    if names and len(names) not in (length, *shape[-1:]):
        raise InputError(f"`features` has {len(names)} names for the {key or 'vector'} of shape {shape}; name each one")
    if len(set(names)) < len(names):
        raise InputError(f"`features` has a name twice among {', '.join(names)}; give each feature its own")
    names = names or default_features(key, length)
    kinds = {values.dtype.kind, np.dtype(getattr(space, "dtype", values.dtype)).kind}
    return vector_form(key, shape, names, _ranges(values.reshape(-1, len(names))), kinds <= set("iub"))


def _names_by_entry(features: Features, numbers: Mapping[str | None, np.ndarray]) -> dict[str | None, Sequence[str]]:
    if isinstance(features, Mapping):
        for key in features.keys() - numbers.keys():
            raise unknown("entry", key, filter(None, numbers)).at("features")
        return {key: features[key] for key in numbers if key and key in features}
    if not features:
        return {}
    vectors = [key for key, values in numbers.items() if not _sides_and_order(values.shape[1:])]
    # Names for a lone entry of two axes say that it is a stack of vectors, and no image.
    if len(vectors := vectors or [key for key, values in numbers.items() if values.ndim == 3]) != 1:
        raise InputError(
            f"the observation has {len(vectors)} vectors, so give `features` by entry, as in {{'joints': ['x', 'y']}}"
        )
    return {vectors[0]: features}


def read_form(
    space: Any, observations: Sequence[Any], features: Features = (), keeps_floats: bool = False
) -> tuple[ObservationForm, list[str]]:
    """Read the form of an observation. Maps are made of its first image, or else of its longest vector.

    Args:
        space: the observation's space, or None if it has none.
        observations: those of consecutive steps.
        features: the names that the user has for the features.
        keeps_floats: whether an image that is no uint8 is held as floats, even if it seems to lie on 256 levels.

    Returns:
        The form, and what the user should know about it.
    """
    spaces = {} if space is None else entries_of(space)
    keys = list(spaces or (observations[0] if isinstance(observations[0], Mapping) else [None]))
    columns = {key: np.stack([np.asarray(each[key] if key else each) for each in observations]) for key in keys}
    numbers = {key: values for key, values in columns.items() if values.dtype.kind in "iubf"}
    texts = [key for key, values in columns.items() if values.dtype.kind == "U" and values.ndim == 1]
    if not numbers:
        raise InputError("the observation holds no image and no vector, and maps need one; add one in a wrapper")
    refuse_unfit_shapes({key: values.shape[1:] for key, values in numbers.items()})
    names = _names_by_entry(features, numbers)
    notes: list[str] = []
    forms = []
    for key, values in numbers.items():
        if not np.isfinite(values).all():
            raise InputError(f"the {key or 'observation'} holds NaN or infinite values; replace them")
        if _sides_and_order(values.shape[1:]) and key not in names:
            forms.append(_image_form(key, values, spaces.get(key), keeps_floats, notes))
        else:
            forms.append(_vector_form(key, values, spaces.get(key), names.get(key, ())))
    explained = max(forms, key=lambda form: len(form.features) or math.inf)
    others = [
        *(Vector(key=str(each.key), shape=each.shape, is_whole=each.is_whole, form=each) for each in forms),
        *(Vector(key=str(key), shape=(TEXT_BYTES,), is_whole=False, is_text=True) for key in texts),
    ]
    vectors = tuple(each for each in others if each.form != explained)
    return ObservationForm(**dict(explained), vectors=vectors), list(dict.fromkeys(notes))
