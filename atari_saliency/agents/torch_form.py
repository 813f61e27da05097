"""An agent as a torch.nn.Module, for methods that are written in PyTorch."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from atari_saliency.agents.engines.interface import Engine
from atari_saliency.agents.network import CLIP
from atari_saliency.agents.passes import PassCounter
from atari_saliency.agents.spec import INPUT, VECTORS, Graph, Layer

OnArrays = Callable[..., np.ndarray]
ACTIVATIONS = {
    "relu": nn.ReLU, "relu6": nn.ReLU6, "leaky_relu": partial(nn.LeakyReLU, 0.2), "elu": nn.ELU, "selu": nn.SELU,
    "gelu": nn.GELU, "silu": nn.SiLU, "softplus": nn.Softplus, "tanh": nn.Tanh, "sigmoid": nn.Sigmoid,
}  # fmt: skip


class _Function(nn.Module):
    def __init__(self, function: Any) -> None:
        super().__init__()
        self.forward = function


def _filled(module: Any, **arrays: np.ndarray) -> Any:
    module.load_state_dict({name: torch.tensor(np.ascontiguousarray(array)) for name, array in arrays.items()})
    return module


def _sides(layer: Layer) -> tuple[int, int, int, int]:
    top, bottom, left, right = layer.padding
    return left, right, top, bottom


def _cell(layer: Layer, weights: dict[str, np.ndarray]) -> Any:
    inputs, units = len(weights["kernel"]), len(weights["recurrent"])
    # PyTorch's GRU has its reset gate before its update gate.
    gates = (
        np.arange(len(weights["bias"])).reshape(-1, units)[[1, 0, 2] if layer.kind == "gru" else slice(None)].ravel()
    )
    return _filled(
        nn.utils.skip_init(nn.GRUCell if layer.kind == "gru" else nn.LSTMCell, inputs, units),
        weight_ih=weights["kernel"].T[gates],
        weight_hh=weights["recurrent"].T[gates],
        bias_ih=weights["bias"][gates],
        bias_hh=weights.get("recurrent_bias", 0 * weights["bias"])[gates],
    )


def _average_pool(layer: Layer, x: Any) -> Any:
    """Padding is left out of the mean."""
    sums, counts = (
        functional.avg_pool2d(functional.pad(item, _sides(layer)), layer.window, layer.strides)
        for item in (x, torch.ones_like(x[:1, :1]))
    )
    return sums / counts


def _affine(weights: dict[str, np.ndarray], x: Any) -> Any:
    scale, offset = x.new_tensor(weights["scale"]), x.new_tensor(weights["offset"])
    return (x.movedim(1, -1) * scale + offset).movedim(-1, 1)


def _module(layer: Layer, weights: dict[str, np.ndarray]) -> Any:
    """Return the layer as one of PyTorch's classes, by which Captum knows it, or None where that is a function."""
    match layer.kind:
        case "conv":
            kernel = weights["kernel"].transpose(3, 2, 0, 1)
            convolution = nn.utils.skip_init(nn.Conv2d, kernel.shape[1], len(kernel), kernel.shape[2:], layer.strides)
            return _filled(convolution, weight=kernel, bias=weights["bias"])
        case "dense":
            linear = nn.utils.skip_init(nn.Linear, *weights["kernel"].shape)
            return _filled(linear, weight=weights["kernel"].T, bias=weights["bias"])
        case "activation" if layer.function != CLIP:
            return ACTIVATIONS[str(layer.function)]() if layer.alpha is None else nn.LeakyReLU(layer.alpha)
        case "lstm" | "gru":
            return _cell(layer, weights)
        case "max_pool":
            return nn.MaxPool2d(layer.window, layer.strides)
    return None


