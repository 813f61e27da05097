"""Class activation maps: GradCAM and guided GradCAM as the thesis uses them, and LayerCAM."""

from typing import Annotated, Literal, NamedTuple

import numpy as np
from pydantic import Field

from atari_saliency.agents.agent import Agent
from atari_saliency.agents.head import Output
from atari_saliency.agents.network import feature_layers
from atari_saliency.agents.spec import Level
from atari_saliency.core.errors import InputError
from atari_saliency.core.runtime import Tensor
from atari_saliency.environments.states import Batch
from atari_saliency.methods import gradients
from atari_saliency.methods.gradients import Objective
from atari_saliency.methods.images import resized
from atari_saliency.methods.interface import output_weights, saliency_method

LAST = -1
GUIDE_LEVELS = {"vanilla_gradients": Level.CONVOLUTIONS, "guided_backprop": Level.OPERATIONS}


class _Shortcut(NamedTuple):
    features: str
    dense: str
    kernel: np.ndarray
    """(the dense layer's outputs, channels)."""


def _shortcut(agent: Agent) -> _Shortcut | None:
    """Return the kernel of a dense layer that alone reads the last features, averaged over the places.

    The backward pass then stops at that layer, whose weights are most of a DQN's.
    """
    if agent.level < Level.LAYERS or not (names := feature_layers(agent.network.graph)):
        return None
    graph = agent.network.graph
    flatten, *others = graph.readers(names[-1])
    readers = graph.readers(flatten.name)
    if others or flatten.kind != "flatten" or [layer.kind for layer in readers] != ["dense"]:
        return None
    convolution = [layer for layer in graph.behind(names[-1]) if layer.kind == "conv"][-1]
    channels = len(graph.weights[f"{convolution.name}/bias"])
    kernel = graph.weights[f"{readers[0].name}/kernel"].T
    if kernel.shape[1] == channels:
        return None
    by_channel = kernel.reshape(len(kernel), *((channels, -1) if flatten.channels_first else (-1, channels)))
    return _Shortcut(names[-1], readers[0].name, by_channel.mean(2 if flatten.channels_first else 1))


def _gradcam(agent: Agent, layer: int, observations: Tensor, memories: Tensor, weights: Tensor) -> Tensor:
    engine = agent.engine
    x = engine.scaled(observations)
    if layer == LAST and (shortcut := agent.once(_shortcut)):
        with engine.tape() as tape:
            trace = agent.trace(tape.watch(x), memories)
        activations = trace.outputs[shortcut.features]
        to_dense = tape.gradient(trace.scores, trace.outputs[shortcut.dense], weights)
        channel_weights = to_dense @ engine.tensor(shortcut.kernel)
    else:
        found = agent.feature_maps(x, memories, weights, last_only=layer == LAST)
        if not -len(found) <= layer < len(found):
            raise InputError(f"this agent has no convolution {layer}; set `layer` to one from 0 to {len(found) - 1}")
        activations, gradient = found[layer]
        channel_weights = engine.mean(gradient, (1, 2))
    return engine.mean(activations * channel_weights[:, None, None], -1)


@saliency_method("convolutions", check=gradients.refuse_centred_loss, signed=True, needs_image=True)
def gradcam(
    agent: Agent,
    batch: Batch,
    relu: bool = False,
    output: Output = "score",
    objective: Objective = "output",
    layer: int = LAST,
) -> np.ndarray:
    """The mean over channels k of A_k * mean(d output / d A_k), for one convolution's feature maps A.

    Selvaraju et al., "Grad-CAM: Visual Explanations from Deep Networks via Gradient-based Localization", 2017.
    `relu` keeps only the positive part, as the paper does and the thesis does not. `layer` counts the
    convolutions in running order from 0, or back from -1. The tokens that enter a layer of attention count as one.
    """
    weights = output_weights(agent, batch.actions, output)
    if objective == "thesis_loss":
        weights = 2 * (1 - weights) * agent.outputs(batch.observations, batch.memories).scores
    coarse = agent.compiled(_gradcam, layer)(batch.observations, batch.memories, weights)
    return resized(np.maximum(coarse, 0) if relu else coarse, batch.frame_shape)


def min_max(maps: np.ndarray) -> np.ndarray:
    """Stretch each map to [0, 1]. A constant map becomes 0."""
    low = maps.min((1, 2), keepdims=True)
    span = np.ptp(maps, (1, 2), keepdims=True)
    return (maps - low) / np.where(span > 0, span, 1)


@saliency_method(
    lambda settings: GUIDE_LEVELS[settings["guide"]],
    check=gradients.refuse_centred_loss,
    misfit=gradients.lacks_rectifier,
    needs_image=True,
)
def guided_gradcam(
    agent: Agent,
    batch: Batch,
    guide: Literal["vanilla_gradients", "guided_backprop"] = "vanilla_gradients",
    relu: bool = False,
    output: Output = "score",
    objective: Objective = "output",
    layer: int = LAST,
) -> np.ndarray:
    """Multiply a normalised GradCAM by a normalised `guide`. As in the thesis, the guide always explains the output."""
    fine = getattr(gradients, guide)(agent, batch, output)
    return min_max(gradcam(agent, batch, relu, output, objective, layer)) * min_max(fine)


def _layer_cams(agent: Agent, last_only: bool, observations: Tensor, memories: Tensor, weights: Tensor) -> list[Tensor]:
    engine = agent.engine
    feature_maps = agent.feature_maps(engine.scaled(observations), memories, weights, last_only)
    sums = [engine.sum(engine.maximum(gradient, 0) * activations, -1) for activations, gradient in feature_maps]
    return [engine.maximum(each, 0) for each in sums]


@saliency_method("convolutions", needs_image=True)
def layercam(
    agent: Agent,
    batch: Batch,
    layers: Literal["all", "first", "last"] = "all",
    gamma: Annotated[float, Field(gt=0)] = 2.0,
    output: Output = "score",
) -> np.ndarray:
    """Map relu(sum over channels k of relu(d output / d A_k) * A_k), for each convolution's feature maps A.

    Jiang et al., "LayerCAM: Exploring Hierarchical Class Activation Maps for Localization", 2021. With `layers: all`,
    the maps are normalised and fused by their maximum. Those before the last have few high values, so they are first
    lifted by tanh(`gamma` * map / its peak).
    """
    weights = output_weights(agent, batch.actions, output)
    cams = agent.compiled(_layer_cams, layers == "last")(batch.observations, batch.memories, weights)
    if layers != "all":
        return resized(cams[0], batch.frame_shape)
    lifted = [np.tanh(gamma * cam / cam.max((1, 2), keepdims=True).clip(1e-30)) for cam in cams[:-1]]
    return np.max([resized(min_max(cam), batch.frame_shape) for cam in (*lifted, cams[-1])], axis=0)
