"""The default engine. It traces each function into a TensorFlow graph once. interface.py describes its operations."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from atari_saliency.agents.adam import Adam
from atari_saliency.agents.engines.interface import Axes, Engine, Optimiser, Padding, Pair, Tape, same_padding
from atari_saliency.core.runtime import Tensor, tf


def _forget_custom_gradients() -> None:
    """Free the custom gradients of the graph that is being traced, once nothing more is differentiated in it.

    TensorFlow keeps each in a global registry, and with it the graph and its weights: its issue 27492.
    """
    from tensorflow.python.framework.ops import get_default_graph, gradient_registry

    for operation in get_default_graph().get_operations():
        if operation.type == "IdentityN" and "_gradient_op_type" in operation.node_def.attr:
            gradient_registry._registry.pop(operation.get_attr("_gradient_op_type").decode())


def _widths(padding: Padding) -> list[list[int]]:
    top, bottom, left, right = padding
    return [[0, 0], [top, bottom], [left, right], [0, 0]]


def _fastest_padding(input_shape: Any, kernel: Tensor, strides: Pair, padding: Padding) -> str | list[list[int]]:
    if not any(padding):
        return "VALID"
    return "SAME" if padding == same_padding(input_shape[1:3], kernel.shape[:2], strides) else _widths(padding)


def _convolve_back_on_tiles(above: Tensor, kernel: Tensor, stride: int, padding: Padding, input_shape: Any) -> Tensor:
    """A strided convolution into few channels is slow backwards.

    On tiles of stride x stride pixels it is an unstrided one into many channels, with the same weights rearranged.
    """
    height, width, channels = input_shape[1:]
    rows, columns = (-(-side // stride) for side in kernel.shape[:2])
    kernel = tf.pad(kernel, [[0, -kernel.shape[0] % stride], [0, -kernel.shape[1] % stride], [0, 0], [0, 0]])
    kernel = tf.transpose(tf.reshape(kernel, [rows, stride, columns, stride, channels, -1]), [0, 2, 1, 3, 4, 5])
    kernel = tf.reshape(kernel, [rows, columns, stride * stride * channels, -1])
    tall = above.shape[1] + rows - 1
    wide = above.shape[2] + columns - 1
    tiles = tf.nn.conv2d_transpose(above, kernel, [tf.shape(above)[0], tall, wide, kernel.shape[2]], 1, "VALID")

    order = np.arange(tall * wide * stride).reshape(tall, wide, stride).swapaxes(1, 2).ravel()
    lines = tf.gather(tf.reshape(tiles, [-1, len(order), stride * channels]), order, axis=1)
    image = tf.reshape(lines, [-1, tall * stride, wide * stride, channels])
    top, _, left, _ = padding
    unread = [max(0, top + height - tall * stride), max(0, left + width - wide * stride)]
    if any(unread):
        image = tf.pad(image, [[0, 0], [0, unread[0]], [0, unread[1]], [0, 0]])
    return image[:, top : top + height, left : left + width]


class _Tape:
    def __init__(self, tape: Any) -> None:
        self._tape = tape

    def watch(self, x: Tensor) -> Tensor:
        # A tensor of its own keeps its gradient apart from that of other uses of `x`.
        x = tf.identity(x)
        self._tape.watch(x)
        return x

    def gradient(self, result: Tensor, sources: Any, above: Tensor | None = None) -> Any:
        return self._tape.gradient(result, sources, above)


class TensorFlowEngine(Engine):
    """TensorFlow is imported by the first operation, and not before."""

    def compiled(self, function: Callable[..., Any]) -> Callable[..., Any]:
        graphs: dict[tuple[Any, ...], Any] = {}

        def traced(*tensors: Tensor) -> Any:
            result = function(*tensors)
            _forget_custom_gradients()
            return result

        def run(*arrays: Any) -> Any:
            tensors = [tf.convert_to_tensor(array) for array in arrays]
            key = tuple((tensor.dtype, *tensor.shape[1:]) for tensor in tensors)
            if key not in graphs:
                specs = [tf.TensorSpec([None, *t.shape[1:]] if t.shape.rank else [], t.dtype) for t in tensors]
                graphs[key] = tf.function(traced, autograph=False).get_concrete_function(*specs)
            return tf.nest.map_structure(
                lambda tensor: None if tensor is None else tensor.numpy(), graphs[key](*tensors)
            )

        return run

    def through_arrays(self, function: Callable[..., Any], inputs: Sequence[Tensor], shapes: Sequence[Any]) -> Any:
        outputs = tf.numpy_function(function, list(inputs), [tf.float32] * len(shapes), stateful=False)
        return tuple(map(tf.ensure_shape, tf.nest.flatten(outputs), shapes))

    def is_out_of_memory(self, error: Exception) -> bool:
        return type(error).__name__ == "ResourceExhaustedError"

    def owns(self, x: object) -> bool:
        return True

    def tensor(self, array: Any) -> Tensor:
        return tf.convert_to_tensor(array)

    def weight(self, array: np.ndarray) -> Tensor:
        # An array becomes a constant of each graph that uses it. oneDNN rearranges only constant
        # kernels, and without that its AVX2 convolution of a single state is 60 times slower.
        if array.ndim == 4:
            return np.asarray(array, np.float32)
        with tf.init_scope():
            return tf.constant(array, tf.float32)

    def array(self, x: Tensor) -> np.ndarray:
        return x.numpy()

    def floats(self, x: Tensor) -> Tensor:
        return tf.cast(x, tf.float32)

    def scaled(self, observations: Tensor) -> Tensor:
        return self.floats(observations) * (1 / 255) if observations.dtype == tf.uint8 else observations

    def rows(self, x: Tensor) -> Any:
        return tf.shape(x)[0]

    def reshape(self, x: Tensor, shape: Sequence[Any]) -> Tensor:
        return tf.reshape(x, shape)

    def transpose(self, x: Tensor, axes: Sequence[int]) -> Tensor:
        return tf.transpose(x, axes)

    def flip(self, x: Tensor, axes: Sequence[int]) -> Tensor:
        return tf.reverse(x, axes)

    def repeat(self, x: Tensor, count: Any) -> Tensor:
        return tf.repeat(x, count, 0)

    def take(self, x: Tensor, rows: Tensor) -> Tensor:
        return tf.gather(x, rows)

    def take_in_rows(self, x: Tensor, places: Tensor) -> Tensor:
        return tf.gather(x, places, batch_dims=1)

    def one_hot(self, indices: Tensor, count: Any) -> Tensor:
        return tf.one_hot(indices, count)

    def concatenate(self, parts: Sequence[Tensor]) -> Tensor:
        return tf.concat(list(parts), -1)

    def pad(self, images: Tensor, padding: Padding, value: float = 0) -> Tensor:
        return tf.pad(images, _widths(padding), constant_values=value)

    def depth_to_space(self, images: Tensor, side: int) -> Tensor:
        return tf.nn.depth_to_space(images, side)

    def sum(self, x: Tensor, axes: Axes, keepdims: bool = False) -> Tensor:
        return tf.reduce_sum(x, axes, keepdims)

    def mean(self, x: Tensor, axes: Axes, keepdims: bool = False) -> Tensor:
        return tf.reduce_mean(x, axes, keepdims)

    def max(self, x: Tensor, axes: Axes, keepdims: bool = False) -> Tensor:
        return tf.reduce_max(x, axes, keepdims)

    def highest(self, x: Tensor, count: int) -> Tensor:
        return tf.math.top_k(x, count, sorted=False).values

    def maximum(self, first: Tensor, second: Tensor | float) -> Tensor:
        return tf.maximum(first, second)

    def minimum(self, first: Tensor, second: Tensor | float) -> Tensor:
        return tf.minimum(first, second)

    def clip(self, x: Tensor, low: float, high: float) -> Tensor:
        return tf.clip_by_value(x, low, high)

    def where(self, condition: Tensor, chosen: Tensor, otherwise: Tensor) -> Tensor:
        return tf.where(condition, chosen, otherwise)

    def activation(self, name: str, x: Tensor, alpha: float | None = None) -> Tensor:
        return getattr(tf.nn, name)(x, *([] if alpha is None else [alpha]))

    def cross_entropy(self, wanted: Tensor, logits: Tensor) -> Tensor:
        return tf.nn.softmax_cross_entropy_with_logits(wanted, logits)

    def binary_cross_entropy(self, wanted: Tensor, logits: Tensor) -> Tensor:
        return tf.nn.sigmoid_cross_entropy_with_logits(wanted, logits)

    def dense(self, x: Tensor, kernel: Tensor, bias: Tensor) -> Tensor:
        # TensorFlow fuses an added bias with the product, and that kernel rearranges all the weights at every call.
        return x @ kernel - bias * -1.0

    def times_transposed(self, first: Tensor, second: Tensor) -> Tensor:
        return tf.matmul(first, second, transpose_b=True)

    def convolve(self, x: Tensor, kernel: Tensor, strides: Pair, padding: Padding, bias: Tensor = None) -> Tensor:
        sums = tf.nn.conv2d(x, kernel, strides, _fastest_padding(x.shape, kernel, strides, padding))
        return sums if bias is None else tf.nn.bias_add(sums, bias)

    def convolve_fixed(self, x: Tensor, kernel: Tensor, strides: Pair, padding: Padding, bias: Tensor = None) -> Tensor:
        def back(above: Tensor) -> Tensor:
            return self.convolve_back(above, kernel, strides, padding, x.shape)

        result = self.convolve(tf.stop_gradient(x), kernel, strides, padding)
        sums = tf.custom_gradient(lambda _: (tf.identity(result), back))(x)
        return sums if bias is None else tf.nn.bias_add(sums, bias)

    def convolve_back(self, above: Tensor, kernel: Tensor, strides: Pair, padding: Padding, input_shape: Any) -> Tensor:
        if strides[0] == strides[1] > 1 and input_shape[-1] < 16:
            return _convolve_back_on_tiles(above, kernel, strides[0], padding, input_shape)
        fastest = _fastest_padding(input_shape, kernel, strides, padding)
        return tf.nn.conv2d_transpose(above, kernel, [self.rows(above), *input_shape[1:]], strides, fastest)

    def max_pool(self, x: Tensor, window: Pair, strides: Pair, padding: Padding) -> Tensor:
        return tf.nn.max_pool2d(self.pad(x, padding, tf.float32.min) if any(padding) else x, window, strides, "VALID")

    def average_pool(self, x: Tensor, window: Pair, strides: Pair, padding: Padding) -> Tensor:
        return tf.nn.avg_pool2d(x, window, strides, "SAME" if any(padding) else "VALID")

    @contextmanager
    def tape(self, is_reused: bool = False) -> Iterator[Tape]:
        with tf.GradientTape(persistent=is_reused) as tape:
            yield _Tape(tape)

    def stop_gradient(self, x: Tensor) -> Tensor:
        return tf.stop_gradient(x)

    def passing_positive(self, x: Tensor, result: Tensor) -> Tensor:
        constant = tf.stop_gradient(result)
        return tf.custom_gradient(lambda _: (tf.identity(constant), tf.nn.relu))(x)

    def loop(self, count: int, step: Callable[..., tuple[Tensor, ...]], state: tuple[Tensor, ...]) -> Any:
        def body(iteration: Tensor, *tensors: Tensor) -> tuple[Tensor, ...]:
            stepped = step(self.floats(iteration), *tensors)
            # A loop's body is a graph of its own.
            _forget_custom_gradients()
            return iteration + 1, *stepped

        return tf.while_loop(lambda iteration, *_: iteration < count, body, (tf.constant(0), *state))[1:]

    def adam(self, weights: dict[str, np.ndarray], epsilon: float) -> Optimiser:
        return Adam(weights, epsilon)


TENSORFLOW = TensorFlowEngine()
