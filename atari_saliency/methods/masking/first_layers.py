"""A network's first layers as plain arrays, for the shortcuts that compute them outside TensorFlow."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from atari_saliency.agents import layers
from atari_saliency.agents.agent import Agent
from atari_saliency.agents.spec import INPUT, Graph, Layer, Level
from atari_saliency.core.runtime import Tensor, tf


class Convolution:
    """An unpadded convolution over inputs of `size`, with positions and pixels numbered row by row."""

    def __init__(self, graph: Graph, layer: Layer, size: tuple[int, ...], activations: list[Layer]) -> None:
        kernel, self.bias = (graph.weights[f"{layer.name}/{part}"] for part in ("kernel", "bias"))
        self.layer, self.window, self.activations = layer, kernel.shape[:2], activations
        self.kernel = kernel.reshape(-1, *kernel.shape[2:])
        places = sliding_window_view(np.arange(np.prod(size)).reshape(size), self.window)
        places = places[:: layer.strides[0], :: layer.strides[1]]
        self.shape, self.windows = places.shape[:2], places.reshape(-1, len(self.kernel))

    def activated(self, inputs: np.ndarray) -> np.ndarray:
        """The inputs after the activations that come before this convolution."""
        for layer in self.activations:
            inputs = layers.forward(layer, {}, [inputs]).numpy()
        return inputs

    def apply(self, patches: np.ndarray) -> np.ndarray:
        """(N, pixels of a window, channels) to (N, filters)."""
        return patches.reshape(len(patches), -1) @ self.kernel.reshape(-1, len(self.bias)) + self.bias


@dataclass(frozen=True)
class FirstLayers:
    graph: Graph
    scalings: list[Layer]
    first: Convolution
    second: Convolution | None

    @property
    def up_to_second(self) -> tuple[Layer, ...]:
        """The first convolution, and the activations that lead from it to the second."""
        return (self.first.layer, *(self.second.activations if self.second else ()))

    def pixels(self, base: np.ndarray, change: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Both as (pixels, frames), on the scale that the first convolution sees."""
        for layer in self.scalings:
            scale, offset = (self.graph.weights[f"{layer.name}/{part}"] for part in ("scale", "offset"))
            base, change = base * scale + offset, change * scale
        return base.reshape(-1, base.shape[-1]), change.reshape(-1, base.shape[-1])


def _chain(graph: Graph) -> Iterator[Layer]:
    """The layers from the input on, as long as nothing bypasses them."""
    name = INPUT
    while len(readers := graph.readers(name)) == 1:
        yield readers[0]
        name = readers[0].name


def _next_convolution(chain: Iterator[Layer], after: str) -> tuple[list[Layer], Layer | None]:
    """The layers of the kind `after`, and the unpadded convolution that follows them if one does."""
    passed: list[Layer] = []
    for layer in chain:
        if layer.kind != after:
            return passed, layer if layer.kind == "conv" and not any(layer.padding) else None
        passed.append(layer)
    return passed, None


def find_first_layers(agent: Agent) -> FirstLayers | None:
    """None unless folding pays: the network must open with a widely strided convolution over several frames."""
    if agent.level < Level.LAYERS or agent.spec.game.layout.shape[2] == 1:
        return None
    graph = agent.network.graph
    chain = _chain(graph)
    scalings, layer = _next_convolution(chain, "affine")
    if layer is None or min(layer.strides) < 3:
        return None
    first = Convolution(graph, layer, agent.spec.game.layout.frame_shape, [])
    activations, layer = _next_convolution(chain, "activation")
    return FirstLayers(graph, scalings, first, Convolution(graph, layer, first.shape, activations) if layer else None)


def answers_after(agent: Agent, known: Layer, outputs: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
    """Scores and values, given the outputs of the layer `known`."""

    def forward(layer: Layer, weights: layers.Weights, inputs: list[Tensor]) -> Tensor:
        return outputs if layer == known else layers.forward(layer, weights, inputs)

    trace = agent.trace(
        tf.zeros((1, *agent.spec.game.layout.shape)), tf.repeat(memory, tf.shape(outputs)[0], 0), forward
    )
    return trace.scores, trace.value


def answers_from_table(
    agent: Agent, known: tuple[Layer, ...], table: Tensor, rows: Tensor, memory: Tensor
) -> tuple[Tensor, Tensor]:
    """The outputs of the first of the `known` layers are table[rows]. The others are activations."""
    for activation in known[1:]:
        table = layers.forward(activation, {}, [table])
    return answers_after(agent, known[-1], tf.gather(table, rows), memory)
