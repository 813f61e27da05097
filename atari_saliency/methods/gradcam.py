"""Class activation maps: GradCAM and guided GradCAM as the thesis uses them, and LayerCAM."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from atari_saliency.agents.agent import Agent, scaled
from atari_saliency.agents.spec import Level
from atari_saliency.core.runtime import Tensor, tf
from atari_saliency.methods import gradients
from atari_saliency.methods.batch import Batch
from atari_saliency.methods.gradients import Objective
from atari_saliency.methods.interface import Output, output_weights, saliency_method
from atari_saliency.methods.resampling import resized

GUIDE_LEVELS = {"vanilla_gradients": Level.CONVOLUTIONS, "guided_backprop": Level.LAYERS}


def _gradcam(agent: Agent, observations: Tensor, memories: Tensor, weights: Tensor) -> Tensor:
    activations, gradient = agent.feature_maps(scaled(observations), memories, weights, last_only=True)[-1]
    channel_weights = tf.reduce_mean(gradient, [1, 2])
    return tf.einsum("nhwc,nc->nhw", activations, channel_weights) / activations.shape[-1]


@saliency_method("convolutions", check=gradients.refuse_centred_loss, signed=True)
def gradcam(
    agent: Agent, batch: Batch, relu: bool = False, output: Output = "score", objective: Objective = "output"
) -> np.ndarray:
    """The mean over channels k of A_k * mean(d output / d A_k), for the last convolution's feature maps A.

    Selvaraju et al., "Grad-CAM: Visual Explanations from Deep Networks via Gradient-based Localization", 2017.
    `relu` keeps only the positive part, as the paper does and the thesis does not.
    """
    weights = output_weights(agent, batch.actions, output)
    if objective == "thesis_loss":
        weights = 2 * (1 - weights) * agent.outputs(batch.observations, batch.memories).scores
    coarse = agent.compiled(_gradcam)(batch.observations, batch.memories, weights)
    return resized(np.maximum(coarse, 0) if relu else coarse, batch.frame_shape)


def min_max(maps: np.ndarray) -> np.ndarray:
    """Each map stretched to [0, 1]; a constant map becomes 0."""
    low = maps.min((1, 2), keepdims=True)
    span = np.ptp(maps, (1, 2), keepdims=True)
    return (maps - low) / np.where(span > 0, span, 1)


@saliency_method(lambda settings: GUIDE_LEVELS[settings["guide"]], check=gradients.refuse_centred_loss)
def guided_gradcam(
    agent: Agent,
    batch: Batch,
    guide: Literal["vanilla_gradients", "guided_backprop"] = "vanilla_gradients",
    relu: bool = False,
    output: Output = "score",
    objective: Objective = "output",
) -> np.ndarray:
    """Normalised GradCAM times a normalised `guide`. As in the thesis, the guide always explains the output."""
    fine = getattr(gradients, guide)(agent, batch, output)
    return min_max(gradcam(agent, batch, relu, output, objective)) * min_max(fine)


def _layer_cams(agent: Agent, last_only: bool, observations: Tensor, memories: Tensor, weights: Tensor) -> list[Tensor]:
    feature_maps = agent.feature_maps(scaled(observations), memories, weights, last_only)
    return [tf.nn.relu(tf.reduce_sum(tf.nn.relu(gradient) * activations, -1)) for activations, gradient in feature_maps]


@saliency_method("convolutions")
def layercam(
    agent: Agent,
    batch: Batch,
    layers: Literal["all", "first", "last"] = "all",
    gamma: Annotated[float, Field(gt=0)] = 2.0,
    output: Output = "score",
) -> np.ndarray:
    """For each convolution's feature maps A, relu(sum over channels k of relu(d output / d A_k) * A_k).

    Jiang et al., "LayerCAM: Exploring Hierarchical Class Activation Maps for Localization", 2021.
    With `layers: all`, the maps are normalised and fused by their maximum. Those before the last have few high
    values, so they are first lifted by tanh(`gamma` * map / its peak).
    """
    weights = output_weights(agent, batch.actions, output)
    cams = agent.compiled(_layer_cams, layers == "last")(batch.observations, batch.memories, weights)
    if layers != "all":
        return resized(cams[0], batch.frame_shape)
    lifted = [np.tanh(gamma * cam / cam.max((1, 2), keepdims=True).clip(1e-30)) for cam in cams[:-1]]
    return np.max([resized(min_max(cam), batch.frame_shape) for cam in (*lifted, cams[-1])], axis=0)
