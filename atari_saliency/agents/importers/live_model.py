"""What every importer takes and gives: the user's options, and a model that runs in its own library."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from inspect import isroutine
from pathlib import Path
from types import CodeType
from typing import Annotated, Any, ClassVar, Literal, NamedTuple

import numpy as np
from pydantic import BeforeValidator, Field

from atari_saliency.agents.agent import Call
from atari_saliency.agents.engines.choice import default_engine
from atari_saliency.agents.engines.interface import Engine, Placement
from atari_saliency.agents.importers.feed import BATCH_AXIS, GIVE_ENV, NUMPY, Feed, Signature, named_outputs
from atari_saliency.agents.importers.noise import same_noise
from atari_saliency.agents.spec import Graph, Level
from atari_saliency.core.errors import InputError
from atari_saliency.core.runtime import Tensor
from atari_saliency.core.settings import Count, Json, Settings
from atari_saliency.environments.recordings.inspection import NOTHING_EXPECTED, Expected

MOST_FRAMES = 16
FLOAT32_ROUNDING = float(np.finfo(np.float32).eps)


def _as_shapes(memory: Any) -> Any:
    """Accept a length, one shape, or a list of shapes."""
    if not isinstance(memory, list | tuple):
        return ((memory,),) if memory else ()
    is_one_shape = bool(memory) and not isinstance(memory[0], list | tuple)
    return tuple(map(tuple, [memory] if is_one_shape else memory)) if memory != ((0,),) else ()


def _as_names(features: Any) -> Any:
    """Accept any sequence of names, or a mapping of such."""
    if isinstance(features, Mapping):
        return {key: _as_names(names) for key, names in features.items()}
    return tuple(map(str, features)) if isinstance(features, list | tuple | np.ndarray) else features


FeatureName = Annotated[str, Field(pattern=r"^[^\x00-\x1f]{1,64}$")]


class ImportOptions(Settings):
    """Whatever is left out is read from the model, or follows its library."""

    action_rule: Literal["greedy", "sampled"] | None = None
    input_max: Literal[1, 255] | None = None
    """The value that the model expects for a white pixel."""
    fill: Annotated[int, Field(ge=0, le=255)] | None = None
    frames_first: bool | None = None
    """A callable or a module takes (N, frames, H, W). Files say so themselves."""
    memory: Annotated[tuple[tuple[Count, ...], ...], BeforeValidator(_as_shapes)] = ()
    """For one state, the shape of each memory of a callable, or of a module whose layers do not tell."""
    forget_at_lost_life: bool | None = None
    checkpoint: str | None = None
    """A state dict to load into a PyTorch module."""
    trusted: bool = False
    """A Keras file or a Stable-Baselines3 zip may run the code that it holds."""
    features: Annotated[tuple[FeatureName, ...] | dict[str, tuple[FeatureName, ...]], BeforeValidator(_as_names)] = ()
    """The names of a vector's features, or those of several by their entries."""
    entry: str | None = None
    """The entry of a dict observation whose maps are tested. By default it is the first image."""
    keep_floats: bool = False
    """An image that is no uint8 is held as floats, even if it seems to lie on 256 levels."""
    chunk_steps: Count | None = None
    """How many steps of a chunk of actions are played before the policy is asked again."""
    action_space: Any = None
    """For recordings, a Gymnasium space, or a text such as `Discrete(4)`."""
    probabilities: bool | None = None
    """Whether a model with MultiBinary actions gives each button's probability, and not its logit."""

    @property
    def memory_length(self) -> int:
        """The number of values in all hidden states together."""
        return sum(map(math.prod, self.memory))


class UnknownLayerError(Exception):
    """A layer or setting that a Graph cannot express. The message completes "..., but"."""


class ModelInputs(NamedTuple):
    """How a model takes its inputs, and the names of its hidden states."""

    signature: Signature
    """With every input but the observation's among its `memories`, and nothing known of the outputs."""
    names: tuple[str, ...] = ()
    """Of those inputs, where they have any."""


