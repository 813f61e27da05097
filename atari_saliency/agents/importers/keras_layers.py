"""Rewrite a Keras model as a Graph, layer by layer."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from atari_saliency.agents.engines.interface import same_padding
from atari_saliency.agents.importers.feed import Feed, Signature
from atari_saliency.agents.importers.live_model import UnknownLayerError
from atari_saliency.agents.network import ACTIVATIONS, CLIP
from atari_saliency.agents.spec import INPUT, VECTORS, Graph

PASS_THROUGH = {"Dropout", "SpatialDropout2D", "GaussianNoise", "GaussianDropout", "Identity", "Cast"}
ACTIVATION_OPERATIONS = {name.replace("_", ""): name for name in ACTIVATIONS}


def _unknown(layer: str) -> UnknownLayerError:
    return UnknownLayerError(f"its layer {layer} is not one that LRP, GradCAM and their kin can read")


def expanded_lambda(layer: Any) -> Any:
    """Return a Lambda layer as a model of Keras's own operations, or None if it uses others."""
    import keras

    try:
        inputs = keras.tree.map_structure(
            lambda item: keras.Input(item.shape[1:]), layer._inbound_nodes[0].arguments.args[0]
        )
        return keras.Model(inputs, layer.function(inputs, **(layer.arguments or {})))
    except Exception:
        return None


@dataclass(frozen=True)
class _Value:
    """The layer of our Graph for a Keras tensor. Ours is always channels-last, whatever Keras sees."""

    name: str
    channels_first: bool = False