def _function(layer: Layer, weights: dict[str, np.ndarray]) -> Callable[..., Any]:
    functions: dict[str, Callable[..., Any]] = {
        "activation": lambda x: x.clamp(-(layer.alpha or 0), layer.alpha),
        "affine": partial(_affine, weights),
        "average_pool": partial(_average_pool, layer),
        "pad": lambda x: functional.pad(x, _sides(layer)),
        "flatten": lambda x: (x if layer.channels_first else x.movedim(1, -1)).flatten(1),
        "add": lambda *parts: sum(parts),
        "subtract": torch.sub,
        "mean": lambda x: x.mean(1, keepdim=True),
        "max": lambda x: x.amax(1, keepdim=True),
        "concatenate": lambda *parts: torch.cat(parts, 1),
        "expectation": lambda x: (
            x.unflatten(1, (-1, len(weights["atoms"]))).softmax(-1) @ x.new_tensor(weights["atoms"])
        ),
    }
    return functions[layer.kind]


class LayerModule(nn.Module):
    """`layers` has the convolutions, dense layers, activations, max-pooling and cells, with _ for a dot in a name."""

    def __init__(self, graph: Graph, counter: PassCounter, memories_length: int) -> None:
        super().__init__()
        self._counter = counter
        self._graph = graph
        self._memories_length = memories_length
        self._path = graph.behind(graph.scores)
        self._functions: dict[str, Callable[..., Any]] = {}
        self.layers = nn.ModuleDict()
        for layer in self._path:
            prefix = f"{layer.name}/"
            weights = {
                key.removeprefix(prefix): array for key, array in graph.weights.items() if key.startswith(prefix)
            }
            if (module := _module(layer, weights)) is None:
                self._functions[layer.name] = _function(layer, weights)
            else:
                self.layers[layer.name.replace(".", "_")] = module
        self.eval().requires_grad_(False)

    def forward(self, x: Any, memories: Any = None) -> Any:
        self._counter.charge(len(x), 0)
        sizes = self._graph.memory_sizes()
        lengths = [*sizes.values(), self._memories_length - sum(sizes.values())]
        *cell_states, vectors = _memories(x, memories, self._memories_length).split(lengths, -1)
        old = dict(zip(sizes, cell_states, strict=True))
        outputs = {INPUT: x, VECTORS: vectors}
        for layer in self._path:
            outputs[layer.name] = self._output(layer, [outputs[name] for name in layer.inputs], old.get(layer.name))
        return outputs[self._graph.scores]

    def _output(self, layer: Layer, inputs: list[Any], memory: Any) -> Any:
        if layer.name in self._functions:
            return self._functions[layer.name](*inputs)
        module = self.layers[layer.name.replace(".", "_")]
        (x,) = inputs
        if layer.kind == "lstm":
            return module(x, memory.chunk(2, -1))[0]
        if layer.kind == "gru":
            return module(x, memory)
        if any(layer.padding):
            x = functional.pad(x, _sides(layer), value=-1e30 if layer.kind == "max_pool" else 0)
        return module(x)


def _memories(x: Any, memories: Any, length: int) -> Any:
    if memories is None:
        return x.new_zeros(len(x), length)
    return memories.to(x) if torch.is_tensor(memories) else x.new_tensor(memories)


class _ThroughArrays(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Any, memories: Any, scores: OnArrays, gradient: OnArrays) -> Any:
        context.inputs = x.detach().float().movedim(1, -1).contiguous().numpy(), memories.detach().numpy()
        context.gradient = gradient
        return torch.tensor(scores(*context.inputs))

    @staticmethod
    def backward(context: Any, above: Any) -> Any:
        gradient = context.gradient(*context.inputs, above.contiguous().numpy())
        return torch.tensor(gradient).movedim(-1, 1), None, None, None


def native_module(call: Callable[..., Any], engine: Engine, memory: int) -> Any:
    """Return a module that calls an agent which runs in PyTorch. Its scores lie on the device of the given frames."""

    def forward(x: Any, memories: Any = None) -> Any:
        frames = engine.tensor(x).float()
        return call(frames.movedim(1, -1), _memories(frames, memories, memory))[0].to(x.device)

    return _Function(forward).eval()


def wrapped_module(scores: OnArrays, gradient: OnArrays, memory: int) -> Any:
    """Return a module that calls an agent in TensorFlow whose layers cannot be read."""

    def forward(x: Any, memories: Any = None) -> Any:
        return _ThroughArrays.apply(x, _memories(x, memories, memory), scores, gradient)

    return _Function(forward).eval()
