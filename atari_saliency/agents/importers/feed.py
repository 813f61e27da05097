"""How to call a foreign model: what it takes and returns, and how our arrays become its own."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import fields, is_dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from types import MappingProxyType
from typing import Any, Literal, NamedTuple, TypeVar

import numpy as np
import scipy

from atari_saliency.core.settings import Settings, only_if_set
from atari_saliency.environments.background import random_observations
from atari_saliency.environments.described import DescribedSpec
from atari_saliency.environments.entries import OUR_ORDER, EntryForm, Order, Vector, texts_of
from atari_saliency.environments.gym.spec import GymSpec
from atari_saliency.environments.gym.wrapped import Wrapped
from atari_saliency.environments.interface import NOISE_SEED, EnvironmentSpec
from atari_saliency.environments.layout import Layout, as_inputs

Item = TypeVar("Item")
Packing = Literal["apart", "together", "with_frames", "as_returned"]
BATCH_AXIS = -1
"""Stands for it in a memory's shape."""
TRIAL_STATES = 11
"""Unlike any other axis of an output, so that the batch's axis can be told."""
TRIAL_STRIDE = 6
NEARLY_WHOLE = 1e-3
SMALLEST_PROBABILITY = 1e-30
SMALLEST_COMPLEMENT = 1e-7
NOTHING_REPLACED: Mapping[str, Any] = MappingProxyType({})
GIVE_ENV = "give the environment that it was trained in as `env`"
GIVE_DATA = "give `data` with the keys, shapes and ranges that it was trained on, and its `action_space`"


class OutputPlaces(Settings):
    """Which of a model's outputs are the scores, the value and the new hidden states."""

    scores: int
    value: int | None
    memories: tuple[int, ...]


class ActionMask(Settings):
    """An input that says which actions are allowed. We allow all."""

    place: int
    """Its place among the hidden states."""
    actions: int
    allowed: float


class Heads(NamedTuple):
    """A model's outputs, sorted by what they are."""

    scores: Any
    value: Any
    """None without a critic."""
    memories: list[Any]


class Signature(Settings):
    """How a model takes its inputs and gives its outputs."""

    frames_first: bool = False
    input_max: Literal[1, 255] | None = 1
    """None leaves the image as the user's environment gives it."""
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
    casts_inputs: bool = False
    """A PyTorch module whose weights are not float32 takes its floats in their type."""
    turned: tuple[str, ...] = only_if_set(())
    """The further images whose channels the model takes at the other end than the environment has them."""

    @property
    def shapes(self) -> tuple[tuple[int, ...], ...]:
        """The shape of each hidden state, with its batch axis."""
        return self.memory_shapes or tuple((BATCH_AXIS, length) for length in self.memories)

    def with_memories(self, shapes: Iterable[Sequence[int]]) -> "Signature":
        """Return the signature with hidden states of these shapes."""
        kept = tuple(map(tuple, shapes))
        is_plain = all(len(shape) == 2 and shape[0] == BATCH_AXIS for shape in kept)
        return self.but(memories=tuple(-math.prod(shape) for shape in kept), memory_shapes=() if is_plain else kept)

    def arranged(self, frames: Item, memories: Sequence[Item], mask: Item, vectors: Sequence[Item]) -> list[Item]:
        """Put the inputs into the order in which the model takes them."""
        inputs = list(memories)
        if self.mask:
            inputs.insert(self.mask.place, mask)
        taken = {place: vector for place, vector in zip(self.vector_places, vectors, strict=False) if place is not None}
        for place in sorted(taken):
            inputs.insert(place, taken[place])
        inputs.insert(self.frames_place, frames)
        return inputs

    def heads(self, outputs: Sequence[Any]) -> Heads:
        """Sort a model's outputs by what they are."""
        places = self.outputs or usual_places(len(outputs), len(self.memories))
        value = None if places.value is None else outputs[places.value]
        return Heads(outputs[places.scores], value, [outputs[place] for place in places.memories])

    def but(self, **changes: Any) -> "Signature":
        """Return a copy with these changes."""
        return self.model_copy(update=changes)


