"""Shortcuts that compute a network's first layers as plain arrays, outside the engine.

The first convolution is linear. Where folding pays, the way is therefore walked among its outputs, and only the
integral is taken back to the pixels. For other agents the "features" are the pixels themselves.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from atari_saliency.agents import network
from atari_saliency.agents.agent import Agent
from atari_saliency.agents.engines.interface import Engine
from atari_saliency.agents.network import Trace
from atari_saliency.agents.spec import INPUT, Graph, Layer, Level
from atari_saliency.core.runtime import Tensor
from atari_saliency.environments.states import Batch
from atari_saliency.methods.fills import Fill


class Convolution:
    """An unpadded convolution over inputs of `size`, with positions and pixels numbered row by row."""

    def __init__(self, agent: Agent, layer: Layer, size: tuple[int, ...], activations: list[Layer]) -> None:
        self._engine = agent.engine
        kernel, self.bias = (agent.network.graph.weights[f"{layer.name}/{part}"] for part in ("kernel", "bias"))
        self.layer, self.window, self.activations = layer, kernel.shape[:2], activations
        self.kernel = kernel.reshape(-1, *kernel.shape[2:])
        places = sliding_window_view(np.arange(np.prod(size)).reshape(size), self.window)
        places = places[:: layer.strides[0], :: layer.strides[1]]
        self.shape, self.windows = places.shape[:2], places.reshape(-1, len(self.kernel))

    def activated(self, inputs: np.ndarray) -> np.ndarray:
        """Return the inputs after the activations that come before this convolution."""
        for layer in self.activations:
            inputs = self._engine.array(network.forward(self._engine, layer, {}, [self._engine.tensor(inputs)]))
        return inputs

    def apply(self, patches: np.ndarray) -> np.ndarray:
        """Convolve patches (N, pixels of a window, channels) to (N, filters)."""
        return patches.reshape(len(patches), -1) @ self.kernel.reshape(-1, len(self.bias)) + self.bias


@dataclass(frozen=True)
class FirstLayers:
    """A network's opening convolutions, which can be computed for many masks at once."""

    graph: Graph
    scalings: list[Layer]
    first: Convolution
    second: Convolution | None

    @property
    def up_to_second(self) -> tuple[Layer, ...]:
        """The first convolution, and the activations that lead from it to the second."""
        return (self.first.layer, *(self.second.activations if self.second else ()))

    def pixels(self, base: np.ndarray, change: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return both as (pixels, frames), on the scale that the first convolution sees."""
        for layer in self.scalings:
            scale, offset = (self.graph.weights[f"{layer.name}/{part}"] for part in ("scale", "offset"))
            base, change = base * scale + offset, change * scale
        return base.reshape(-1, base.shape[-1]), change.reshape(-1, base.shape[-1])


def _chain(graph: Graph) -> Iterator[Layer]:
    """Yield the layers from the input on, as long as nothing bypasses them."""
    name = INPUT
    while len(readers := graph.readers(name)) == 1:
        yield readers[0]
        name = readers[0].name


def _next_convolution(chain: Iterator[Layer], after: str) -> tuple[list[Layer], Layer | None]:
    """Return the layers of the kind `after`, and the unpadded convolution that follows them if one does."""
    passed: list[Layer] = []
    for layer in chain:
        if layer.kind != after:
            return passed, layer if layer.kind == "conv" and not any(layer.padding) else None
        passed.append(layer)
    return passed, None


def find_first_layers(agent: Agent) -> FirstLayers | None:
    """Return the first layers if folding pays, which needs a widely strided convolution over several frames."""
    if agent.level < Level.LAYERS or agent.spec.game.layout.shape[2] == 1:
        return None
    if not agent.engine.is_on_cpu or agent.engine.placement.precision not in (None, "float32"):
        return None
    graph = agent.network.graph
    chain = _chain(graph)
    scalings, layer = _next_convolution(chain, "affine")
    if layer is None or min(layer.strides) < 3:
        return None
    first = Convolution(agent, layer, agent.spec.game.layout.frame_shape, [])
    activations, layer = _next_convolution(chain, "activation")
    return FirstLayers(graph, scalings, first, Convolution(agent, layer, first.shape, activations) if layer else None)


def _trace_after(agent: Agent, known: Layer, outputs: Tensor, memories: Tensor) -> Trace:
    """Run the layers after the `known` one, from its outputs."""

    def forward(engine: Engine, layer: Layer, weights: network.Weights, inputs: list[Tensor]) -> Tensor:
        return outputs if layer == known else network.forward(engine, layer, weights, inputs)

    unused = agent.engine.tensor(np.zeros((1, *agent.spec.game.layout.shape), np.float32))
    return agent.trace(unused, memories, forward)


def answers_after(agent: Agent, known: Layer, outputs: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
    """Return the scores and the values, given the outputs of the layer `known`."""
    trace = _trace_after(agent, known, outputs, agent.engine.repeat(memory, agent.engine.rows(outputs)))
    return trace.scores, trace.value


def answers_from_table(
    agent: Agent, known: tuple[Layer, ...], table: Tensor, rows: Tensor, memory: Tensor
) -> tuple[Tensor, Tensor]:
    """The outputs of the first of the `known` layers are table[rows]. The others are activations."""
    for activation in known[1:]:
        table = network.forward(agent.engine, activation, {}, [table])
    return answers_after(agent, known[-1], agent.engine.take(table, rows), memory)


def _features(agent: Agent, first: Layer | None, x: Tensor) -> Tensor:
    if first is None:
        return x
    blank = agent.engine.repeat(agent.engine.tensor(agent.blank_memories(1)), agent.engine.rows(x))
    return agent.network.trace(x, blank).outputs[first.name]


def _scores(agent: Agent, first: Layer | None, features: Tensor, memories: Tensor) -> Tensor:
    return agent.call(features, memories)[0] if first is None else _trace_after(agent, first, features, memories).scores


def _at_points(
    agent: Agent,
    first: Layer | None,
    observations: Tensor,
    blank: Tensor,
    memories: Tensor,
    weights: Tensor,
    owners: Tensor,
    shares: Tensor,
) -> tuple[Tensor, Tensor, Tensor]:
    engine = agent.engine
    empty = _features(agent, first, blank)
    length = math.prod(empty.shape[1:])
    start = engine.reshape(empty, [1, length])
    change = engine.reshape(_features(agent, first, engine.scaled(observations)), [-1, length]) - start
    is_owner = engine.one_hot(owners, engine.rows(change))
    with engine.tape() as tape:
        features = tape.watch((is_owner * shares[:, None]) @ change + start)
        scores = _scores(agent, first, engine.reshape(features, [-1, *empty.shape[1:]]), engine.take(memories, owners))
        outputs = engine.sum(scores * engine.take(weights, owners), -1)
    gradients = tape.gradient(outputs, features)
    slopes = engine.sum(engine.times_transposed(gradients, change) * is_owner, -1)
    return outputs, slopes, gradients


def _to_pixels(agent: Agent, first: Layer | None, observations: Tensor, blank: Tensor, gradients: Tensor) -> Tensor:
    engine = agent.engine
    with engine.tape() as tape:
        x = tape.watch(engine.scaled(observations))
        features = engine.reshape(_features(agent, first, x), [-1, gradients.shape[1]])
    return engine.sum(tape.gradient(features, x, gradients) * (x - blank), -1)


class Points(NamedTuple):
    """Each is (states, points, ...)."""

    outputs: np.ndarray
    slopes: np.ndarray
    """The outputs' derivatives by the share of the way."""
    gradients: np.ndarray
    """The gradients by the features."""


class Brightening:
    """The path from the fill to a few states. `weights` turn each state's scores into its output."""

    def __init__(self, agent: Agent, batch: Batch, fill: Fill, weights: np.ndarray) -> None:
        first_layers = agent.once(find_first_layers)
        first = first_layers.first.layer if first_layers else None
        self._at_points = agent.compiled(_at_points, first)
        self._to_pixels = agent.compiled(_to_pixels, first)
        self._batch = batch
        self._blank = fill.inputs(batch)
        self._weights = weights

    def at(self, shares: np.ndarray) -> Points:
        """Evaluate the path at these shares of the way, (states, points)."""
        owners = np.repeat(np.arange(len(shares)), shares.shape[1])
        flat = shares.ravel().astype(np.float32)
        found = self._at_points(
            self._batch.observations, self._blank, self._batch.memories, self._weights, owners, flat
        )
        return Points(*(column.reshape(*shares.shape, *column.shape[1:]) for column in found))

    def attributions(self, integrals: np.ndarray) -> np.ndarray:
        """Return the maps, from each state's integral of the gradients."""
        return self._to_pixels(self._batch.observations, self._blank, integrals)