class LiveModel(ABC):
    """A model in its own library. Each kind says how it is called, and how much of it can be read."""

    kind: ClassVar[str]
    level: ClassVar[Level]
    """The most that its library can offer."""
    takes_dicts: ClassVar[bool] = True
    own_code: CodeType | None = None
    """Of the user's function, if the model is one."""
    reads_masks = False
    """Its library asks the environment's `action_masks()` at each step."""
    library_model: Any = None
    """The object whose `predict` plays it in its own library, if that has one."""
    notes: tuple[str, ...] = ()
    is_rewritable = True
    """Whether it is worth trying to rewrite as a Graph."""
    chunk_steps: int | None = None
    """How many steps of a chunk its own library plays."""

    @property
    def expected(self) -> Expected:
        """What it says that it takes and gives, to which recordings are held."""
        return NOTHING_EXPECTED

    @property
    def engine(self) -> Engine:
        """The engine whose tensors its `call` takes."""
        return default_engine()

    @property
    def rounding(self) -> float:
        """The relative error of the coarsest floats that it computes with, which is known once its `inputs` are."""
        return FLOAT32_ROUNDING

    def level_of(self, call: Call) -> tuple[Level, str]:
        """Return how much this model shows through its `call`, and why that is less than its kind can."""
        return self.level, ""

    def declared_view(self) -> Json:
        """Return the `size` and `stack` that the model itself states."""
        return {}

    def likely_view(self) -> Json:
        """Return the `size` and `stack` that its layers or its library suggest."""
        return {}

    @abstractmethod
    def inputs(self, feed: Feed, signature: Signature) -> ModelInputs:
        """`signature` has what the environment and the user's options say."""

    @abstractmethod
    def outputs(self, signature: Signature, inputs: list[Any]) -> dict[str, np.ndarray]:
        """Run the model on its own inputs, and return all of its outputs by name."""

    def run(self, signature: Signature, feed: Feed, x: np.ndarray, carried: np.ndarray) -> dict[str, np.ndarray]:
        """Run the model on our observations, and return all of its outputs by name."""
        if not signature.one_at_a_time or len(x) == 1:
            memories, vectors = feed.split(signature, carried)
            with same_noise(feed.noise_seeds(vectors, NUMPY)):
                return self.outputs(signature, feed.inputs(signature, x, memories, vectors, NUMPY))
        answers = [self.run(signature, feed, x[row, None], carried[row, None]) for row in range(len(x))]
        return {name: joined_batches([answer[name] for answer in answers], 1) for name in answers[0]}

    @abstractmethod
    def call(self, signature: Signature, feed: Feed) -> Call:
        """Return the model as a function of tensors, as `Agent.call` needs it."""

    def divides_by_255(self, signature: Signature, feed: Feed) -> bool:
        """Say whether the model can be seen to scale grey levels down by itself."""
        return False

    def drop_softmax(self, signature: Signature) -> Signature:
        """Make the model give logits if it can, and return its signature then."""
        return signature

    def as_graph(self, signature: Signature, feed: Feed) -> Graph:
        """Rewrite the model as our Graph of layers."""
        raise NotImplementedError("only for a model that gives gradients")

    @abstractmethod
    def store(self, folder: Path) -> Json:
        """Write what it needs into an agent folder. Returns the keys by which it is opened again."""

    def restore(self, folder: Path) -> None:  # noqa: B027
        """Read from an agent's folder whatever `store` wrote beside the description."""
        pass


def joined_batches(parts: list[np.ndarray], size: int) -> np.ndarray:
    """Join one output of several batches of `size`, along its batch's axis."""
    leading = parts[0].shape[:2]
    return np.concatenate(parts, leading.index(size)) if size in leading else np.stack(parts)


def frame_layout(shape: Sequence[Any], source: object) -> tuple[Json, bool]:
    """Read the `size` and `stack`, and whether frames come first, from an input's shape without its batch axis."""
    if len(shape) == 3 and all(isinstance(side, int) for side in shape):
        frames_first = shape[0] < shape[2]
        height, width, stack = (*shape[1:], shape[0]) if frames_first else shape
        if stack <= MOST_FRAMES and stack < min(height, width):
            return {"size": height if height == width else (height, width), "stack": stack}, frames_first
    raise InputError(
        f"{source} takes {tuple(shape)}, and not a stack of grey frames of a fixed size, such as (84, 84, 4); "
        f"{GIVE_ENV}"
    )


class Slot(NamedTuple):
    """One input of a model that lists them."""

    name: str
    shape: tuple[Any, ...]
    """The shape, with the batch's axis. A side that is no int may have any length."""


def frames_place(slots: Sequence[Slot]) -> int:
    """Return the place of the input with the largest two sides."""

    def area(slot: Slot) -> float:
        sides = sorted(side if isinstance(side, int) else math.inf for side in slot.shape[1:])
        return math.prod(sides[-2:]) if len(sides) > 1 else 0

    return max(range(len(slots)), key=lambda place: (len(slots[place].shape) > 3, area(slots[place])))


def _memory_shape(slot: Slot, batch: Any, source: object) -> tuple[int, ...]:
    free = [axis for axis, side in enumerate(slot.shape) if not isinstance(side, int)]
    axes = free or [axis for axis, side in enumerate(slot.shape[:2]) if side == batch][:1]
    if len(axes) != 1 or axes[0] > 1 or len(slot.shape) < 2:
        raise InputError(
            f"{source} has a further input {slot.name} of shape {slot.shape}, which is no hidden state or mask of a "
            "fixed size; wrap the model in a callable that supplies that input"
        )
    return tuple(BATCH_AXIS if axis == axes[0] else side for axis, side in enumerate(slot.shape))


