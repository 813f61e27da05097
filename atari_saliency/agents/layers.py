"""What each kind of layer computes."""

from collections.abc import Callable

from atari_saliency.agents.spec import Layer
from atari_saliency.runtime import Tensor, tf

Weights = dict[str, Tensor]

ACTIVATIONS: dict[str, Callable[..., Tensor]] = {
    "relu": tf.nn.relu,
    "relu6": tf.nn.relu6,
    "leaky_relu": tf.nn.leaky_relu,
    "elu": tf.nn.elu,
    "selu": tf.nn.selu,
    "gelu": tf.nn.gelu,
    "silu": tf.nn.silu,
    "tanh": tf.tanh,
    "sigmoid": tf.sigmoid,
    "softplus": tf.nn.softplus,
}


def _paddings(layer: Layer) -> list[list[int]]:
    top, bottom, left, right = layer.padding
    return [[0, 0], [top, bottom], [left, right], [0, 0]]


def convolve(layer: Layer, x: Tensor, kernel: Tensor) -> Tensor:
    """The layer's convolution with any kernel of its shape, without a bias."""
    same = same_padding(x.shape[1:3], kernel.shape[:2], layer.strides)
    padding = "VALID" if not any(layer.padding) else "SAME" if layer.padding == same else _paddings(layer)
    return tf.nn.conv2d(x, kernel, layer.strides, padding)


def same_padding(size: tuple[int, ...], kernel: tuple[int, ...], strides: tuple[int, ...]) -> tuple[int, ...]:
    """TensorFlow's `SAME` as (top, bottom, left, right)."""
    totals = [max(k - (n % s or s), 0) for n, k, s in zip(size, kernel, strides, strict=True)]
    return tuple(side for total in totals for side in (total // 2, total - total // 2))


def forward(layer: Layer, weights: Weights, inputs: list[Tensor]) -> Tensor:
    """The output of a layer that has no memory."""
    x = inputs[0]
    match layer.kind:
        case "conv":
            return tf.nn.bias_add(convolve(layer, x, weights["kernel"]), weights["bias"])
        case "dense":
            return tf.nn.bias_add(x @ weights["kernel"], weights["bias"])
        case "activation":
            return ACTIVATIONS[str(layer.function)](x, *([] if layer.alpha is None else [layer.alpha]))
        case "affine":
            return x * weights["scale"] + weights["offset"]
        case "flatten":
            return tf.reshape(x, [-1, x.shape[1:].num_elements()])
        case "pad":
            return tf.pad(x, _paddings(layer))
        case "max_pool" | "average_pool":
            pool = tf.nn.max_pool2d if layer.kind == "max_pool" else tf.nn.avg_pool2d
            return pool(x, layer.window, layer.strides, "SAME" if any(layer.padding) else "VALID")
        case "add":
            return sum(inputs[1:], x)
        case "subtract":
            return x - inputs[1]
        case "mean":
            return tf.reduce_mean(x, -1, keepdims=True)
        case "concatenate":
            return tf.concat(inputs, -1)
    raise ValueError(f"{layer.kind} layers need a memory")


def lstm_gates(weights: Weights, x: Tensor, hidden: Tensor) -> list[Tensor]:
    """The input gate, forget gate, candidate and output gate, before their activations."""
    return tf.split(tf.nn.bias_add(x @ weights["kernel"], weights["bias"]) + hidden @ weights["recurrent"], 4, -1)


def lstm(weights: Weights, x: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
    hidden, cell = tf.split(memory, 2, -1)
    admit, keep, candidate, emit = lstm_gates(weights, x, hidden)
    cell = tf.sigmoid(keep) * cell + tf.sigmoid(admit) * tf.tanh(candidate)
    hidden = tf.sigmoid(emit) * tf.tanh(cell)
    return hidden, tf.concat([hidden, cell], -1)


def gru_gates(weights: Weights, x: Tensor, hidden: Tensor) -> tuple[Tensor, Tensor]:
    """The update gate, and the candidate before its tanh. Weights are in the order update, reset, candidate."""
    update, reset, candidate = tf.split(x @ weights["kernel"] + weights["bias"], 3, -1)
    own_update, own_reset, own = tf.split(hidden @ weights["recurrent"] + weights["recurrent_bias"], 3, -1)
    return tf.sigmoid(update + own_update), candidate + tf.sigmoid(reset + own_reset) * own


def gru(weights: Weights, x: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
    keep, candidate = gru_gates(weights, x, memory)
    hidden = keep * memory + (1 - keep) * tf.tanh(candidate)
    return hidden, hidden


CELLS = {"lstm": lstm, "gru": gru}
