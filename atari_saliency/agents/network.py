"""Run a Graph on either engine, and keep every layer's output for the methods that read them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from typing import NamedTuple

from atari_saliency.agents.engines.interface import Engine
from atari_saliency.agents.spec import INPUT, VECTORS, Graph, Layer
from atari_saliency.core.runtime import Tensor

Weights = dict[str, Tensor]

RECTIFIERS = ("relu", "relu6", "leaky_relu", "elu", "selu", "gelu", "silu", "softplus")
ACTIVATIONS = (*RECTIFIERS, "tanh", "sigmoid")
"""The activations that a Graph may have, by the names that both engines give them."""
CLIP = "clip"
Forward = Callable[[Engine, Layer, Weights, list[Tensor]], Tensor]


def columns(x: Tensor, lengths: Sequence[int]) -> list[Tensor]:
    """Cut the rows of `x` into parts of these lengths."""
    return [x[:, start:end] for start, end in pairwise(accumulate(lengths, initial=0))]


def equal_columns(x: Tensor, count: int) -> list[Tensor]:
    """Cut the rows of `x` into so many parts of one length."""
    return columns(x, [x.shape[-1] // count] * count)


def forward(engine: Engine, layer: Layer, weights: Weights, inputs: list[Tensor]) -> Tensor:
    """Return the output of a layer that has no hidden state."""
    x = inputs[0]
    match layer.kind:
        case "conv":
            return engine.convolve_fixed(x, weights["kernel"], layer.strides, layer.padding, weights["bias"])
        case "dense":
            return engine.dense(x, weights["kernel"], weights["bias"])
        case "activation" if layer.function == CLIP:
            return engine.clip(x, -(layer.alpha or 0), layer.alpha or 0)
        case "activation":
            return engine.activation(str(layer.function), x, layer.alpha)
        case "affine":
            return x * weights["scale"] + weights["offset"]
        case "flatten":
            x = engine.transpose(x, [0, 3, 1, 2]) if layer.channels_first else x
            return engine.reshape(x, [-1, math.prod(x.shape[1:])])
        case "pad":
            return engine.pad(x, layer.padding)
        case "max_pool" | "average_pool":
            assert layer.window
            pool = engine.max_pool if layer.kind == "max_pool" else engine.average_pool
            return pool(x, layer.window, layer.strides, layer.padding)
        case "expectation":
            return engine.sum(weighted_atoms(engine, weights, x), -1)
        case "add":
            return sum(inputs[1:], x)
        case "subtract":
            return x - inputs[1]
        case "mean":
            return engine.mean(x, -1, keepdims=True)
        case "max":
            return engine.max(x, -1, keepdims=True)
        case "concatenate":
            # One reference image may serve a whole batch of memories, so each part is broadcast to the most rows.
            zeros = sum(0 * engine.stop_gradient(each[:, :1]) for each in inputs)
            return engine.concatenate([each + zeros for each in inputs])
    raise ValueError(f"{layer.kind} layers need a hidden state")


def weighted_atoms(engine: Engine, weights: Weights, logits: Tensor) -> Tensor:
    """Return each possible return times its probability, as in C51, as (N, actions, atoms)."""
    atoms = weights["atoms"]
    by_action = engine.reshape(logits, [-1, logits.shape[1] // atoms.shape[0], atoms.shape[0]])
    return engine.activation("softmax", by_action) * atoms


def lstm_gates(engine: Engine, weights: Weights, x: Tensor, hidden: Tensor) -> list[Tensor]:
    """Return the input gate, the forget gate, the candidate before its tanh, and the output gate."""
    sums = engine.dense(x, weights["kernel"], weights["bias"]) + hidden @ weights["recurrent"]
    admit, keep, candidate, emit = equal_columns(sums, 4)
    admit, keep, emit = (engine.activation("sigmoid", gate) for gate in (admit, keep, emit))
    return [admit, keep, candidate, emit]


def lstm(engine: Engine, weights: Weights, x: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
    """Take one step of an LSTM, and return its output and its new hidden state."""
    hidden, cell = equal_columns(memory, 2)
    admit, keep, candidate, emit = lstm_gates(engine, weights, x, hidden)
    cell = keep * cell + admit * engine.activation("tanh", candidate)
    hidden = emit * engine.activation("tanh", cell)
    return hidden, engine.concatenate([hidden, cell])


def gru_gates(engine: Engine, weights: Weights, x: Tensor, hidden: Tensor) -> tuple[Tensor, Tensor]:
    """Return the update gate, and the candidate before its tanh. Weights are ordered update, reset, candidate."""
    update, reset, candidate = equal_columns(x @ weights["kernel"] + weights["bias"], 3)
    own_update, own_reset, from_hidden = equal_columns(hidden @ weights["recurrent"] + weights["recurrent_bias"], 3)
    keep = engine.activation("sigmoid", update + own_update)
    return keep, candidate + engine.activation("sigmoid", reset + own_reset) * from_hidden


def gru(engine: Engine, weights: Weights, x: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
    """Take one step of a GRU, and return its output and its new hidden state."""
    keep, candidate = gru_gates(engine, weights, x, memory)
    hidden = keep * memory + (1 - keep) * engine.activation("tanh", candidate)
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
    """Runs a Graph. A plain call is in the engine's precision, and what looks at the layers is in float32."""

    def __init__(self, graph: Graph, engine: Engine) -> None:
        self.graph = graph
        self.engine = engine

    def on(self, engine: Engine) -> "Network":
        """Return the same network on another engine."""
        return Network(self.graph, engine)

    @cached_property
    def kinds(self) -> frozenset[str]:
        """The kinds and the functions of its layers."""
        return frozenset(layer.function or layer.kind for layer in self.graph.layers)

    @cached_property
    def weights(self) -> dict[str, Weights]:
        """The weights by layer and then by name."""
        weights: dict[str, Weights] = {layer.name: {} for layer in self.graph.layers}
        for key, array in self.graph.weights.items():
            name, _, part = key.rpartition("/")
            weights[name][part] = self.engine.weight(array)
        return weights

    def trace(self, x: Tensor, memories: Tensor, forward: Forward = forward, keeps_all: bool = True) -> Trace:
        """Run the network with `forward` for each layer, and keep every output or only those that are still needed."""
        engine = self.engine
        sizes = self.graph.memory_sizes()
        lengths = [*sizes.values(), memories.shape[-1] - sum(sizes.values())]
        *cell_states, vectors = columns(memories, lengths) if sizes else [memories]
        old = dict(zip(sizes, cell_states, strict=True))
        outputs = {INPUT: x, VECTORS: vectors}
        new = []
        for layer in self.graph.layers:
            weights = self.weights[layer.name]
            inputs = [outputs[name] for name in layer.inputs]
            if layer.name in old:
                outputs[layer.name], memory = CELLS[layer.kind](engine, weights, inputs[0], old[layer.name])
                new.append(engine.floats(memory))
            else:
                outputs[layer.name] = forward(engine, layer, weights, inputs)
            for name in () if keeps_all else self._last_read_by[layer.name]:
                del outputs[name]
        scores = engine.floats(outputs[self.graph.scores])
        value = engine.floats(outputs[self.graph.value][:, 0]) if self.graph.value else engine.max(scores, -1)
        return Trace(outputs, old, scores, value, engine.concatenate([*new, vectors]) if new else memories)

    @cached_property
    def _last_read_by(self) -> dict[str, list[str]]:
        """For each layer, the outputs that nothing needs after it."""
        heads = self.graph.scores, self.graph.value
        last = {name: layer.name for layer in self.graph.layers for name in layer.inputs if name not in heads}
        return {layer.name: [name for name in last if last[name] == layer.name] for layer in self.graph.layers}

    def feature_maps(self, x: Tensor, memories: Tensor, weights: Tensor, last_only: bool) -> list[FeatureMap]:
        """Return the feature maps of more than one place, in order, with the gradients of the weighted scores."""
        with self.engine.tape() as tape:
            trace = self.trace(tape.watch(x), memories)
        activations = [trace.outputs[name] for name in feature_layers(self.graph)]
        activations = [item for item in activations if item.shape[1] * item.shape[2] > 1][-1 if last_only else 0 :]
        gradients = tape.gradient(trace.scores, activations, weights) if activations else []
        return list(map(FeatureMap, activations, gradients))

    def __call__(self, x: Tensor, memories: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        with self.engine.in_precision():
            trace = self.trace(x, memories, keeps_all=False)
        return trace.scores, trace.value, trace.memories
