"""Layer-wise relevance propagation (Bach et al., 2015) with the thesis's rules.

R_j = sum_k a_j w_jk / (z_k + eps * sign z_k) * R_k, where z has the bias in dense layers only.
Activations and fixed scalings pass relevance on unchanged. In recurrent layers the signal takes
all and the gates get none (Arras et al., 2017); what flows into the old memory is dropped.
rules/relevance.py has the same rules for the operations of a PyTorch model, and those for attention.
"""

from collections.abc import Mapping
from functools import partial
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from atari_saliency.agents import network
from atari_saliency.agents.agent import Agent
from atari_saliency.agents.engines.interface import Engine
from atari_saliency.agents.head import Output
from atari_saliency.agents.spec import INPUT, Access, Layer, Level
from atari_saliency.core.runtime import Tensor
from atari_saliency.environments.states import Batch
from atari_saliency.methods.interface import Misfit, output_weights, saliency_method, sum_over_frames
from atari_saliency.methods.rules.first_layer import FirstLayer, WeightedLayer, stabilised

WEIGHTED = ("conv", "dense", "lstm", "gru")


class _Propagation:
    def __init__(self, agent: Agent, rule: FirstLayer, epsilon: float, x: Tensor, memories: Tensor) -> None:
        self.agent = agent
        self.engine = agent.engine
        self.network = agent.network
        self.rule = rule
        self.epsilon = epsilon
        self.sums: dict[str, Tensor] = {}
        self.trace = agent.trace(x, memories, self._forward)

    def _forward(self, engine: Engine, layer: Layer, weights: network.Weights, inputs: list[Tensor]) -> Tensor:
        if layer.kind != "conv":
            return network.forward(engine, layer, weights, inputs)
        self.sums[layer.name] = engine.convolve_fixed(inputs[0], weights["kernel"], layer.strides, layer.padding)
        return self.sums[layer.name] + weights["bias"]

    def run(self, weights: Tensor) -> Tensor:
        graph = self.network.graph
        relevance = {graph.scores: self.trace.scores * weights}
        for layer in reversed(graph.behind(graph.scores)):
            for source, share in zip(layer.inputs, self._back(layer, relevance.pop(layer.name)), strict=True):
                relevance[source] = relevance[source] + share if source in relevance else share
        return relevance[INPUT]

    def _ratio(self, relevance: Tensor, z: Tensor) -> Tensor:
        return relevance / stabilised(self.engine, z, self.epsilon)

    def _back(self, layer: Layer, relevance: Tensor) -> list[Tensor]:
        inputs = [self.trace.outputs[name] for name in layer.inputs]
        if layer.kind in ("activation", "affine"):
            return [relevance]
        if layer.kind in ("lstm", "gru"):
            return [self._recurrent(layer, inputs[0], relevance)]
        if layer.kind == "expectation":
            terms = network.weighted_atoms(self.engine, self.network.weights[layer.name], inputs[0])
            shares = terms * self._ratio(relevance, self.trace.outputs[layer.name])[..., None]
            return [self.engine.reshape(shares, [-1, inputs[0].shape[1]])]
        if layer.kind in ("conv", "dense"):
            return [self._weighted(layer, inputs[0], relevance)]
        with self.engine.tape() as tape:
            inputs = list(map(tape.watch, inputs))
            z = network.forward(self.engine, layer, {}, inputs)
        if layer.kind in ("flatten", "pad", "concatenate", "max_pool", "max"):
            return tape.gradient(z, inputs, relevance)
        return [a * c for a, c in zip(inputs, tape.gradient(z, inputs, self._ratio(relevance, z)), strict=True)]

    def _weighted(self, layer: Layer, a: Tensor, relevance: Tensor) -> Tensor:
        engine = self.engine
        weights = self.network.weights[layer.name]
        is_dense = layer.kind == "dense"

        def apply(b: Tensor, w: Tensor) -> Tensor:
            return b @ w if is_dense else engine.convolve_fixed(b, w, layer.strides, layer.padding)

        def back(s: Tensor, w: Tensor) -> Tensor:
            if is_dense:
                return engine.times_transposed(s, w)
            return engine.convolve_back(s, w, layer.strides, layer.padding, a.shape)

        is_first = not any(earlier.kind in WEIGHTED for earlier in self.network.graph.behind(layer.inputs[0]))
        if not is_first or self.rule == "epsilon":
            z = self.trace.outputs[layer.name] if is_dense else self.sums[layer.name]
            return a * back(self._ratio(relevance, z), weights["kernel"])
        bias = weights["bias"] if is_dense else None
        first = WeightedLayer(engine, a, weights["kernel"], bias, apply, back, partial(self._bounds, layer))
        return first.share_out(relevance, self.rule, self.epsilon)

    def _bounds(self, layer: Layer) -> tuple[Tensor, Tensor]:
        memories = self.engine.tensor(self.agent.blank_memories(1))
        images = (np.full((1, *self.trace.outputs[INPUT].shape[1:]), level, np.float32) for level in (0, 1))
        black, white = (self.network.trace(self.engine.tensor(x), memories).outputs[layer.inputs[0]] for x in images)
        return black, white

    def _recurrent(self, layer: Layer, a: Tensor, relevance: Tensor) -> Tensor:
        engine = self.engine
        weights = self.network.weights[layer.name]
        memory = self.trace.old_memories[layer.name]
        if layer.kind == "lstm":
            hidden, old = network.equal_columns(memory, 2)
            admit, keep, candidate, _ = network.lstm_gates(engine, weights, a, hidden)
        else:
            keep, candidate = network.gru_gates(engine, weights, a, memory)
            admit, old = 1 - keep, memory
        signal = admit * engine.activation("tanh", candidate)
        s = self._ratio(signal * self._ratio(relevance, keep * old + signal), candidate)
        units = candidate.shape[-1]
        return a * engine.times_transposed(s, weights["kernel"][:, 2 * units : 3 * units])


def _by_operations(
    agent: Agent, rule: FirstLayer, epsilon: float, x: Tensor, memories: Tensor, weights: Tensor
) -> Tensor:
    from atari_saliency.methods.rules.relevance import Relevance

    with agent.engine.tape() as tape:
        x = tape.watch(x)
        with Relevance(agent.engine, x, rule, epsilon) as rules:
            scores = agent.call(x, memories)[0]
        scores = rules.leaving(scores)
    return tape.gradient(scores, x, weights)


def _relevance(
    agent: Agent,
    rule: FirstLayer,
    epsilon: float,
    per_frame: bool,
    observations: Tensor,
    memories: Tensor,
    weights: Tensor,
) -> Tensor:
    x = agent.engine.scaled(observations)
    if agent.level == Level.LAYERS:
        relevance = _Propagation(agent, rule, epsilon, x, memories).run(weights)
    else:
        relevance = _by_operations(agent, rule, epsilon, x, memories, weights)
    return sum_over_frames(agent, relevance, per_frame)


def _needs_layers(settings: Mapping[str, Any], access: Access) -> Misfit | None:
    if settings["first_layer"] == "bounded" and access.environment.layout.holds_floats:
        return Misfit("has the rule `bounded` only for an image that lies between black and white", "set another")
    if access.level == Level.LAYERS:
        return None
    if "cell" in access.layers:
        return Misfit(
            f"has a rule for a recurrent cell only in our graph of layers, but {access.limit}", "use deeplift"
        )
    if settings["first_layer"] == "bounded":
        return Misfit(f"has the rule `bounded` only for our graph of layers, but {access.limit}", "set another")
    return None


@saliency_method("operations", signed=True, whole_network=True, misfit=_needs_layers, per_frame=True)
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
