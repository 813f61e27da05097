"""Run a Graph in TensorFlow, and keep every layer's output for the methods that read them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from atari_saliency.agents.spec import INPUT, VECTORS, Graph, Layer
from atari_saliency.core.runtime import Tensor, tf

Weights = dict[str, Tensor]

RECTIFIERS = ("relu", "relu6", "leaky_relu", "elu", "selu", "gelu", "silu", "softplus")
ACTIVATIONS = (*RECTIFIERS, "tanh", "sigmoid")
"""The activations that a Graph may have, by their names in `tf.nn`."""
CLIP = "clip"
Forward = Callable[[Layer, Weights, list[Tensor]], Tensor]


def _paddings(layer: Layer) -> list[list[int]]:
    top, bottom, left, right = layer.padding
    return [[0, 0], [top, bottom], [left, right], [0, 0]]


def convolve(layer: Layer, x: Tensor, kernel: Tensor) -> Tensor:
    """Apply the layer's convolution with any kernel of its shape, and no bias."""
    result = tf.nn.conv2d(tf.stop_gradient(x), kernel, layer.strides, convolution_padding(layer, x.shape, kernel.shape))
    return tf.custom_gradient(lambda _: (tf.identity(result), lambda s: convolve_back(layer, s, kernel, x.shape)))(x)


