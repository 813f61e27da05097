"""Layer-wise relevance propagation (Bach et al., 2015) with the thesis's rules.

R_j = sum_k a_j w_jk / (z_k + eps * sign z_k) * R_k, where z has the bias in dense layers only.
Activations and fixed scalings pass relevance on unchanged. In recurrent layers the signal takes
all and the gates get none (Arras et al., 2017); what flows into the old memory is dropped.
"""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from atari_saliency.agents import network
from atari_saliency.agents.agent import Agent, scaled
from atari_saliency.agents.head import Output
from atari_saliency.agents.spec import INPUT, Layer
from atari_saliency.core.runtime import Tensor, tf
from atari_saliency.environments.states import Batch
from atari_saliency.methods.interface import output_weights, saliency_method, sum_over_frames

FirstLayer = Literal["ones", "epsilon", "zplus", "wsquare", "flat", "bounded"]
WEIGHTED = ("conv", "dense", "lstm", "gru")


class _Propagation:
    def __init__(self, agent: Agent, rule: FirstLayer, epsilon: float, x: Tensor, memories: Tensor) -> None:
        self.network, self.rule, self.epsilon = agent.network, rule, epsilon
        self.sums: dict[str, Tensor] = {}
        self.trace = agent.trace(x, memories, self._forward)

    def _forward(self, layer: Layer, weights: network.Weights, inputs: list[Tensor]) -> Tensor:
        if layer.kind != "conv":
            return network.forward(layer, weights, inputs)
        self.sums[layer.name] = network.convolve(layer, inputs[0], weights["kernel"])
        return tf.nn.bias_add(self.sums[layer.name], weights["bias"])

    def run(self, weights: Tensor) -> Tensor:
        graph = self.network.graph
        relevance = {graph.scores: self.trace.scores * weights}
        for layer in reversed(graph.behind(graph.scores)):
            for source, share in zip(layer.inputs, self._back(layer, relevance.pop(layer.name)), strict=True):
                relevance[source] = relevance[source] + share if source in relevance else share
        return relevance[INPUT]

    def _ratio(self, relevance: Tensor, z: Tensor) -> Tensor:
        return relevance / (z + (tf.cast(z >= 0, tf.float32) * (2 * self.epsilon) - self.epsilon))

    def _back(self, layer: Layer, relevance: Tensor) -> list[Tensor]:
        inputs = [self.trace.outputs[name] for name in layer.inputs]
        if layer.kind in ("activation", "affine"):
            return [relevance]
        if layer.kind in ("lstm", "gru"):
            return [self._recurrent(layer, inputs[0], relevance)]
        if layer.kind == "expectation":
            terms = network.weighted_atoms(self.network.weights[layer.name], inputs[0])
            shares = terms * self._ratio(relevance, self.trace.outputs[layer.name])[..., None]
            return [tf.reshape(shares, tf.shape(inputs[0]))]
        if layer.kind in ("conv", "dense"):
            return [self._weighted(layer, inputs[0], relevance)]
        inputs = [tf.identity(item) for item in inputs]
        with tf.GradientTape() as tape:
            tape.watch(inputs)
            z = network.forward(layer, {}, inputs)
        if layer.kind in ("flatten", "pad", "concatenate", "max_pool", "max"):
            return tape.gradient(z, inputs, relevance)
        return [a * c for a, c in zip(inputs, tape.gradient(z, inputs, self._ratio(relevance, z)), strict=True)]

    def _weighted(self, layer: Layer, a: Tensor, relevance: Tensor) -> Tensor:
        weights, dense = self.network.weights[layer.name], layer.kind == "dense"

        def back(s: Tensor, w: Tensor) -> Tensor:
            return tf.matmul(s, w, transpose_b=True) if dense else network.convolve_back(layer, s, w, a.shape)

        first = not any(earlier.kind in WEIGHTED for earlier in self.network.graph.behind(layer.inputs[0]))
        if not first or self.rule == "epsilon":
            z = self.trace.outputs[layer.name] if dense else self.sums[layer.name]
            return a * back(self._ratio(relevance, z), weights["kernel"])
        terms = self._first_layer_terms(layer, a, weights["kernel"])
        z = sum(b @ w if dense else network.convolve(layer, b, w) for b, w in terms)
        s = self._ratio(relevance, z + weights["bias"] if dense and self.rule == "ones" else z)
        if self.rule in ("ones", "wsquare", "flat"):
            return back(s, terms[0][1])
        return sum(b * back(s, w) for b, w in terms)

    def _first_layer_terms(self, layer: Layer, a: Tensor, w: Tensor) -> list[tuple[Tensor, Tensor]]:
        """Return pairs of activations and weights whose products add up to each input's contribution."""
        positive, negative = tf.maximum(w, 0), tf.minimum(w, 0)
        if self.rule == "zplus":
            return [(tf.maximum(a, 0), positive), (tf.minimum(a, 0), negative)]
        if self.rule == "bounded":
            shape, memories = self.trace.outputs[INPUT].shape[1:], tf.zeros((1, self.trace.memories.shape[1]))
            black, white = (
                self.network.trace(tf.fill([1, *shape], level), memories).outputs[layer.inputs[0]]
                for level in (0.0, 1.0)
            )
            return [(a - tf.minimum(black, white), positive), (a - tf.maximum(black, white), negative)]
        return [(tf.ones([1, *a.shape[1:]]), {"ones": w, "wsquare": w * w, "flat": tf.ones_like(w)}[self.rule])]

    def _recurrent(self, layer: Layer, a: Tensor, relevance: Tensor) -> Tensor:
        weights, memory = self.network.weights[layer.name], self.trace.old_memories[layer.name]
        if layer.kind == "lstm":
            hidden, old = tf.split(memory, 2, -1)
            admit, keep, candidate, _ = network.lstm_gates(weights, a, hidden)
            admit, keep = tf.sigmoid(admit), tf.sigmoid(keep)
        else:
            keep, candidate = network.gru_gates(weights, a, memory)
            admit, old = 1 - keep, memory
        signal, units = admit * tf.tanh(candidate), candidate.shape[-1]
        s = self._ratio(signal * self._ratio(relevance, keep * old + signal), candidate)
        return a * tf.matmul(s, weights["kernel"][:, 2 * units : 3 * units], transpose_b=True)


def _relevance(
    agent: Agent,
    rule: FirstLayer,
    epsilon: float,
    per_frame: bool,
    observations: Tensor,
    memories: Tensor,
    weights: Tensor,
) -> Tensor:
    return sum_over_frames(_Propagation(agent, rule, epsilon, scaled(observations), memories).run(weights), per_frame)


@saliency_method("layers", signed=True, whole_network=True, per_frame=True)
def lrp(
    agent: Agent,
    batch: Batch,
    first_layer: FirstLayer = "ones",
    epsilon: Annotated[float, Field(ge=1e-20)] = 1e-9,
    output: Output = "score",
    per_frame: bool = False,
) -> np.ndarray:
    """Map the output's relevance. `first_layer: ones` is the thesis's rule, and `epsilon` uses the real pixels."""
    weights = output_weights(agent, batch.actions, output)
    return agent.compiled(_relevance, first_layer, epsilon, per_frame)(batch.observations, batch.memories, weights)
