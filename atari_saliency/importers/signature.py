"""How to call a foreign model: what it takes and returns, and in which order."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields, is_dataclass
from typing import Any, Literal, NamedTuple, TypeVar

import numpy as np

from atari_saliency.core.settings import Settings

Item = TypeVar("Item")
Packing = Literal["apart", "together", "with_frames", "as_returned"]
BATCH_AXIS = -1
"""Stands for it in a memory's shape."""


class OutputPlaces(Settings):
    scores: int
    value: int | None
    memories: tuple[int, ...]


class ActionMask(Settings):
    """An input that says which actions are allowed. We allow all."""

    place: int
    """Among the memories."""
    actions: int
    allowed: float


class Heads(NamedTuple):
    scores: Any
    value: Any
    """None without a critic."""
    memories: list[Any]


class Signature(Settings):
    frames_first: bool = False
    input_max: Literal[1, 255] | None = 1
    """None leaves the picture as the user's environment gives it."""
    memories: tuple[int, ...] = ()
    """The length of each."""
    memory_shapes: tuple[tuple[int, ...], ...] = ()
    """Unless all are (batch, length)."""
    frames_place: int = 0
    mask: ActionMask | None = None
    vector_places: tuple[int | None, ...] = ()
    """Where a model with a list of inputs takes each of the observation's vectors, among all but the frames."""
    outputs: OutputPlaces | None = None
    """None stands for the scores, then any value, then the new memories."""
    probabilities: bool | Literal["log"] = False
    """The model ends in a softmax or its logarithm, which has to be undone."""
    packing: Packing = "apart"
    """A PyTorch module takes (x, h, c), (x, (h, c)), ((x, h),), or x and whichever nest it returned last."""
    one_at_a_time: bool = False
    """Its answer depends on the others in a batch. Such agents play single states, and so are run on those."""

    @property
    def shapes(self) -> tuple[tuple[int, ...], ...]:
        return self.memory_shapes or tuple((BATCH_AXIS, length) for length in self.memories)

    def with_memories(self, shapes: Iterable[Sequence[int]]) -> "Signature":
        kept = tuple(map(tuple, shapes))
        is_plain = all(len(shape) == 2 and shape[0] == BATCH_AXIS for shape in kept)
        return self.but(memories=tuple(-math.prod(shape) for shape in kept), memory_shapes=() if is_plain else kept)

    def arranged(self, frames: Item, memories: Sequence[Item], mask: Item, vectors: Sequence[Item]) -> list[Item]:
        inputs = list(memories)
        if self.mask:
            inputs.insert(self.mask.place, mask)
        taken = {place: vector for place, vector in zip(self.vector_places, vectors, strict=False) if place is not None}
        for place in sorted(taken):
            inputs.insert(place, taken[place])
        inputs.insert(self.frames_place, frames)
        return inputs

    def heads(self, outputs: Sequence[Any]) -> Heads:
        places = self.outputs or usual_places(len(outputs), len(self.memories))
        value = None if places.value is None else outputs[places.value]
        return Heads(outputs[places.scores], value, [outputs[place] for place in places.memories])

    def but(self, **changes: Any) -> "Signature":
        return self.model_copy(update=changes)


def usual_places(outputs: int, memories: int) -> OutputPlaces:
    heads = outputs - memories
    return OutputPlaces(scores=0, value=1 if heads > 1 else None, memories=tuple(range(heads, outputs)))


def _played_by(distribution: Any) -> Any:
    """The logits of a discrete one, and else the action that it gives without noise."""
    if transforms := getattr(distribution, "transforms", None):
        action = _played_by(distribution.base_dist)
        for transform in transforms:
            action = transform(action)
        return action
    if hasattr(distribution, "logits"):
        return distribution.logits
    return distribution.mode() if callable(getattr(type(distribution), "mode", None)) else distribution.mean


def _parts(returned: Any) -> list[tuple[Any, Any]] | None:
    if hasattr(returned, "_asdict"):
        return list(returned._asdict().items())
    if isinstance(returned, Mapping):
        return list(returned.items())
    if isinstance(returned, tuple) or (isinstance(returned, list) and not _is_table(returned)):
        return list(enumerate(returned))
    if is_dataclass(returned):
        return [(field.name, getattr(returned, field.name)) for field in fields(returned)]
    is_holder = not hasattr(returned, "shape") and hasattr(returned, "__dict__")
    return [item for item in vars(returned).items() if not item[0].startswith("_")] if is_holder else None


def named_outputs(returned: Any, name: str = "") -> dict[str, Any]:
    """The arrays in any nest of tuples, lists, dicts and plain objects, each under its path."""
    if returned is None or isinstance(returned, str):
        return {}
    if hasattr(returned, "log_prob") and callable(returned.log_prob):
        # Stable-Baselines3 wraps PyTorch's.
        inner = getattr(returned, "distribution", None)
        return {f"{name}.policy".lstrip("."): _played_by(inner if hasattr(inner, "logits") else returned)}
    if (parts := _parts(returned)) is None:
        return {name: returned}
    named = (named_outputs(part, f"{name}.{key}".lstrip(".")) for key, part in parts)
    return {path: array for each in named for path, array in each.items()}


def _is_table(rows: list[Any]) -> bool:
    """A list with one row of numbers for each state is one output."""
    return all(
        np.isscalar(row) or getattr(row, "ndim", None) == 1 or (isinstance(row, list) and np.isscalar(row[0]))
        for row in rows
    )