def convolve_back(layer: Layer, s: Tensor, kernel: Tensor, input_shape: Any) -> Tensor:
    """Apply the transpose of `convolve`, from one value for each output back to one for each input."""
    (down, across), (height, width, channels) = layer.strides, input_shape[1:]
    if down != across or down == 1 or channels >= 16:
        padding = convolution_padding(layer, input_shape, kernel.shape)
        return tf.nn.conv2d_transpose(s, kernel, [tf.shape(s)[0], *input_shape[1:]], layer.strides, padding)
    # A strided convolution into few channels is slow backwards. On tiles of stride x stride pixels
    # it is an unstrided one into many channels, with the same weights rearranged.
    rows, columns = (-(-side // down) for side in kernel.shape[:2])
    kernel = tf.pad(kernel, [[0, rows * down - kernel.shape[0]], [0, columns * down - kernel.shape[1]], [0, 0], [0, 0]])
    kernel = tf.transpose(tf.reshape(kernel, [rows, down, columns, down, channels, -1]), [0, 2, 1, 3, 4, 5])
    kernel = tf.reshape(kernel, [rows, columns, down * down * channels, -1])
    tall, wide = s.shape[1] + rows - 1, s.shape[2] + columns - 1
    tiles = tf.nn.conv2d_transpose(s, kernel, [tf.shape(s)[0], tall, wide, kernel.shape[2]], 1, "VALID")
    order = np.arange(tall * wide * down).reshape(tall, wide, down).swapaxes(1, 2).ravel()
    lines = tf.gather(tf.reshape(tiles, [-1, len(order), down * channels]), order, axis=1)
    image, (top, _, left, _) = tf.reshape(lines, [-1, tall * down, wide * down, channels]), layer.padding
    unread = [max(0, top + height - tall * down), max(0, left + width - wide * down)]
    if any(unread):
        image = tf.pad(image, [[0, 0], [0, unread[0]], [0, unread[1]], [0, 0]])
    return image[:, top : top + height, left : left + width]


def convolution_padding(layer: Layer, input_shape: Any, kernel_shape: Any) -> str | list[list[int]]:
    """Return the layer's padding in the form that TensorFlow runs fastest."""
    if not any(layer.padding):
        return "VALID"
    same = same_padding(input_shape[1:3], kernel_shape[:2], layer.strides)
    return "SAME" if layer.padding == same else _paddings(layer)


def same_padding(size: tuple[int, ...], kernel: tuple[int, ...], strides: tuple[int, ...]) -> tuple[int, ...]:
    """Return TensorFlow's `SAME` as (top, bottom, left, right)."""
    totals = [max(k - (n % s or s), 0) for n, k, s in zip(size, kernel, strides, strict=True)]
    return tuple(side for total in totals for side in (total // 2, total - total // 2))


def _dense(weights: Weights, x: Tensor) -> Tensor:
    # TensorFlow fuses an added bias with the product, and that kernel rearranges all the weights at every call.
    return x @ weights["kernel"] - weights["bias"] * -1.0


def forward(layer: Layer, weights: Weights, inputs: list[Tensor]) -> Tensor:
    """Return the output of a layer that has no hidden state."""
    x = inputs[0]
    match layer.kind:
        case "conv":
            return tf.nn.bias_add(convolve(layer, x, weights["kernel"]), weights["bias"])
        case "dense":
            return _dense(weights, x)
        case "activation" if layer.function == CLIP:
            return tf.clip_by_value(x, -(layer.alpha or 0), layer.alpha)
        case "activation":
            return getattr(tf.nn, str(layer.function))(x, *([] if layer.alpha is None else [layer.alpha]))
        case "affine":
            return x * weights["scale"] + weights["offset"]
        case "flatten":
            x = tf.transpose(x, [0, 3, 1, 2]) if layer.channels_first else x
            return tf.reshape(x, [-1, x.shape[1:].num_elements()])
        case "pad":
            return tf.pad(x, _paddings(layer))
        case "max_pool":
            padded = tf.pad(x, _paddings(layer), constant_values=tf.float32.min) if any(layer.padding) else x
            return tf.nn.max_pool2d(padded, layer.window, layer.strides, "VALID")
        case "average_pool":
            return tf.nn.avg_pool2d(x, layer.window, layer.strides, "SAME" if any(layer.padding) else "VALID")
        case "expectation":
            return tf.reduce_sum(weighted_atoms(weights, x), -1)
        case "add":
            return sum(inputs[1:], x)
        case "subtract":
            return x - inputs[1]
        case "mean":
            return tf.reduce_mean(x, -1, keepdims=True)
        case "max":
            return tf.reduce_max(x, -1, keepdims=True)
        case "concatenate":
            # One reference image may serve a whole batch of memories.
            rows = tf.reduce_max([tf.shape(each)[0] for each in inputs])
            return tf.concat([tf.broadcast_to(each, [rows, each.shape[-1]]) for each in inputs], -1)
    raise ValueError(f"{layer.kind} layers need a hidden state")


def weighted_atoms(weights: Weights, logits: Tensor) -> Tensor:
    """Return each possible return times its probability, as in C51, as (N, actions, atoms)."""
    atoms = weights["atoms"]
    return tf.nn.softmax(tf.reshape(logits, [-1, logits.shape[1] // atoms.shape[0], atoms.shape[0]])) * atoms


def lstm_gates(weights: Weights, x: Tensor, hidden: Tensor) -> list[Tensor]:
    """Return the input gate, forget gate, candidate and output gate, before their activations."""
    return tf.split(_dense(weights, x) + hidden @ weights["recurrent"], 4, -1)


def lstm(weights: Weights, x: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
    """Take one step of an LSTM, and return its output and its new hidden state."""
    hidden, cell = tf.split(memory, 2, -1)
    admit, keep, candidate, emit = lstm_gates(weights, x, hidden)
    cell = tf.sigmoid(keep) * cell + tf.sigmoid(admit) * tf.tanh(candidate)
    hidden = tf.sigmoid(emit) * tf.tanh(cell)
    return hidden, tf.concat([hidden, cell], -1)


def gru_gates(weights: Weights, x: Tensor, hidden: Tensor) -> tuple[Tensor, Tensor]:
    """Return the update gate, and the candidate before its tanh. Weights are ordered update, reset, candidate."""
    update, reset, candidate = tf.split(x @ weights["kernel"] + weights["bias"], 3, -1)
    own_update, own_reset, from_hidden = tf.split(hidden @ weights["recurrent"] + weights["recurrent_bias"], 3, -1)
    return tf.sigmoid(update + own_update), candidate + tf.sigmoid(reset + own_reset) * from_hidden


def gru(weights: Weights, x: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
    """Take one step of a GRU, and return its output and its new hidden state."""
    keep, candidate = gru_gates(weights, x, memory)
    hidden = keep * memory + (1 - keep) * tf.tanh(candidate)
    return hidden, hidden


CELLS = {"lstm": lstm, "gru": gru}


class FeatureMap(NamedTuple):
    """Both are (N, height, width, channels)."""

    activations: Tensor
    gradients: Tensor


def feature_layers(graph: Graph) -> list[str]:
    """Name, for each convolution behind the scores, the layer after any normalisation, residual sum and activation."""
    path = graph.behind(graph.scores)
    names = {_features_of(layer, path) for layer in path if layer.kind == "conv"}
    return [layer.name for layer in path if layer.name in names]


def _features_of(convolution: Layer, path: list[Layer]) -> str:
    chain = [convolution]
    for layer in path:
        if chain[-1].name in layer.inputs and layer.kind in ("affine", "activation", "add"):
            chain.append(layer)
    block_output = max((place for place, layer in enumerate(chain) if layer.kind == "add"), default=0)
    return next((layer for layer in chain[block_output:] if layer.kind == "activation"), chain[-1]).name


@dataclass(frozen=True)
class Trace:
    """The output of every layer in one pass."""

    outputs: dict[str, Tensor]
    """By layer name, with the input under INPUT."""
    old_memories: dict[str, Tensor]
    scores: Tensor
    value: Tensor
    memories: Tensor


class Network:
    """Runs a Graph in TensorFlow."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph

    @cached_property
    def weights(self) -> dict[str, Weights]:
        """The weights by layer and then by name."""
        weights: dict[str, Weights] = {layer.name: {} for layer in self.graph.layers}
        with tf.init_scope():
            for key, array in self.graph.weights.items():
                name, _, part = key.rpartition("/")
                # An array becomes a constant of each graph that uses it. oneDNN rearranges only constant
                # kernels, and without that its AVX2 convolution of a single state is 60 times slower.
                convolutional = array.ndim == 4
                weights[name][part] = np.asarray(array, np.float32) if convolutional else tf.constant(array, tf.float32)
        return weights

    def trace(self, x: Tensor, memories: Tensor, forward: Forward = forward) -> Trace:
        """Run the network with `forward` for each layer, and keep every output."""
        sizes = self.graph.memory_sizes()
        lengths = [*sizes.values(), memories.shape[-1] - sum(sizes.values())]
        *cell_states, vectors = tf.split(memories, lengths, -1) if sizes else [memories]
        old = dict(zip(sizes, cell_states, strict=True))
        outputs = {INPUT: x, VECTORS: vectors}
        new = []
        for layer in self.graph.layers:
            weights, inputs = self.weights[layer.name], [outputs[name] for name in layer.inputs]
            if layer.name in old:
                outputs[layer.name], memory = CELLS[layer.kind](weights, inputs[0], old[layer.name])
                new.append(memory)
            else:
                outputs[layer.name] = forward(layer, weights, inputs)
        scores = outputs[self.graph.scores]
        value = outputs[self.graph.value][:, 0] if self.graph.value else tf.reduce_max(scores, -1)
        return Trace(outputs, old, scores, value, tf.concat([*new, vectors], -1) if new else memories)

    def feature_maps(self, x: Tensor, memories: Tensor, weights: Tensor, last_only: bool) -> list[FeatureMap]:
        """Return the feature maps of more than one place, in order, with the gradients of the weighted scores."""
        with tf.GradientTape() as tape:
            tape.watch(x)
            trace = self.trace(x, memories)
        activations = [trace.outputs[name] for name in feature_layers(self.graph)]
        activations = [item for item in activations if item.shape[1] * item.shape[2] > 1][-1 if last_only else 0 :]
        gradients = tape.gradient(trace.scores, activations, weights) if activations else []
        return list(map(FeatureMap, activations, gradients))

    def __call__(self, x: Tensor, memories: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        trace = self.trace(x, memories)
        return trace.scores, trace.value, trace.memories
