"""Run a Graph in TensorFlow, keeping every layer's output for the methods that read them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from atari_saliency.agents import layers
from atari_saliency.agents.features import FeatureMap, feature_layers
from atari_saliency.agents.spec import INPUT, VECTORS, Graph, Layer
from atari_saliency.core.runtime import Tensor, tf

Forward = Callable[[Layer, layers.Weights, list[Tensor]], Tensor]


@dataclass(frozen=True)
class Trace:
    outputs: dict[str, Tensor]
    """By layer name, with the input under INPUT."""
    old_memories: dict[str, Tensor]
    scores: Tensor
    value: Tensor
    memories: Tensor


class Network:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph

    @cached_property
    def weights(self) -> dict[str, layers.Weights]:
        weights: dict[str, layers.Weights] = {layer.name: {} for layer in self.graph.layers}
        with tf.init_scope():
            for key, array in self.graph.weights.items():
                name, _, part = key.rpartition("/")
                # An array becomes a constant of each graph that uses it. oneDNN rearranges only constant
                # kernels, and without that its AVX2 convolution of a single state is 60 times slower.
                convolutional = array.ndim == 4
                weights[name][part] = np.asarray(array, np.float32) if convolutional else tf.constant(array, tf.float32)
        return weights

    def trace(self, x: Tensor, memories: Tensor, forward: Forward = layers.forward) -> Trace:
        sizes = self.graph.memory_sizes()
        lengths = [*sizes.values(), memories.shape[-1] - sum(sizes.values())]
        *own, vectors = tf.split(memories, lengths, -1) if sizes else [memories]
        old = dict(zip(sizes, own, strict=True))
        outputs = {INPUT: x, VECTORS: vectors}
        new = []
        for layer in self.graph.layers:
            weights, inputs = self.weights[layer.name], [outputs[name] for name in layer.inputs]
            if layer.name in old:
                outputs[layer.name], memory = layers.CELLS[layer.kind](weights, inputs[0], old[layer.name])
                new.append(memory)
            else:
                outputs[layer.name] = forward(layer, weights, inputs)
        scores = outputs[self.graph.scores]
        value = outputs[self.graph.value][:, 0] if self.graph.value else tf.reduce_max(scores, -1)
        return Trace(outputs, old, scores, value, tf.concat([*new, vectors], -1) if new else memories)

    def feature_maps(self, x: Tensor, memories: Tensor, weights: Tensor, last_only: bool) -> list[FeatureMap]:
        """Those of more than one place, in running order, with the gradients of the weighted scores."""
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
