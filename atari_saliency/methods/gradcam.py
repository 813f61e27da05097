"""GradCAM and guided GradCAM (Selvaraju et al., 2017), as the thesis uses them."""

from typing import Literal

import numpy as np

from atari_saliency.agents import layers
from atari_saliency.agents.agent import Agent, scaled
from atari_saliency.agents.spec import Graph, Layer
from atari_saliency.core.errors import InputError
from atari_saliency.core.runtime import Tensor, tf
from atari_saliency.methods import gradients
from atari_saliency.methods.batch import Batch
from atari_saliency.methods.gradients import Objective
from atari_saliency.methods.interface import Output, saliency_method
from atari_saliency.methods.resampling import bilinear


def last_convolution(graph: Graph) -> str:
    """The last convolution behind the scores, after its normalisation, any residual sum, and its activation."""
    path = graph.behind(graph.scores)
    last = next((layer for layer in reversed(path) if layer.kind == "conv"), None)
    if last is None:
        raise InputError("gradcam needs a convolution, and this network has none; choose another method")
    chain = [last]
    for layer in path:
        if chain[-1].name in layer.inputs and layer.kind in ("affine", "activation", "add"):
            chain.append(layer)
    block_output = max((place for place, layer in enumerate(chain) if layer.kind == "add"), default=0)
    return next((layer for layer in chain[block_output:] if layer.kind == "activation"), chain[-1]).name


def _coarse_map(agent: Agent, objective: Objective, observations: Tensor, memories: Tensor, targets: Tensor) -> Tensor:
    name = last_convolution(agent.network.graph)

    def watching(layer: Layer, weights: layers.Weights, inputs: list[Tensor]) -> Tensor:
        result = layers.forward(layer, weights, inputs)
        if layer.name == name:
            tape.watch(result)
        return result

    with tf.GradientTape(watch_accessed_variables=False) as tape:
        trace = agent.trace(scaled(observations), memories, watching)
    activations = trace.outputs[name]
    gradient = tape.gradient(trace.scores, activations, gradients.score_gradient(objective, trace.scores, targets))
    return tf.einsum("nhwc,nc->nhw", activations, tf.reduce_mean(gradient, [1, 2])) / activations.shape[-1]


@saliency_method("layers", check=gradients.refuse_centred_loss, signed=True)
def gradcam(
    agent: Agent, batch: Batch, relu: bool = False, output: Output = "score", objective: Objective = "output"
) -> np.ndarray:
    """The last convolution's activations times their spatially averaged gradients, averaged over channels."""
    targets = gradients.objective_targets(agent, batch, output, objective)
    coarse = agent.compiled(_coarse_map, objective)(batch.observations, batch.memories, targets)
    if relu:
        coarse = np.maximum(coarse, 0)
    # Resizing the deviation alone keeps a constant map exactly constant, so that its ties stay ties.
    level = coarse.min((1, 2), keepdims=True)
    rows, columns = map(bilinear, coarse.shape[1:], batch.observations.shape[1:3])
    return rows @ (coarse - level) @ columns.T + level


def min_max(maps: np.ndarray) -> np.ndarray:
    """Each map stretched to [0, 1]; a constant map becomes 0."""
    low, span = maps.min((1, 2), keepdims=True), np.ptp(maps, (1, 2), keepdims=True)
    return (maps - low) / np.where(span > 0, span, 1)


@saliency_method("layers", check=gradients.refuse_centred_loss)
def guided_gradcam(
    agent: Agent,
    batch: Batch,
    guide: Literal["vanilla_gradients", "guided_backprop"] = "vanilla_gradients",
    relu: bool = False,
    output: Output = "score",
    objective: Objective = "output",
) -> np.ndarray:
    """Normalised GradCAM times a normalised guide. As in the thesis, the guide always explains the output."""
    fine = getattr(gradients, guide)(agent, batch, output)
    return min_max(gradcam(agent, batch, relu, output, objective)) * min_max(fine)
