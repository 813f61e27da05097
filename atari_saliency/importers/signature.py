"""How to call a foreign model: what it takes and returns, and in which order."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, NamedTuple, TypeVar

import numpy as np

from atari_saliency.agents.agent import Call
from atari_saliency.core.runtime import Tensor, tf
from atari_saliency.core.settings import Settings

Item = TypeVar("Item")
Packing = Literal["apart", "together", "with_frames"]


class OutputPlaces(Settings):
    scores: int
    value: int | None
    memories: tuple[int, ...]


class ActionMask(Settings):
    """An input that says which actions are allowed. We allow all."""

    place: int
    """Among the inputs other than the frames."""
    actions: int
    allowed: float


class Heads(NamedTuple):
    scores: Any
    value: Any
    """None without a critic."""
    memories: list[Any]


class Signature(Settings):
    frames_first: bool = False
    input_max: Literal[1, 255] = 1
    memories: tuple[int, ...] = ()
    """The length of each."""
    frames_place: int = 0
    mask: ActionMask | None = None
    outputs: OutputPlaces | None = None
    """None stands for the scores, then any value, then the new memories."""
    probabilities: bool = False
    """The model ends in a softmax, which has to be undone."""
    packing: Packing = "apart"
    """A PyTorch module takes (x, h, c), (x, (h, c)) or ((x, h),)."""
    memory_layers: tuple[int, ...] = ()
    """For each of its memories, the length of the axis before the batch, or 0 if the batch comes first."""

    def arranged(self, frames: Item, memories: Sequence[Item], mask_of: Callable[[ActionMask], Item]) -> list[Item]:
        inputs = list(memories)
        if self.mask:
            inputs.insert(self.mask.place, mask_of(self.mask))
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


def named_outputs(returned: Any, name: str = "") -> dict[str, Any]:
    """The arrays in any nest of tuples, lists and dicts, each under its path. A distribution stands for its logits."""
    if returned is None:
        return {}
    if hasattr(returned, "log_prob") and hasattr(returned, "logits"):
        return {f"{name}.logits".lstrip("."): returned.logits}
    if hasattr(returned, "_asdict"):
        returned = returned._asdict()
    if isinstance(returned, Mapping):
        parts = list(returned.items())
    elif isinstance(returned, tuple) or (isinstance(returned, list) and not _is_table(returned)):
        parts = list(enumerate(returned))
    else:
        return {name: returned}
    named = (named_outputs(part, f"{name}.{key}".lstrip(".")) for key, part in parts)
    return {path: array for each in named for path, array in each.items()}


def _is_table(rows: list[Any]) -> bool:
    """A list with one row of numbers for each state is one output."""
    return all(getattr(row, "ndim", None) == 1 or (isinstance(row, list) and np.isscalar(row[0])) for row in rows)


def _logits(probabilities: Tensor) -> Tensor:
    """What went into the softmax, where TensorFlow computed it. Else the logarithm, which gives the same policy."""
    source = probabilities
    while tf.is_symbolic_tensor(source) and source.op.type in ("Identity", "Cast", "Softmax"):
        if source.op.type == "Softmax":
            return tf.cast(source.op.inputs[0], tf.float32)
        source = source.op.inputs[0]
    return tf.math.log(tf.maximum(tf.cast(probabilities, tf.float32), 1e-30))


def _rows(output: Tensor) -> Tensor:
    return tf.reshape(tf.cast(output, tf.float32), [-1, output.shape[1:].num_elements()])


def as_call(model: Callable[[list[Tensor]], Sequence[Tensor]], signature: Signature) -> Call:
    def call(x: Tensor, memories: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        x = x * signature.input_max
        inputs = signature.arranged(
            tf.transpose(x, [0, 3, 1, 2]) if signature.frames_first else x,
            tf.split(memories, list(signature.memories), -1) if signature.memories else [],
            lambda mask: tf.fill([tf.shape(x)[0], mask.actions], mask.allowed),
        )
        heads = signature.heads(model(inputs))
        scores = _rows(_logits(heads.scores) if signature.probabilities else heads.scores)
        value = tf.reduce_max(scores, -1) if heads.value is None else _rows(heads.value)[:, 0]
        return scores, value, tf.concat(list(map(_rows, heads.memories)), -1) if heads.memories else memories

    # A softmax's input can be found only in a graph.
    return tf.function(call, autograph=False, reduce_retracing=True) if signature.probabilities else call
