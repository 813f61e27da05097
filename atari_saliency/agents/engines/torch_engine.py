"""The engine for PyTorch models, and for any agent on a GPU. interface.py describes its operations."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from typing import Any

import numpy as np
import torch
from torch.nn import functional
from torch.overrides import TorchFunctionMode
from torch.utils import _pytree as pytree

from atari_saliency.agents.engines.interface import Axes, Engine, Optimiser, Padding, Pair, Placement, Precision, Tape
from atari_saliency.agents.operations.fast_linear import FastLinear
from atari_saliency.core.runtime import Tensor, keep_freed_memory

LARGEST_BATCH = 2048
BATCH_FOR_UNKNOWN_MEMORY = 256
SHARE_OF_FREE_MEMORY = 1 / 4
"""A batch's activations may take this much, since their gradients and other workers need room too."""
CACHE_BYTES = 48 << 20
"""On a processor, a batch whose activations take more than this runs slower than two smaller ones."""
FEWEST_ON_CPU = 4
ACTIVATION_DEFAULTS = {"leaky_relu": (0.2,), "softmax": (-1,)}


class _WithBackward(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, results: list[Tensor], backward: Callable[..., Any], *inputs: Tensor) -> Any:
        context.own_backward = backward
        return tuple(result.detach() for result in results)

    @staticmethod
    def backward(context: Any, *above: Tensor) -> Any:
        return None, None, *context.own_backward(*above)


def with_backward(results: Sequence[Tensor], inputs: Sequence[Tensor], backward: Callable[..., Any]) -> Any:
    """Return `results` with another gradient. `backward` maps one for each result to one for each input."""
    return _WithBackward.apply(list(results), backward, *inputs)


class _ActivationBytes(TorchFunctionMode):
    """Adds up the sizes of all new tensors, which is about what a backward pass keeps."""

    total = 0

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = function(*args, **(kwargs or {}))
        for each in pytree.tree_leaves(result):
            if torch.is_tensor(each) and each._base is None:
                self.total += each.numel() * each.element_size()
        return result


class _Tape:
    def __init__(self, is_reused: bool) -> None:
        self._is_reused = is_reused

    def watch(self, x: Tensor) -> Tensor:
        return x.detach().requires_grad_()

    def gradient(self, result: Tensor, sources: Any, above: Tensor | None = None) -> Any:
        leaves, nest = pytree.tree_flatten(sources)
        above = torch.ones_like(result) if above is None else above.expand_as(result)
        return pytree.tree_unflatten(torch.autograd.grad(result, leaves, above, self._is_reused), nest)


class _Adam:
    def __init__(self, weights: dict[str, Tensor], epsilon: float) -> None:
        self.weights = weights
        self._epsilon = epsilon
        self._means = [torch.zeros_like(weight) for weight in weights.values()]
        self._squares = [torch.zeros_like(weight) for weight in weights.values()]
        self._steps = 0

    def apply(self, gradients: dict[str, Tensor], rate: Tensor) -> None:
        """The step is TensorFlow's, which adds epsilon before it corrects the bias. torch.optim.Adam adds it after."""
        self._steps += 1
        corrected_rate = rate * ((1 - 0.999**self._steps) ** 0.5 / (1 - 0.9**self._steps))
        for (key, weight), mean, square in zip(self.weights.items(), self._means, self._squares, strict=True):
            mean.lerp_(gradients[key], 0.1)
            square.lerp_(gradients[key].square(), 0.001)
            weight.detach().sub_(corrected_rate * mean / (square.sqrt() + self._epsilon))

    def arrays(self) -> dict[str, np.ndarray]:
        return {key: weight.detach().cpu().numpy() for key, weight in self.weights.items()}


def _channels_first(images: Tensor) -> Tensor:
    return images.permute(0, 3, 1, 2)


def _channels_last(images: Tensor) -> Tensor:
    return images.permute(0, 2, 3, 1)


