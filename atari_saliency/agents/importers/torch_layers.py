"""Rewrite a PyTorch module as a Graph, from the operations that torch.export finds in it."""

import contextlib
import io
import logging
import operator
import warnings
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from atari_saliency.agents.importers.feed import Feed, Signature
from atari_saliency.agents.importers.live_model import UnknownLayerError
from atari_saliency.agents.importers.torch_call import TorchCall
from atari_saliency.agents.importers.torch_views import BATCH, View
from atari_saliency.agents.network import ACTIVATIONS, CLIP
from atari_saliency.agents.spec import INPUT, VECTORS, Graph
from atari_saliency.core.errors import one_line

MEMORY = "memory"
RESHAPING = {
    "view", "reshape", "_unsafe_view", "flatten", "unflatten", "permute", "transpose", "movedim", "t", "squeeze",
    "unsqueeze", "select", "slice", "narrow", "expand", "contiguous", "split", "split_with_sizes", "chunk", "unbind",
}  # fmt: skip
UNCHANGING = {
    "alias",
    "clone",
    "detach",
    "to",
    "_to_copy",
    "type_as",
    "dropout",
    "feature_dropout",
    "_assert_tensor_metadata",
}
GRU_GATES = [1, 0, 2]
"""PyTorch has reset, update, candidate. A Graph has update, reset, candidate."""


class _Heads(torch.nn.Module):
    def __init__(self, call: TorchCall) -> None:
        super().__init__()
        self.network = call.module
        self._call = call

    def forward(self, x: Any, memories: Any, vectors: Any) -> list[Any]:
        scores, value, _ = self._call.heads(x, memories, vectors, snaps=False)
        return [head.reshape(BATCH, -1) for head in (scores, value) if head is not None]


@contextlib.contextmanager
def _exporting() -> Iterator[None]:
    """Silence PyTorch's long report on a module that cannot be exported, which is no error of the user's."""
    before = logging.root.manager.disable
    validates = torch.distributions.Distribution._validate_args
    logging.disable(logging.CRITICAL)
    # A distribution's checks of its arguments branch on values, which cannot be exported.
    torch.distributions.Distribution.set_default_validate_args(False)
    try:
        with warnings.catch_warnings(action="ignore"), contextlib.redirect_stderr(io.StringIO()):
            yield
    finally:
        logging.disable(before)
        torch.distributions.Distribution.set_default_validate_args(validates)


def rewritten(call: TorchCall, signature: Signature, feed: Feed) -> Graph:
    """Export the module, and rewrite its operations as our Graph of layers."""
    shape = feed.game.layout.shape
    lengths = {MEMORY: sum(signature.memories), VECTORS: feed.game.vector_length}
    with _exporting():
        try:
            inputs = torch.zeros(BATCH, *shape), *(torch.zeros(BATCH, length) for length in lengths.values())
            program = torch.export.export(_Heads(call), inputs, strict=False).module()
        except Exception as error:
            raise UnknownLayerError(f"PyTorch cannot export its layers ({one_line(error)[:80]})") from None
    frames = View(INPUT, shape, torch.arange(BATCH * int(np.prod(shape))).reshape(BATCH, *shape))
    converter = _Converter(program)
    converter.finish(*converter.convert(frames, *(View.of(name, (length,)) for name, length in lengths.items())))
    return converter.graph


def _numpy(tensor: Any) -> np.ndarray:
    return tensor.detach().numpy()


def _pair(sides: Any) -> tuple[int, int]:
    return (sides, sides) if isinstance(sides, int) else (sides[0], sides[-1])


