"""DeepLIFT: one backward pass, in which each nonlinearity passes on its mean slope from a reference to the state."""

import numpy as np

from atari_saliency.agents import network
from atari_saliency.agents.agent import Agent, scaled
from atari_saliency.agents.head import Output
from atari_saliency.agents.network import Trace
from atari_saliency.agents.spec import INPUT, Layer
from atari_saliency.core.runtime import Tensor, tf
from atari_saliency.environments.states import Batch
from atari_saliency.methods.fills import Fill
from atari_saliency.methods.interface import output_weights, saliency_method, sum_over_frames

UNCHANGED = 1e-6
"""A smaller difference from the reference is rounding. There the gradient stands in for the mean slope."""
PATH_STEPS = 8


class _Multipliers:
    """A layer's multipliers are the output's change per change of that layer's outputs."""

    def __init__(self, agent: Agent, state: Trace, reference: Trace) -> None:
        self._network = agent.network
        self._state = state
        self._reference = reference

    def of_input(self, weights: Tensor) -> Tensor:
        graph = self._network.graph
        multipliers = {graph.scores: weights}
        for layer in reversed(graph.behind(graph.scores)):
            for source, part in zip(layer.inputs, self._back(layer, multipliers.pop(layer.name)), strict=True):
                multipliers[source] = multipliers[source] + part if source in multipliers else part
        return multipliers[INPUT]

    def _back(self, layer: Layer, above: Tensor) -> list[Tensor]:
        inputs = [self._state.outputs[name] for name in layer.inputs]
        if layer.kind in (*network.CELLS, "expectation"):
            return [self._along_path(layer, above)]
        gradients = self._gradients(layer, inputs, above)
        if layer.kind not in ("activation", "max_pool", "max"):
            return gradients
        input_change = inputs[0] - self._reference.outputs[layer.inputs[0]]
        if layer.kind == "activation":
            contributions = above * (self._state.outputs[layer.name] - self._reference.outputs[layer.name])
        else:
            contributions = self._shares_of_maximum(layer, above)
        return [tf.where(tf.abs(input_change) < UNCHANGED, gradients[0], contributions / input_change)]

    def _gradients(self, layer: Layer, inputs: list[Tensor], above: Tensor) -> list[Tensor]:
        inputs = [tf.identity(item) for item in inputs]
        with tf.GradientTape() as tape:
            tape.watch(inputs)
            outputs = network.forward(layer, self._network.weights[layer.name], inputs)
        return tape.gradient(outputs, inputs, above)

    def _shares_of_maximum(self, layer: Layer, above: Tensor) -> Tensor:
        """Credit a maximum that rose to its winner in the state, and one that fell to its winner in the reference."""
        change = self._state.outputs[layer.name] - self._reference.outputs[layer.name]
        now = self._state.outputs[layer.inputs[0]]
        before = tf.broadcast_to(self._reference.outputs[layer.inputs[0]], tf.shape(now))
        (risen,) = self._gradients(layer, [now], above * tf.maximum(change, 0))
        (fallen,) = self._gradients(layer, [before], above * tf.minimum(change, 0))
        return risen + fallen

    def _along_path(self, layer: Layer, above: Tensor) -> Tensor:
        """No one slope describes gates or a softmax, so their gradient is averaged from the reference to the state."""
        end = self._state.outputs[layer.inputs[0]]
        start = self._reference.outputs[layer.inputs[0]]
        weights = self._network.weights[layer.name]
        slopes = []
        for share in (np.arange(PATH_STEPS) + 0.5) / PATH_STEPS:
            point = start + share * (end - start)
            with tf.GradientTape() as tape:
                tape.watch(point)
                if layer.kind in network.CELLS:
                    outputs, _ = network.CELLS[layer.kind](weights, point, self._state.old_memories[layer.name])
                else:
                    outputs = network.forward(layer, weights, [point])
            slopes.append(tape.gradient(outputs, point, above))
        return tf.add_n(slopes) / PATH_STEPS


def _contributions(
    agent: Agent, per_frame: bool, observations: Tensor, references: Tensor, memories: Tensor, weights: Tensor
) -> Tensor:
    x = scaled(observations)
    # One reference can serve the whole batch, up to the first layer that has a memory.
    blank = scaled(references)
    multipliers = _Multipliers(agent, agent.trace(x, memories), agent.network.trace(blank, memories))
    return sum_over_frames(multipliers.of_input(weights) * (x - blank), per_frame)


@saliency_method("layers", signed=True, whole_network=True, baseline="grey", per_frame=True)
def deeplift(
    agent: Agent, batch: Batch, baseline: Fill, output: Output = "score", per_frame: bool = False
) -> np.ndarray:
    """Map each pixel's share of output(state) - output(baseline), by the rescale rule.

    Several baselines are averaged. Shrikumar, Greenside and Kundaje, "Learning Important Features Through Propagating
    Activation Differences", 2017.
    """
    weights = output_weights(agent, batch.actions, output)
    contributions = agent.compiled(_contributions, per_frame)
    references = [fill.pictures(batch) for fill in baseline.variants()]
    return np.mean([contributions(batch.observations, each, batch.memories, weights) for each in references], 0)