def _vector_places(slots: Sequence[Slot], feed: Feed) -> tuple[int | None, ...]:
    """Match the observation's vectors to inputs by name, and else by a shape that only one of each has."""
    names = [slot.name for slot in slots]
    shapes = [vector.shape for vector in feed.form.vectors]
    places: list[int | None] = []
    for vector in feed.form.vectors:
        alike = [place for place, slot in enumerate(slots) if slot.shape[1:] == vector.shape]
        if vector.key not in names and alike and len(alike) + shapes.count(vector.shape) > 2:
            raise InputError(f"several inputs could be the observation's {vector.key}; name the inputs after its keys")
        places.append(names.index(vector.key) if vector.key in names else next(iter(alike), None))
    return tuple(places)


def _explained_place(slots: Sequence[Slot], feed: Feed, signature: Signature) -> int:
    """Find the input for the entry that maps are made of: by its name, or else by a shape that no other has."""
    names = [slot.name for slot in slots]
    if feed.form.key in names:
        return names.index(feed.form.key)
    alike = [place for place, slot in enumerate(slots) if slot.shape[1:] == feed.order_and_shape(signature)[1]]
    if len(alike) > 1 and feed.form.shape in [each.shape for each in feed.form.vectors]:
        raise InputError(f"several inputs could be the observation's {feed.form.name}; name the inputs after its keys")
    return alike[0] if alike and feed.is_the_users else frames_place(slots)


def listed_inputs(slots: Sequence[Slot], feed: Feed, signature: Signature, source: object) -> ModelInputs:
    """Sort the inputs that a model lists into the image, the vectors and the hidden states."""
    place = _explained_place(slots, feed, signature)
    batch, *declared = slots[place].shape
    if not feed.is_the_users:
        signature = signature.but(frames_first=frame_layout(declared, source)[1])
    given = feed.order_and_shape(signature)[1]
    if len(given) != len(declared) or any(isinstance(a, int) and a != b for a, b in zip(declared, given, strict=True)):
        raise misfit(source, tuple(declared), feed, signature)
    further = [slot for index, slot in enumerate(slots) if index != place]
    vectors = _vector_places(further, feed)
    others = [slot for index, slot in enumerate(further) if index not in vectors]
    signature = signature.but(frames_place=place, vector_places=vectors)
    shapes = [_memory_shape(slot, batch, source) for slot in others]
    return ModelInputs(signature.with_memories(shapes), tuple(slot.name for slot in others))


def misfit(source: object, wanted: tuple[Any, ...], feed: Feed, signature: Signature) -> InputError:
    """Return the error for a model that takes images of another shape than the environment gives."""
    given = feed.order_and_shape(signature)[1]
    is_turned = wanted == feed.order_and_shape(signature.but(frames_first=not signature.frames_first))[1]
    fix = f"set `frames_first` to {str(not signature.frames_first).lower()}" if is_turned else feed.give_its_own
    kind = "vectors" if feed.form.features else "images"
    giver = "the recordings have" if feed.game.recorded_episodes else "the environment gives"
    return InputError(f"{source} takes {kind} of shape {wanted}, but {giver} {given}; {fix}")


@dataclass(frozen=True)
class _BlackBoxCall:
    """Gives as tensors the scores, the value and the new hidden states that `answer` gives for arrays."""

    answer: Callable[..., Any]
    actions: int
    engine: Engine

    def __call__(self, x: Tensor, carried: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        return self.engine.through_arrays(self.answer, [x, carried], [[None, self.actions], [None], carried.shape])

    def on(self, engine: Engine) -> "_BlackBoxCall":
        if engine.placement != Placement(device="cpu"):
            raise InputError("a function or an ONNX model chooses its own `device` and `precision`; leave them out")
        return replace(self, engine=engine)


class BlackBox(LiveModel):
    """A model that gives outputs, and no gradients."""

    level = Level.OUTPUTS

    def call(self, signature: Signature, feed: Feed) -> Call:
        def answer(x: np.ndarray, carried: np.ndarray) -> list[np.ndarray]:
            outputs = list(self.run(signature, feed, x, carried).values())
            scores, value, memories = feed.rows(signature, outputs, NUMPY)
            scores = feed.logits(signature, scores, NUMPY) if signature.probabilities else scores
            new = np.hstack([*memories, feed.split(signature, carried)[1]])
            return [each.astype(np.float32) for each in (scores, scores.max(-1) if value is None else value, new)]

        return _BlackBoxCall(answer, len(feed.game.action_names), self.engine)


class CallableModel(BlackBox):
    """A plain Python function as a model."""

    kind = "callable"

    def __init__(self, function: Callable[..., Any], entry: str | None) -> None:
        self._function = function
        self._entry = entry
        self.own_code = getattr(function if isroutine(function) else type(function).__call__, "__code__", None)

    def inputs(self, feed: Feed, signature: Signature) -> ModelInputs:
        return ModelInputs(signature)

    def outputs(self, signature: Signature, inputs: list[Any]) -> dict[str, np.ndarray]:
        outputs = named_outputs(self._function(*inputs))
        # A PyTorch tensor turns into an array only once it is cut from its gradients.
        return {name: np.asarray(item.detach() if hasattr(item, "detach") else item) for name, item in outputs.items()}

    def store(self, folder: Path) -> Json:
        return {"entry": self._entry}