def usual_places(outputs: int, memories: int) -> OutputPlaces:
    """Return the commonest order of outputs: the scores, then any value, then the hidden states."""
    heads = outputs - memories
    return OutputPlaces(scores=0, value=1 if heads > 1 else None, memories=tuple(range(heads, outputs)))


def _played_by(distribution: Any) -> Any:
    """Return the logits of a discrete distribution, and else the action that it gives without noise."""
    if transforms := getattr(distribution, "transforms", None):
        action = _played_by(distribution.base_dist)
        for transform in transforms:
            action = transform(action)
        return action
    if hasattr(distribution, "logits"):
        return distribution.logits
    return distribution.mode() if callable(getattr(type(distribution), "mode", None)) else distribution.mean


def _joined_logits(distributions: Sequence[Any]) -> Any:
    """Join those of a MultiDiscrete's dimensions. They are centred, since the log of a chance near 1 has no slope."""
    import torch

    return torch.cat([each.logits - each.logits.mean(-1, keepdim=True) for each in distributions], -1)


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
    """Return the arrays in any nest of tuples, lists, dicts and plain objects, each under its path."""
    if returned is None or isinstance(returned, str):
        return {}
    if hasattr(returned, "log_prob") and callable(returned.log_prob):
        # Stable-Baselines3 wraps PyTorch's.
        inner = getattr(returned, "distribution", None)
        if isinstance(inner, list):
            return {f"{name}.policy".lstrip("."): _joined_logits(inner)}
        return {f"{name}.policy".lstrip("."): _played_by(inner if hasattr(inner, "logits") else returned)}
    if isinstance(returned, list | tuple) and len(returned) > 1 and all(hasattr(each, "log_prob") for each in returned):
        return {f"{name}.policy".lstrip("."): _joined_logits(returned)}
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


class Operations(NamedTuple):
    """What each library spells in its own way."""

    constant: Callable[[np.ndarray], Any]
    reshape: Callable[[Any, Sequence[int]], Any]
    transpose: Callable[[Any, Sequence[int]], Any]
    flip: Callable[[Any, int], Any]
    clip: Callable[[Any, float, float], Any]
    log: Callable[[Any], Any]
    whole: Callable[[Any], Any]
    snapped: Callable[[Any], Any]
    """Values within NEARLY_WHOLE of a whole number become that, so that a model may compare or truncate them."""
    array: Callable[[Any], np.ndarray] | None = None
    """A library that traces its model has no values to give, and so can pass on no text."""


NUMPY = Operations(
    np.asarray,
    np.reshape,
    lambda x, axes: np.ascontiguousarray(x.transpose(axes)),
    lambda x, axis: np.ascontiguousarray(np.flip(x, axis)),
    np.clip,
    np.log,
    lambda x: x.astype(np.int64),
    lambda x: np.where(abs(x - np.rint(x)) < NEARLY_WHOLE, np.rint(x), x),
    np.asarray,
)


class FirstStep(NamedTuple):
    """Computes clip(x * scale + offset, -limit, limit), on our own layout."""

    scale: np.ndarray
    offset: np.ndarray
    limit: float | None = None


class Trial(NamedTuple):
    """The states on which a model is tried.

    The last one is noise, which reaches weights that a black screen does not.
    """

    x: np.ndarray
    vectors: np.ndarray

    def memories(self, length: int, value: float = 0) -> np.ndarray:
        """Return hidden states that are filled with `value`, followed by the trial's vectors."""
        return np.hstack([np.full((len(self.x), length), value, np.float32), self.vectors])


def noise_image(layout: Layout) -> np.ndarray:
    """Return an image of noise as we hold it."""
    levels = np.random.default_rng(0).integers(256, size=layout.shape).astype(np.uint8)
    low, span = layout.low_and_span()
    return low + span * as_inputs(levels) if layout.holds_floats else levels


