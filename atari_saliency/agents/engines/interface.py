"""The operations on tensors above which every method and test is written once.

The tensors of both engines share Python's operators, `abs`, slicing and `.shape`. All else goes through an Engine.
Images have their channels last. Inside `compiled`, the length of a tensor's first axis is known only through `rows`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, Literal, Protocol

import numpy as np

from atari_saliency.core.runtime import Tensor
from atari_saliency.core.settings import Settings, only_if_set

Precision = Literal["float32", "bfloat16", "float16"]
Axes = int | tuple[int, ...]
Pair = tuple[int, int]
Padding = tuple[int, ...]
"""The pixels that are added at the top, the bottom, the left and the right."""


class Placement(Settings):
    """Where an agent runs through PyTorch, and in which precision. None leaves either as the agent has it."""

    device: str | None = only_if_set(None)
    precision: Precision | None = only_if_set(None)


class Tape(Protocol):
    """Records operations, so that their gradients can be taken."""

    def watch(self, x: Tensor) -> Tensor:
        """Return the tensor to compute with, if a gradient to `x` is wanted."""

    def gradient(self, result: Tensor, sources: Any, above: Tensor | None = None) -> Any:
        """Return the gradient of sum(above * result) to a tensor, or to each of a list or a dict of them."""


class Optimiser(Protocol):
    """Trains named weights."""

    weights: dict[str, Tensor]

    def apply(self, gradients: dict[str, Tensor], rate: Tensor) -> None:
        """Take one step with this learning rate."""

    def arrays(self) -> dict[str, np.ndarray]:
        """Return the current weights."""


class Engine(ABC):
    """A library that runs networks. An operation without a description does what NumPy's of that name does."""

    placement = Placement()

    @property
    def is_on_cpu(self) -> bool:
        """Whether its tensors lie in the processor's own memory."""
        return self.placement.device in (None, "cpu")

    @abstractmethod
    def compiled(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """Turn a function of tensors into one that takes and returns arrays."""

    @abstractmethod
    def through_arrays(self, function: Callable[..., Any], inputs: Sequence[Tensor], shapes: Sequence[Any]) -> Any:
        """Call a function of arrays on tensors. It must return float32 arrays of these shapes."""

    @abstractmethod
    def is_out_of_memory(self, error: Exception) -> bool:
        """Say whether a smaller batch might avoid this error."""

    def batch_size(self, run_one: Callable[[], object], usual: int) -> int:
        """Return how many observations to run at once. `run_one` runs a single one, and `usual` suits a small CNN."""
        return usual

    def in_precision(self) -> AbstractContextManager[object]:
        """Return the context in which a network runs in the precision that the user has asked for."""
        return nullcontext()

    @abstractmethod
    def owns(self, x: object) -> bool:
        """Say whether `x` is an input that this engine's networks take."""

    @abstractmethod
    def tensor(self, array: Any) -> Tensor:
        """Return an array as a tensor on the device."""

    @abstractmethod
    def weight(self, array: np.ndarray) -> Tensor:
        """Return a layer's weights in the form that runs fastest."""

    @abstractmethod
    def array(self, x: Tensor) -> np.ndarray:
        """Return a tensor as an array."""

    @abstractmethod
    def floats(self, x: Tensor) -> Tensor:
        """Return a tensor as float32."""

    @abstractmethod
    def scaled(self, observations: Tensor) -> Tensor:
        """Return observations as `Agent.call` takes them: uint8 divided by 255, and floats as they are."""

    @abstractmethod
    def rows(self, x: Tensor) -> Any:
        """Return the length of the first axis."""

    @abstractmethod
    def reshape(self, x: Tensor, shape: Sequence[Any]) -> Tensor: ...

    @abstractmethod
    def transpose(self, x: Tensor, axes: Sequence[int]) -> Tensor: ...

    @abstractmethod
    def flip(self, x: Tensor, axes: Sequence[int]) -> Tensor: ...

    @abstractmethod
    def repeat(self, x: Tensor, count: Any) -> Tensor:
        """Repeat each row so many times."""

    @abstractmethod
    def take(self, x: Tensor, rows: Tensor) -> Tensor:
        """Return these rows."""

    @abstractmethod
    def take_in_rows(self, x: Tensor, places: Tensor) -> Tensor:
        """Return x[row, places[row, ...]] for each row."""

    @abstractmethod
    def one_hot(self, indices: Tensor, count: Any) -> Tensor:
        """Return a row of `count` floats for each index, with a 1 at that index."""

    @abstractmethod
    def concatenate(self, parts: Sequence[Tensor]) -> Tensor:
        """Join tensors along their last axis."""

    @abstractmethod
    def pad(self, images: Tensor, padding: Padding, value: float = 0) -> Tensor:
        """Add a border of this value."""

    @abstractmethod
    def depth_to_space(self, images: Tensor, side: int) -> Tensor:
        """Spread each pixel's channels over a square of pixels with this side."""

    @abstractmethod
    def sum(self, x: Tensor, axes: Axes, keepdims: bool = False) -> Tensor: ...

    @abstractmethod
    def mean(self, x: Tensor, axes: Axes, keepdims: bool = False) -> Tensor: ...

    @abstractmethod
    def max(self, x: Tensor, axes: Axes, keepdims: bool = False) -> Tensor: ...

    @abstractmethod
    def highest(self, x: Tensor, count: int) -> Tensor:
        """Return so many of the highest values along the last axis, in any order."""

    @abstractmethod
    def maximum(self, first: Tensor, second: Tensor | float) -> Tensor: ...

    @abstractmethod
    def minimum(self, first: Tensor, second: Tensor | float) -> Tensor: ...

    @abstractmethod
    def clip(self, x: Tensor, low: float, high: float) -> Tensor: ...

    @abstractmethod
    def where(self, condition: Tensor, chosen: Tensor, otherwise: Tensor) -> Tensor: ...

    @abstractmethod
    def activation(self, name: str, x: Tensor, alpha: float | None = None) -> Tensor:
        """Apply one of a Graph's activations, or `softmax` along the last axis."""

    @abstractmethod
    def cross_entropy(self, wanted: Tensor, logits: Tensor) -> Tensor:
        """Return each row's cross-entropy of the softmax of `logits`, for the `wanted` probabilities."""

    @abstractmethod
    def binary_cross_entropy(self, wanted: Tensor, logits: Tensor) -> Tensor:
        """Return the same for the sigmoid of each logit."""

    @abstractmethod
    def dense(self, x: Tensor, kernel: Tensor, bias: Tensor) -> Tensor:
        """Return x @ kernel + bias."""

    @abstractmethod
    def times_transposed(self, first: Tensor, second: Tensor) -> Tensor:
        """Return first @ second.T."""

    @abstractmethod
    def convolve(self, x: Tensor, kernel: Tensor, strides: Pair, padding: Padding, bias: Tensor = None) -> Tensor:
        """Convolve with a kernel (height, width, inputs, outputs), which may be trained."""

    def convolve_fixed(self, x: Tensor, kernel: Tensor, strides: Pair, padding: Padding, bias: Tensor = None) -> Tensor:
        """Do the same with a kernel that needs no gradient, which may be faster."""
        return self.convolve(x, kernel, strides, padding, bias)

    @abstractmethod
    def convolve_back(self, above: Tensor, kernel: Tensor, strides: Pair, padding: Padding, input_shape: Any) -> Tensor:
        """Apply the transpose of a convolution, from one value for each output back to one for each input."""

    @abstractmethod
    def max_pool(self, x: Tensor, window: Pair, strides: Pair, padding: Padding) -> Tensor:
        """Return each window's maximum."""

    @abstractmethod
    def average_pool(self, x: Tensor, window: Pair, strides: Pair, padding: Padding) -> Tensor:
        """Return each window's mean, in which the padding does not count."""

    @abstractmethod
    def tape(self, is_reused: bool = False) -> AbstractContextManager[Tape]:
        """Return a tape that records what runs in its context. One that is not reused gives a single gradient."""

    @abstractmethod
    def stop_gradient(self, x: Tensor) -> Tensor:
        """Return a tensor as a constant."""

    @abstractmethod
    def passing_positive(self, x: Tensor, result: Tensor) -> Tensor:
        """Return `result`, which passes the positive part of its gradient straight on to `x`."""

    @abstractmethod
    def loop(self, count: int, step: Callable[..., tuple[Tensor, ...]], state: tuple[Tensor, ...]) -> Any:
        """Set `state` to `step(iteration, *state)` so many times, and return it. The iteration is a float tensor."""

    @abstractmethod
    def adam(self, weights: dict[str, np.ndarray], epsilon: float) -> Optimiser:
        """Return Adam, starting from these weights."""


def same_padding(size: Sequence[int], kernel: Sequence[int], strides: Sequence[int]) -> Padding:
    """Return the padding that TensorFlow calls `SAME`."""
    totals = [max(k - (n % s or s), 0) for n, k, s in zip(size, kernel, strides, strict=True)]
    return tuple(side for total in totals for side in (total // 2, total - total // 2))