class TorchEngine(Engine):
    """Runs operations as they come, on one device."""

    def __init__(self, device: Any, precision: Precision | None = None) -> None:
        self.device = torch.device(device)
        self.placement = Placement(device=str(self.device), precision=precision)
        self.has_transformer = False
        """Whether it runs a model whose time goes into linear layers on many tokens."""
        keep_freed_memory()

    @contextmanager
    def running(self) -> Iterator[None]:
        """Run without gradients, repeatably and without TensorFloat-32. The user's settings come back afterwards."""
        with ExitStack() as stack:
            stack.enter_context(torch.inference_mode(False))
            stack.enter_context(torch.no_grad())
            if self.device.type == "cuda":
                # A policy's best two actions often lie too close together for TensorFloat-32.
                cudnn = torch.backends.cudnn
                stack.enter_context(cudnn.flags(cudnn.enabled, deterministic=True, allow_tf32=False))
            if self.is_on_cpu:
                # Denormal numbers, as a sharp softmax gives, slow a processor many times. TensorFlow flushes too.
                stack.callback(torch.set_flush_denormal, sys.float_info.min / 2 == 0)
                torch.set_flush_denormal(True)
            if self.is_on_cpu and self.has_transformer and torch.backends.mkldnn.is_available():
                stack.enter_context(FastLinear())
            yield

    def compiled(self, function: Callable[..., Any]) -> Callable[..., Any]:
        def run(*arrays: Any) -> Any:
            with self.running():
                return pytree.tree_map_only(torch.Tensor, self.array, function(*map(self.tensor, arrays)))

        return run

    def through_arrays(self, function: Callable[..., Any], inputs: Sequence[Tensor], shapes: Sequence[Any]) -> Any:
        return tuple(map(self.tensor, function(*map(self.array, inputs))))

    def is_out_of_memory(self, error: Exception) -> bool:
        # Only some devices raise the error of that name.
        is_worded_so = any(words in str(error) for words in ("out of memory", "can't allocate memory"))
        return isinstance(error, torch.OutOfMemoryError) or (isinstance(error, RuntimeError) and is_worded_so)

    def batch_size(self, run_one: Callable[[], object], usual: int) -> int:
        with _ActivationBytes() as activations:
            run_one()
        if self.is_on_cpu:
            return min(usual, max(FEWEST_ON_CPU, CACHE_BYTES // activations.total))
        memory_of = getattr(getattr(torch, self.device.type, None), "mem_get_info", None)
        if memory_of is None:
            return BATCH_FOR_UNKNOWN_MEMORY
        free, _ = memory_of(self.device)
        fitting = max(1, int(SHARE_OF_FREE_MEMORY * free / activations.total))
        # With a power of two, small changes in the free memory leave the batches, and so their rounding, as they are.
        return min(LARGEST_BATCH, 1 << fitting.bit_length() - 1)

    def in_precision(self) -> AbstractContextManager[object]:
        if self.placement.precision in (None, "float32"):
            return nullcontext()
        return torch.autocast(self.device.type, getattr(torch, str(self.placement.precision)))

    def owns(self, x: object) -> bool:
        return torch.is_tensor(x)

    def tensor(self, array: Any) -> Tensor:
        on_host = array if torch.is_tensor(array) else torch.from_numpy(np.require(array, requirements=["C", "W"]))
        return on_host.to(self.device)

    def weight(self, array: np.ndarray) -> Tensor:
        if array.ndim != 4:
            return self.tensor(np.asarray(array, np.float32))
        # In memory, a kernel lies as PyTorch's convolution with channels last wants it.
        return self.tensor(np.asarray(array, np.float32).transpose(3, 0, 1, 2)).permute(1, 2, 3, 0)

    def array(self, x: Tensor) -> np.ndarray:
        return (x.float() if x.is_floating_point() else x).detach().cpu().numpy()

    def floats(self, x: Tensor) -> Tensor:
        return x.float()

    def scaled(self, observations: Tensor) -> Tensor:
        return observations.float().mul_(1 / 255) if observations.dtype == torch.uint8 else observations

    def rows(self, x: Tensor) -> Any:
        return len(x)

    def reshape(self, x: Tensor, shape: Sequence[Any]) -> Tensor:
        return x.reshape(*shape)

    def transpose(self, x: Tensor, axes: Sequence[int]) -> Tensor:
        return x.permute(*axes)

    def flip(self, x: Tensor, axes: Sequence[int]) -> Tensor:
        return x.flip(*axes)

    def repeat(self, x: Tensor, count: Any) -> Tensor:
        return x.repeat_interleave(count, 0)

    def take(self, x: Tensor, rows: Tensor) -> Tensor:
        return x.index_select(0, rows.flatten()).unflatten(0, rows.shape)

    def take_in_rows(self, x: Tensor, places: Tensor) -> Tensor:
        return x.gather(1, places.flatten(1).long()).reshape(places.shape)

    def one_hot(self, indices: Tensor, count: Any) -> Tensor:
        return (indices[:, None] == self.tensor(np.arange(count))).float()

    def concatenate(self, parts: Sequence[Tensor]) -> Tensor:
        return torch.cat(list(parts), -1)

    def pad(self, images: Tensor, padding: Padding, value: float = 0) -> Tensor:
        top, bottom, left, right = padding
        return functional.pad(images, (0, 0, left, right, top, bottom), value=value)

    def depth_to_space(self, images: Tensor, side: int) -> Tensor:
        count, height, width, _ = images.shape
        squares = images.reshape(count, height, width, side, side, -1)
        return squares.transpose(2, 3).reshape(count, height * side, width * side, -1)

    def sum(self, x: Tensor, axes: Axes, keepdims: bool = False) -> Tensor:
        return x.sum(axes, keepdims)

    def mean(self, x: Tensor, axes: Axes, keepdims: bool = False) -> Tensor:
        return x.mean(axes, keepdims)

    def max(self, x: Tensor, axes: Axes, keepdims: bool = False) -> Tensor:
        return x.amax(axes, keepdims)

    def highest(self, x: Tensor, count: int) -> Tensor:
        # Of equal values the first are taken, as in TensorFlow.
        return x.sort(descending=True, stable=True).values[..., :count]

    def maximum(self, first: Tensor, second: Tensor | float) -> Tensor:
        return first.clamp(min=second)

    def minimum(self, first: Tensor, second: Tensor | float) -> Tensor:
        return first.clamp(max=second)

    def clip(self, x: Tensor, low: float, high: float) -> Tensor:
        return x.clamp(low, high)

    def where(self, condition: Tensor, chosen: Tensor, otherwise: Tensor) -> Tensor:
        return torch.where(condition, chosen, otherwise)

    def activation(self, name: str, x: Tensor, alpha: float | None = None) -> Tensor:
        return getattr(functional, name)(x, *(ACTIVATION_DEFAULTS.get(name, ()) if alpha is None else [alpha]))

    def cross_entropy(self, wanted: Tensor, logits: Tensor) -> Tensor:
        return functional.cross_entropy(logits, wanted, reduction="none")

    def binary_cross_entropy(self, wanted: Tensor, logits: Tensor) -> Tensor:
        return functional.binary_cross_entropy_with_logits(logits, wanted, reduction="none")

    def dense(self, x: Tensor, kernel: Tensor, bias: Tensor) -> Tensor:
        return functional.linear(x, kernel.T, bias)

    def times_transposed(self, first: Tensor, second: Tensor) -> Tensor:
        return first @ second.T

    def _padded(self, x: Tensor, padding: Padding, value: float = 0) -> tuple[Tensor, Pair]:
        """Return the images with channels first, and the padding that is left to PyTorch, which pads evenly."""
        top, bottom, left, right = padding
        if top == bottom and left == right:
            return _channels_first(x), (top, left)
        return _channels_first(self.pad(x, padding, value)), (0, 0)

    def convolve(self, x: Tensor, kernel: Tensor, strides: Pair, padding: Padding, bias: Tensor = None) -> Tensor:
        images, even = self._padded(x, padding)
        return _channels_last(functional.conv2d(images, kernel.permute(3, 2, 0, 1), bias, strides, even))

    def convolve_back(self, above: Tensor, kernel: Tensor, strides: Pair, padding: Padding, input_shape: Any) -> Tensor:
        top, bottom, left, right = padding
        height, width, channels = input_shape[1:]
        shape = len(above), channels, top + height + bottom, left + width + right
        padded = torch.nn.grad.conv2d_input(shape, kernel.permute(3, 2, 0, 1), _channels_first(above), strides)
        return _channels_last(padded)[:, top : top + height, left : left + width]

    def max_pool(self, x: Tensor, window: Pair, strides: Pair, padding: Padding) -> Tensor:
        images, even = self._padded(x, padding, -torch.inf)
        return _channels_last(functional.max_pool2d(images, window, strides, even))

    def average_pool(self, x: Tensor, window: Pair, strides: Pair, padding: Padding) -> Tensor:
        sums, counts = (
            functional.avg_pool2d(_channels_first(self.pad(each, padding)), window, strides)
            for each in (x, torch.ones_like(x[:1, :, :, :1]))
        )
        return _channels_last(sums / counts)

    @contextmanager
    def tape(self, is_reused: bool = False) -> Iterator[Tape]:
        with torch.enable_grad():
            yield _Tape(is_reused)

    def stop_gradient(self, x: Tensor) -> Tensor:
        return x.detach()

    def passing_positive(self, x: Tensor, result: Tensor) -> Tensor:
        return with_backward([result], [x], lambda above: [above.relu()])[0]

    def loop(self, count: int, step: Callable[..., tuple[Tensor, ...]], state: tuple[Tensor, ...]) -> Any:
        for iteration in self.tensor(np.arange(count, dtype=np.float32)):
            state = step(iteration, *state)
        return state

    def adam(self, weights: dict[str, np.ndarray], epsilon: float) -> Optimiser:
        with self.running():
            variables = {key: self.tensor(array.astype(np.float32)).requires_grad_() for key, array in weights.items()}
            return _Adam(variables, epsilon)