class Feed:
    """Turns our observations into a model's own inputs, and its outputs into ours."""

    def __init__(self, environment: EnvironmentSpec, takes_dicts: bool = False) -> None:
        """Without `takes_dicts`, the image and each vector are inputs of their own."""
        self.game = environment
        self._takes_dicts = takes_dicts
        self.form = environment.form

    @cached_property
    def trial(self) -> Trial:
        """A few states of a random policy, on which the model is tried."""
        seen = random_observations(self.game, TRIAL_STRIDE * TRIAL_STATES, slice(None, None, -TRIAL_STRIDE))
        observations = seen.observations
        if not self.game.layout.is_vector:
            observations[-1] = noise_image(self.game.layout)
        return Trial(as_inputs(observations), seen.vectors)

    @property
    def is_the_users(self) -> bool:
        """Whether the environment is the user's own, and not our Atari emulator."""
        return isinstance(self.game, DescribedSpec)

    @property
    def give_its_own(self) -> str:
        """The fix for a model that does not fit its observations or its actions."""
        return GIVE_DATA if self.game.recorded_episodes else GIVE_ENV

    def described(self, signature: Signature) -> str:
        """Say what the model gets in a trial."""
        shapes: dict[str | None, tuple[int, ...]] = {
            self.form.key: self.order_and_shape(signature)[1],
            **{each.key: each.shape for each in self.form.vectors},
        }
        texts = [each.key for each in self.form.vectors if each.is_text]
        named = [
            f"{key or 'observations'} of shape {(TRIAL_STATES, *shape)}"
            for key, shape in shapes.items()
            if key not in texts
        ]
        return ", ".join([*named, *(f"{key} as a list of texts" for key in texts)])

    @property
    def plain_signature(self) -> Signature:
        """The signature of a model that takes the image as the environment gives it."""
        if self.is_the_users:
            return Signature(frames_first=self.form.order == "fchw", input_max=None)
        return Signature()

    def order_and_shape(self, signature: Signature) -> tuple[Order, tuple[int, ...]]:
        """Return the order of the axes and the shape in which the model takes an image."""
        if self.form.features or signature.frames_first == (self.form.order == "fchw"):
            return self.form.order, self.form.shape
        height, width, channels = self.game.layout.shape
        return ("fchw", (channels, height, width)) if signature.frames_first else ("hwfc", (height, width, channels))

    @cached_property
    def _as_given(self) -> FirstStep:
        black, white = self.form.levels
        if not (isinstance(self.game, GymSpec) and self.game.has_normaliser):
            return FirstStep(np.array(white - black, np.float32), np.array(black, np.float32))
        with closing(Wrapped(self.game.env)) as wrapped:
            assert wrapped.normaliser
            mean, deviation, limit = wrapped.normaliser
        scale, offset = (self.form.in_our_order(each / deviation)[0] for each in (white - black, black - mean))
        return FirstStep(scale.astype(np.float32), offset.astype(np.float32), limit)

    def first_step(self, signature: Signature) -> FirstStep:
        """Return the scaling from our [0, 1] to the model's own range."""
        if signature.input_max is None or self.form.ranges:
            return self._as_given
        return FirstStep(np.array(signature.input_max, np.float32), np.zeros((), np.float32))

    def _image(self, signature: Signature, x: Any, using: Operations) -> Any:
        scale, offset, limit = self.first_step(signature)
        x = x * (using.constant(scale) if scale.ndim else float(scale))
        if offset.any():
            x = x + (using.constant(offset) if offset.ndim else float(offset))
        if limit:
            x = using.clip(x, -limit, limit)
        elif np.all(scale == 255):
            x = using.snapped(x)
        if self.form.newest_first:
            by_frame = using.reshape(x, (-1, *self.form.sides(OUR_ORDER)))
            x = using.reshape(using.flip(by_frame, 3), (-1, *self.game.layout.shape))
        order, shape = self.order_and_shape(signature)
        if order == "fchw":
            x = using.transpose(x, (0, 3, 1, 2))
        elif order == "fhwc":
            x = using.transpose(using.reshape(x, (-1, *self.form.sides(OUR_ORDER))), (0, 3, 1, 2, 4))
        return x if tuple(x.shape[1:]) == shape else using.reshape(x, (-1, *shape))

    def _further_entry(self, signature: Signature, vector: Vector, values: Any, using: Operations) -> Any:
        """A further image is turned and scaled as the user has asked for the first."""
        if vector.is_text:
            return texts_of(using.array(values)) if using.array else None
        shaped = using.reshape(values, (-1, *vector.shape))
        form: EntryForm = vector.own_form
        if signature.input_max and not form.ranges:
            black, white = form.levels
            shaped = (shaped - black) * (signature.input_max / (white - black))
        if vector.key in signature.turned:
            shaped = using.transpose(shaped, (0, 2, 3, 1) if form.order == "fchw" else (0, 3, 1, 2))
        return using.whole(shaped) if vector.is_whole else shaped

    def noise_seeds(self, vectors: Any, using: Operations) -> list[int]:
        """Return the seed of each state's noise, if the policy draws any."""
        if NOISE_SEED not in self.game.vector_lengths or not using.array:
            return []
        return using.array(vectors[:, sum(each.length for each in self.form.vectors)]).astype(int).tolist()

    def inputs(
        self,
        signature: Signature,
        x: Any,
        memories: Any,
        vectors: Any,
        using: Operations,
        replaced: Mapping[str, Any] = NOTHING_REPLACED,
    ) -> list[Any]:
        """`x` is as `Agent.call` takes it, and the rest has a row for each state. `replaced` overrides some entries."""
        observation = self._image(signature, x, using)
        if self.form.is_whole:
            observation = using.whole(using.snapped(observation))
        parts = _cut(vectors, [each.length for each in self.form.vectors])
        named = {
            vector.key: self._further_entry(signature, vector, replaced.get(vector.key, part), using)
            for vector, part in zip(self.form.vectors, parts, strict=True)
        }
        if self._takes_dicts and self.form.key:
            observation = {self.form.key: observation, **named}
        shaped_memories = []
        for shape, part in zip(signature.shapes, _cut(memories, signature.memories), strict=True):
            batch_first = using.reshape(part, (-1, *(side for side in shape if side != BATCH_AXIS)))
            shaped_memories.append(_with_batch_moved(batch_first, shape, using))
        mask = signature.mask
        allowing = mask and 0 * x[:, 0, 0, :1] + using.constant(np.full(mask.actions, mask.allowed, np.float32))
        return signature.arranged(observation, shaped_memories, allowing, list(named.values()))

    def split(self, signature: Signature, carried: Any) -> tuple[Any, Any]:
        """Split an agent's `memories` into the model's hidden states and the observation's vectors."""
        length = sum(signature.memories)
        return carried[:, :length], carried[:, length:]

    def rows(self, signature: Signature, outputs: Sequence[Any], using: Operations) -> Heads:
        """Return the model's outputs, each with a row for each state."""
        scores, value, memories = signature.heads(outputs)
        flat = []
        for shape, length, memory in zip(signature.shapes, signature.memories, memories, strict=True):
            flat.append(using.reshape(_with_batch_moved(using.reshape(memory, shape), shape, using), (-1, length)))
        scores = using.reshape(scores, (-1, len(self.game.action_names)))
        return Heads(scores, None if value is None else using.reshape(value, (-1,)), flat)

    def logits(self, signature: Signature, policy: Any, using: Operations) -> Any:
        """Return centred logits for a model that gives only probabilities. The log of one near 1 has no slope."""
        logs = policy if signature.probabilities == "log" else using.log(using.clip(policy, SMALLEST_PROBABILITY, 1.0))
        choices = self.game.action_choices or (logs.shape[-1],)
        if len(choices) == logs.shape[-1]:
            return logs - using.log(using.clip(1 - policy, SMALLEST_COMPLEMENT, 1.0))
        centring = [np.eye(count, dtype=np.float32) - np.float32(1 / count) for count in choices]
        return logs @ using.constant(scipy.linalg.block_diag(*centring))


def _cut(joined: Any, lengths: Sequence[int]) -> list[Any]:
    return [joined[:, start:end] for start, end in pairwise(accumulate(lengths, initial=0))]


def _with_batch_moved(memory: Any, shape: tuple[int, ...], using: Operations) -> Any:
    """Swap the first axis and the second, where a stack of recurrent layers has its batch."""
    return memory if shape[0] == BATCH_AXIS else using.transpose(memory, (1, 0, *range(2, len(shape))))