class Converter:
    """Rewrites a Keras model as our Graph of layers."""

    def __init__(self, model: Any, signature: Signature, feed: Feed) -> None:
        self.graph = Graph()
        self._values: dict[int, _Value] = {}
        self._calls: dict[tuple[int, int], list[_Value]] = {}
        if len(feed.order_and_shape(signature)[1]) != 3 or len(signature.vector_places) > 1:
            raise _unknown("for the observation (it has frames on an axis of their own, or several vectors)")
        scale, offset, limit = feed.first_step(signature)
        start = _Value(INPUT, signature.frames_first)
        if (scale != 1).any() or offset.any():
            start = self._affine("input_range", start, scale, offset)
        if limit:
            start = self._add("activation", "input_limit", start, function=CLIP, alpha=limit)
        allowed: Any = signature.mask and signature.mask.allowed
        inputs = signature.arranged(start, [_Value("memory")] * len(signature.memories), allowed, [_Value(VECTORS)])
        scores, value, _ = signature.heads(self._model(model, inputs))
        self.graph.scores = scores.name
        self.graph.value = value.name if value else None
        self._drop_final_softmax()

    def _drop_final_softmax(self) -> None:
        """Take a last softmax off, since the methods explain logits."""
        for layer in list(self.graph.layers):
            if layer.function == "softmax":
                if self.graph.readers(layer.name) or layer.name == self.graph.value:
                    raise _unknown(f"{layer.name} (softmax)")
                self.graph.layers.remove(layer)
                if layer.name == self.graph.scores:
                    self.graph.scores = layer.inputs[0]
            elif "memory" in layer.inputs:
                raise _unknown(f"{layer.name} (it reads the hidden state, but is no LSTM or GRU)")

    def _model(self, model: Any, inputs: list[_Value]) -> list[_Value]:
        outer = self._values, self._calls
        self._values, self._calls = dict(zip(map(id, model.inputs), inputs, strict=True)), {}
        outputs = [self._value(tensor) for tensor in model.outputs]
        self._values, self._calls = outer
        return outputs

    def _value(self, tensor: Any) -> _Value:
        import keras

        if id(tensor) in self._values:
            return self._values[id(tensor)]
        operation, node, index = tensor._keras_history
        if (id(operation), node) not in self._calls:
            arguments = operation._inbound_nodes[node].arguments
            given = keras.tree.flatten(
                [arguments.args, [arguments.kwargs.get(key) for key in ("states", "initial_state")]]
            )
            inputs = [self._value(item) if isinstance(item, keras.KerasTensor) else item for item in given]
            inputs = [item for item in inputs if item is not None]
            inner = expanded_lambda(operation) if isinstance(operation, keras.layers.Lambda) else operation
            if isinstance(inner, keras.Model):
                results = self._model(inner, inputs)
            else:
                results = [self._layer(operation, inputs, arguments.keras_tensors[0].shape, tensor.shape)] * 3
            self._calls[id(operation), node] = results
        return self._calls[id(operation), node][index]

    def _add(self, kind: str, name: str, *inputs: _Value, **options: Any) -> _Value:
        name = f"{len(self.graph.layers)}_{name}"
        return replace(inputs[0], name=self.graph.add(kind, name, *(item.name for item in inputs), **options))

    def _affine(self, name: str, x: _Value, scale: Any, offset: Any) -> _Value:
        return self._add("affine", name, x, weights={"scale": np.atleast_1d(scale), "offset": np.atleast_1d(offset)})

    def _activation(self, name: str, x: _Value, function: str, alpha: float | None = None) -> _Value:
        if function == "linear":
            return x
        function = "softmax" if function == "log_softmax" else function
        if function not in (*ACTIVATIONS, "softmax"):
            raise _unknown(f"{name} (activation {function})")
        return self._add("activation", f"{name}_{function}", x, function=function, alpha=alpha)

    def _layer(self, layer: Any, inputs: list[Any], shape: tuple[Any, ...], out_shape: tuple[Any, ...]) -> _Value:
        kind, name, x = type(layer).__name__, layer.name, inputs[0]
        # A user's own class may share a built-in one's name.
        built_in = type(layer).__module__.startswith("keras.")
        result = None
        if built_in and kind in ("Add", "Subtract", "Multiply", "Divide", "TrueDivide"):
            result = self._arithmetic(kind, name, inputs)
        elif built_in and kind in ("LSTM", "GRU", "LSTMCell", "GRUCell", "RNN"):
            result = self._recurrent(layer, inputs, shape)
        elif built_in and isinstance(x, _Value):
            result = self._weighted(layer, x, shape) or self._plain(layer, inputs, shape, out_shape)
        if result is None:
            raise _unknown(f"{name} ({kind})")
        return result

    def _arithmetic(self, kind: str, name: str, inputs: list[Any]) -> _Value | None:
        tensors = [item for item in inputs if isinstance(item, _Value)]
        if len(tensors) == len(inputs):
            return self._add(kind.lower(), name, *tensors) if kind in ("Add", "Subtract") else None
        if len(inputs) != 2 or not tensors:
            return None
        if tensors[0] is not inputs[0] and kind not in ("Add", "Multiply"):
            return None
        constant = np.asarray(next(item for item in inputs if item is not tensors[0]), float)
        if kind in ("Add", "Subtract"):
            return self._affine(name, tensors[0], 1, constant if kind == "Add" else -constant)
        return self._affine(name, tensors[0], constant if kind == "Multiply" else 1 / constant, 0)

    def _weighted(self, layer: Any, x: _Value, shape: tuple[Any, ...]) -> _Value | None:
        kind, options = type(layer).__name__, {}
        if kind == "Conv2D" and layer.groups == 1 and set(layer.dilation_rate) == {1}:
            options = self._window(layer, layer.kernel_size, x, shape)
        elif kind != "Dense" or np.prod(shape[1:]) != shape[-1]:
            return None
        kernel = layer.kernel.numpy()
        weights = {"kernel": kernel, "bias": layer.bias.numpy() if layer.use_bias else np.zeros(kernel.shape[-1])}
        x = self._add("conv" if options else "dense", layer.name, x, weights=weights, **options)
        return self._own_activation(layer, x)

    def _own_activation(self, layer: Any, x: _Value) -> _Value:
        """It may be a function, or a whole layer."""
        if hasattr(layer.activation, "__name__"):
            return self._activation(layer.name, x, layer.activation.__name__)
        return self._layer(layer.activation, [x], (None, 1), (None, 1))

    def _window(self, layer: Any, window: tuple[int, ...], x: _Value, shape: tuple[Any, ...]) -> dict[str, Any]:
        if (layer.data_format == "channels_first") != x.channels_first:
            raise _unknown(f"{layer.name} (it slides over the frames)")
        size = shape[2:] if x.channels_first else shape[1:3]
        padding = same_padding(size, window, layer.strides) if layer.padding == "same" else (0, 0, 0, 0)
        return {"strides": tuple(layer.strides), "padding": padding}

    def _plain(
        self, layer: Any, inputs: list[Any], shape: tuple[Any, ...], out_shape: tuple[Any, ...]
    ) -> _Value | None:
        kind, name, x = type(layer).__name__, layer.name, inputs[0]
        is_vector, makes_vector = (np.prod(item[1:]) == item[-1] for item in (shape, out_shape))
        match kind:
            case _ if kind in PASS_THROUGH:
                return x
            case "Flatten" | "Reshape" | "ExpandDims" | "Squeeze" if makes_vector:
                by_channel = x.channels_first != (getattr(layer, "data_format", None) == "channels_first")
                if is_vector and len(shape) < 4:
                    return x
                return _Value(self._add("flatten", name, x, channels_first=by_channel and not is_vector).name)
            case "Permute" if tuple(layer.dims) == ((2, 3, 1) if x.channels_first else (3, 1, 2)):
                return replace(x, channels_first=not x.channels_first)
            case "Transpose" if tuple(layer.axes or ()) == ((0, 2, 3, 1) if x.channels_first else (0, 3, 1, 2)):
                return replace(x, channels_first=not x.channels_first)
            case "Rescaling":
                return self._affine(name, x, layer.scale, layer.offset)
            case "BatchNormalization":
                scale = (layer.gamma.numpy() if layer.scale else 1) / np.sqrt(
                    layer.moving_variance.numpy() + layer.epsilon
                )
                offset = (layer.beta.numpy() if layer.center else 0) - layer.moving_mean.numpy() * scale
                return self._affine(name, x, scale, offset)
            case "Activation":
                return self._own_activation(layer, x)
            case "ReLU" if layer.threshold or layer.max_value is not None:
                return None
            case "ReLU" | "LeakyReLU" | "LeakyRelu":
                slope = float(layer.negative_slope) or None
                return self._activation(name, x, "leaky_relu" if slope else "relu", slope)
            case _ if kind.lower() in (*ACTIVATION_OPERATIONS, "softmax", "logsoftmax"):
                return self._activation(name, x, ACTIVATION_OPERATIONS.get(kind.lower(), "softmax"))
            case "ZeroPadding2D":
                return self._add("pad", name, x, padding=(*layer.padding[0], *layer.padding[1]))
            case "MaxPooling2D" | "AveragePooling2D":
                options = self._window(layer, layer.pool_size, x, shape)
                pool = "max_pool" if kind == "MaxPooling2D" else "average_pool"
                return self._add(pool, name, x, window=tuple(layer.pool_size), **options)
            case "Mean" if is_vector and (layer.axis is None or (layer.keepdims and layer.axis in ([1], [-1]))):
                return self._add("mean", name, x)
            case "Concatenate" if is_vector:
                return self._add("concatenate", name, *inputs)
        return None

    def _recurrent(self, layer: Any, inputs: list[_Value], shape: tuple[Any, ...]) -> _Value | None:
        cell = getattr(layer, "cell", layer)
        kind = type(cell).__name__
        standard = kind == "LSTMCell" or (kind == "GRUCell" and cell.reset_after)
        if not standard or {item.name for item in inputs[1:]} != {"memory"} or np.prod(shape[1:]) != shape[-1]:
            return None
        weights = {"kernel": cell.kernel.numpy(), "recurrent": cell.recurrent_kernel.numpy()}
        bias = cell.bias.numpy() if cell.use_bias else np.zeros((2, cell.kernel.shape[1]))
        if kind == "GRUCell":
            return self._add(
                "gru", layer.name, inputs[0], weights={**weights, "bias": bias[0], "recurrent_bias": bias[1]}
            )
        return self._add("lstm", layer.name, inputs[0], weights={**weights, "bias": np.atleast_2d(bias)[0]})