class _Converter:
    """Each method `_op_NAME` takes the arguments of PyTorch's operator NAME, with Views for activations."""

    def __init__(self, program: Any) -> None:
        self.graph = Graph()
        self._program = program
        self._node: Any = None

    def convert(self, *inputs: View) -> list[View]:
        values: dict[Any, Any] = {}
        given = iter(inputs)
        first_alike: dict[Any, Any] = {}
        by_text: dict[str, Any] = {}
        for node in self._program.graph.nodes:
            self._node = node
            args, kwargs = torch.fx.node.map_arg((node.args, node.kwargs), values.get)
            if node.op == "placeholder":
                values[node] = next(given)
            elif node.op == "get_attr":
                values[node] = operator.attrgetter(node.target)(self._program)
            elif node.op == "call_function":
                # An actor and a critic often run the same layers on the same input, one after the other.
                text = str(
                    (node.target, torch.fx.node.map_arg((node.args, node.kwargs), lambda n: first_alike.get(n, n)))
                )
                first_alike[node] = first = by_text.setdefault(text, node)
                values[node] = self._operation(node.target, args, kwargs) if first is node else values[first]
        for output in args[0]:
            if isinstance(output, UnknownLayerError):
                raise output
        return list(args[0])

    def finish(self, scores: View, value: View | None = None) -> None:
        self.graph.scores = self._vector(scores)
        self.graph.value = self._vector(value) if value else None
        needed = {
            layer.name for head in (self.graph.scores, self.graph.value) if head for layer in self.graph.behind(head)
        }
        self.graph.layers = [layer for layer in self.graph.layers if layer.name in needed]
        self.graph.weights = {
            key: array for key, array in self.graph.weights.items() if key.rpartition("/")[0] in needed
        }

    def _operation(self, target: Any, args: Any, kwargs: Any) -> Any:
        """An unknown one gives its error as a value, since the scores may not depend on it."""
        parts = torch.utils._pytree.tree_leaves((args, kwargs))
        name = target.__name__.partition(".")[0].rstrip("_")
        failed = [part for part in parts if isinstance(part, UnknownLayerError)]
        if name == "broadcast_tensors" or (target is operator.getitem and isinstance(args[0], list | tuple)):
            return args[0] if name == "broadcast_tensors" else args[0][args[1]]
        if failed or not any(isinstance(part, View) for part in parts):
            return failed[0] if failed else target(*args, **kwargs)
        if name in UNCHANGING:
            return args[0]
        if name in RESHAPING:
            places = target(args[0].places.contiguous(), *args[1:], **kwargs)
            return torch.utils._pytree.tree_map(lambda each: replace(args[0], places=each), places)
        if name in ("expand_as", "view_as", "reshape_as"):
            shaped = target(*(getattr(each, "places", each) for each in args))
            return replace(args[0], places=shaped) if isinstance(args[0], View) else shaped
        if name in ("zeros_like", "ones_like", "new_zeros", "new_ones"):
            return target(args[0].places.float(), *args[1:], **kwargs)
        convert = self._activation if name in ACTIVATIONS else getattr(self, f"_op_{name}", None)
        try:
            if convert is None:
                raise UnknownLayerError("")
            return convert(*([name] if name in ACTIVATIONS else []), *args, **kwargs)
        except Exception as error:
            # Others mean arguments that no method here expects, such as weights that depend on the state.
            reason = f": {error}" if isinstance(error, UnknownLayerError) and str(error) else ""
            return UnknownLayerError(
                f"its layer {self._owner() or name} ({name}{reason}) is not one that LRP, DeepLIFT and guided "
                "backpropagation can read"
            )

    def _owner(self) -> str:
        """Return the path of the user's module that is running."""
        paths = [path for path, _ in self._node.meta.get("nn_module_stack", {}).values()]
        return paths[-1].removeprefix("network").lstrip(".") if paths else ""

    def _add(self, kind: str, *inputs: str, **options: Any) -> str:
        if MEMORY in inputs:
            raise UnknownLayerError("it reads the hidden state, but is no LSTM or GRU")
        return self.graph.add(kind, f"{len(self.graph.layers)}_{self._owner() or kind}", *inputs, **options)

    def _image_result(self, layer: str) -> View:
        _, channels, height, width = self._node.meta["val"].shape
        return View.of(layer, (height, width, channels))

    def _vector_result(self, layer: str, like: Any = None) -> View:
        shape = tuple((self._node.meta["val"] if like is None else like).shape)
        view = View.of(layer, (shape[-1],))
        return replace(view, places=view.places.reshape(shape))

    def _image(self, x: View) -> str:
        if not x.is_image:
            raise UnknownLayerError("it does not slide over the whole image")
        return x.layer

    def _flat(self, x: View) -> str:
        return self._add("flatten", x.layer) if len(x.shape) == 3 else x.layer

    def _kernel_for(self, x: View, weight: Any) -> np.ndarray:
        """Return PyTorch's (outputs, inputs) as a kernel over all of the layer's features, in their own order."""
        kernel = np.zeros((x.size, len(weight)), np.float32)
        np.add.at(kernel, x.features(), _numpy(weight).T)
        return kernel

    def _vector(self, x: View) -> str:
        """Return a layer that holds exactly the tensor's columns."""
        if np.array_equal(x.features(), np.arange(x.size)):
            return self._flat(x)
        picked = self._kernel_for(x, torch.eye(x.places.shape[-1]))
        return self._add("dense", self._flat(x), weights={"kernel": picked, "bias": np.zeros(picked.shape[1])})

    def _op_linear(self, x: View, weight: Any, bias: Any = None) -> View:
        weights = {
            "kernel": self._kernel_for(x, weight),
            "bias": np.zeros(len(weight)) if bias is None else _numpy(bias),
        }
        return self._vector_result(self._add("dense", self._flat(x), weights=weights))

    def _op_matmul(self, x: View, matrix: Any) -> View:
        return self._op_linear(x, matrix.T)

    _op_mm = _op_matmul

    def _op_conv2d(
        self,
        x: View,
        weight: Any,
        bias: Any = None,
        stride: Any = 1,
        padding: Any = 0,
        dilation: Any = 1,
        groups: int = 1,
    ) -> View:
        if groups != 1 or _pair(dilation) != (1, 1):
            raise UnknownLayerError("it is grouped or dilated")
        if padding == "same":
            sides = tuple(side for length in weight.shape[2:] for side in ((length - 1) // 2, length // 2))
        else:
            sides = _both_sides(0 if padding == "valid" else padding)
        kernel = _numpy(weight).transpose(2, 3, 1, 0)
        weights = {"kernel": kernel, "bias": np.zeros(len(weight)) if bias is None else _numpy(bias)}
        return self._image_result(
            self._add("conv", self._image(x), weights=weights, strides=_pair(stride), padding=sides)
        )

    def _op_max_pool2d(
        self, x: View, window: Any, stride: Any = (), padding: Any = 0, dilation: Any = 1, ceil_mode: bool = False
    ) -> View:
        if ceil_mode or _pair(dilation) != (1, 1):
            raise UnknownLayerError("it is dilated or rounds up")
        options = {"window": _pair(window), "strides": _pair(stride or window), "padding": _both_sides(padding)}
        return self._image_result(self._add("max_pool", self._image(x), **options))

    def _op_avg_pool2d(self, x: View, window: Any, stride: Any = (), padding: Any = 0) -> View:
        source = self._image(x)
        if any(_pair(padding)):
            source = self._add("pad", source, padding=_both_sides(padding))
        return self._image_result(
            self._add("average_pool", source, window=_pair(window), strides=_pair(stride or window))
        )

    def _op_adaptive_avg_pool2d(self, x: View, size: Any) -> View:
        return self._op_avg_pool2d(x, [side // wanted for side, wanted in zip(x.shape, _pair(size), strict=False)])

    def _op_pad(self, x: View, sides: list[int], mode: str = "constant", value: float | None = None) -> View:
        if mode != "constant" or value or len(sides) != 4 or min(sides) < 0:
            raise UnknownLayerError("it does not add zeros around the image")
        left, right, top, bottom = sides
        return self._image_result(self._add("pad", self._image(x), padding=(top, bottom, left, right)))

    def _op_mean(self, x: View, axes: list[int] | None = None, keepdim: bool = False) -> View:
        if axes is None:
            # Right for one state at a time, which is how such a module is run.
            return View.of(self._add("mean", self._vector(x)), (1,))
        if x.places.ndim == 3 and axes == [1]:
            return self._mean_of_quantiles(x)
        axes = sorted(axis % x.places.ndim for axis in axes)
        if x.is_image and axes == [2, 3]:
            pooled = View.of(self._add("average_pool", x.layer, window=x.shape[:2]), (1, 1, x.shape[2]))
        elif axes == [x.places.ndim - 1]:
            pooled = View.of(self._add("mean", self._vector(x)), (1,))
        else:
            raise UnknownLayerError("it averages over an unusual axis")
        return replace(pooled, places=pooled.places.reshape(self._node.meta["val"].shape))

    def _mean_of_quantiles(self, x: View) -> View:
        _, quantiles, actions = x.places.shape
        return self._op_linear(
            replace(x, places=x.places.flatten(1)), torch.eye(actions).repeat(1, quantiles) / quantiles
        )

    def _op_cat(self, parts: list[View], axis: int = 0) -> View:
        if axis % parts[0].places.ndim != parts[0].places.ndim - 1:
            raise UnknownLayerError("it joins more than vectors")
        return self._vector_result(self._add("concatenate", *map(self._vector, parts)))

    def _activation(self, name: str, x: View, *settings: Any, **more: Any) -> View:
        """Any other setting shows when the Graph is checked against the module."""
        slope = (settings[0] if settings else 0.01) if name == "leaky_relu" else None
        if x.places.ndim == 2:
            # An activation after the flattening is no part of the last convolution's feature maps.
            x = replace(x, layer=self._flat(x), shape=(x.size,))
        return x.moved_to(self._add("activation", x.layer, function=name, alpha=slope))

    def _op_hardtanh(self, x: View, low: float = -1, high: float = 1) -> View:
        if (low, high) == (0, 6):
            return self._activation("relu6", x)
        middle = (low + high) / 2
        centred = self._affine(x, offset=-middle)
        clipped = centred.moved_to(self._add("activation", centred.layer, function=CLIP, alpha=float(high - middle)))
        return self._affine(clipped, offset=middle)

    def _op_clamp(self, x: View, low: float | None = None, high: float | None = None) -> View:
        return self._activation("relu", x) if (low, high) == (0, None) else self._op_hardtanh(x, low, high)  # type: ignore[arg-type]

    _op_clip = _op_clamp

    def _affine(self, x: View, scale: Any = 1, offset: Any = 0) -> View:
        weights = {"scale": x.spread(scale, 1), "offset": x.spread(offset, 0)}
        if (weights["scale"] == 1).all() and not weights["offset"].any():
            return x
        return x.moved_to(self._add("affine", x.layer, weights=weights))

    def _op_batch_norm(
        self,
        x: View,
        weight: Any,
        bias: Any,
        mean: Any,
        variance: Any,
        training: bool,
        _: float,
        epsilon: float,
        *__: Any,
    ) -> View:
        if training:
            raise UnknownLayerError("it uses the batch's own statistics")
        scale = (1 if weight is None else weight.detach()) / torch.sqrt(variance + epsilon)
        offset = (0 if bias is None else bias.detach()) - mean * scale
        per_channel = [-1] + [1] * (x.places.ndim - 2)
        return self._affine(x, scale.reshape(per_channel), offset.reshape(per_channel))

    def _op_mul(self, first: Any, second: Any) -> View:
        if isinstance(first, View) and isinstance(second, View):
            raise UnknownLayerError("it multiplies two activations")
        return self._affine(*((first, second) if isinstance(first, View) else (second, first)))

    def _op_div(self, x: View, divisor: Any) -> View:
        return self._affine(x, 1 / divisor)

    def _op_neg(self, x: View) -> View:
        return self._affine(x, -1)

    def _op_add(self, first: Any, second: Any) -> View:
        if isinstance(first, View) and isinstance(second, View):
            return self._combined("add", first, second)
        x, offset = (first, second) if isinstance(first, View) else (second, first)
        return self._affine(x, offset=offset)

    def _op_sub(self, first: Any, second: Any) -> View:
        if isinstance(first, View) and isinstance(second, View):
            return self._combined("subtract", first, second)
        return self._affine(first, offset=-second) if isinstance(first, View) else self._affine(second, -1, first)

    def _op_rsub(self, x: View, other: Any) -> View:
        return self._op_sub(other, x)

    def _combined(self, kind: str, first: View, second: View) -> View:
        if first.shape == second.shape and torch.equal(first.places, second.places):
            return first.moved_to(self._add(kind, first.layer, second.layer))
        # One number a state, as in a dueling head, is broadcast by the Graph too.
        return self._vector_result(
            self._add(kind, *(x.layer if x.shape == (1,) else self._vector(x) for x in (first, second)))
        )

    def _cell(self, kind: str, x: View, memories: list[View], weights: list[Any]) -> View:
        if not all(isinstance(memory, View) and memory.layer == MEMORY for memory in memories):
            raise UnknownLayerError("its state is not the module's hidden state")
        kernel, recurrent = weights[:2]
        biases = [np.zeros(len(kernel)) if part is None else _numpy(part) for part in [*weights, None, None][2:4]]
        parts = {"kernel": self._kernel_for(x, kernel), "recurrent": _numpy(recurrent).T, "bias": biases[0]}
        if kind == "lstm":
            parts["bias"] = biases[0] + biases[1]
        else:
            order = np.arange(len(kernel)).reshape(3, -1)[GRU_GATES].ravel()
            parts = {name: part[..., order] for name, part in {**parts, "recurrent_bias": biases[1]}.items()}
        return View.of(self._add(kind, self._flat(x), weights=parts), (recurrent.shape[1],))

    def _op_gru_cell(self, x: View, hidden: View, *weights: Any) -> View:
        return self._cell("gru", x, [hidden], list(weights))

    def _op_lstm_cell(self, x: View, memories: list[View], *weights: Any) -> list[View]:
        return [self._cell("lstm", x, memories, list(weights)), memories[1]]

    def _stacked_cells(self, kind: str, x: View, memories: list[View], weights: list[Any], layers: int) -> list[View]:
        """Add one step of nn.LSTM or nn.GRU. The Graph carries its own hidden states, so the old ones are returned."""
        each = len(weights) // layers
        if each not in (2, 4):
            raise UnknownLayerError("it is bidirectional or has a projection")
        for layer in range(layers):
            x = self._cell(kind, x, memories, weights[layer * each : (layer + 1) * each])
        outputs, last_hidden, *_ = self._node.meta["val"]
        new_hidden = self._vector_result(x.layer, last_hidden) if layers == 1 else memories[0]
        return [self._vector_result(x.layer, outputs), new_hidden, *memories[1:]]

    def _op_lstm(self, x: View, memories: list[View], weights: list[Any], _: bool, layers: int, *__: Any) -> list[View]:
        return self._stacked_cells("lstm", x, memories, weights, layers)

    def _op_gru(self, x: View, hidden: View, weights: list[Any], _: bool, layers: int, *__: Any) -> list[View]:
        return self._stacked_cells("gru", x, [hidden], weights, layers)


def _both_sides(padding: Any) -> tuple[int, int, int, int]:
    down, across = _pair(padding)
    return down, down, across, across
