"""Vanilla gradients, SmoothGrad, guided backpropagation and the deconvnet."""

from collections.abc import Mapping
from functools import cache
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from atari_saliency.agents import network
from atari_saliency.agents.agent import Agent, scaled
from atari_saliency.agents.head import Output
from atari_saliency.agents.network import Forward
from atari_saliency.agents.spec import Access, Layer
from atari_saliency.core.errors import InputError
from atari_saliency.core.runtime import Tensor, tf
from atari_saliency.core.seeds import draws
from atari_saliency.environments.states import Batch, at_a_time
from atari_saliency.methods.interface import Misfit, output_weights, saliency_method, sum_over_frames

Objective = Literal["output", "thesis_loss"]
Samples = Annotated[int, Field(ge=1, le=1_000_000)]
NOISE_POOL = 1 << 22


def objective_targets(agent: Agent, batch: Batch, output: Output, objective: Objective) -> np.ndarray:
    """Return what `score_gradient` needs: the output's weights, or the clean scores with the other actions' zeroed."""
    weights = output_weights(agent, batch.actions, output)
    return weights * agent.outputs(batch.observations, batch.memories).scores if objective == "thesis_loss" else weights


def score_gradient(objective: Objective, scores: Tensor, targets: Tensor) -> Tensor:
    """Return the objective's gradient to the scores. `thesis_loss` is the sum of (scores - targets)^2."""
    return 2 * (scores - targets) if objective == "thesis_loss" else targets


def refuse_centred_loss(settings: dict[str, object]) -> None:
    """Refuse the thesis's loss together with a centred output."""
    if settings["objective"] == "thesis_loss" and settings["output"] == "centred":
        raise InputError("`objective: thesis_loss` has no centred form; set `output: score` or `objective: output`")


def input_gradient(agent: Agent, objective: Objective, x: Tensor, memories: Tensor, targets: Tensor) -> Tensor:
    """Return the objective's gradient to the input."""
    with tf.GradientTape() as tape:
        tape.watch(x)
        scores = agent.call(x, memories)[0]
    return tape.gradient(scores, x, score_gradient(objective, scores, targets))


def _vanilla(agent: Agent, per_frame: bool, observations: Tensor, memories: Tensor, weights: Tensor) -> Tensor:
    return sum_over_frames(tf.abs(input_gradient(agent, "output", scaled(observations), memories, weights)), per_frame)


@saliency_method("gradients", per_frame=True)
def vanilla_gradients(agent: Agent, batch: Batch, output: Output = "score", per_frame: bool = False) -> np.ndarray:
    """Map |d output / d input|, summed over frames (Simonyan et al., 2013)."""
    return agent.compiled(_vanilla, per_frame)(
        batch.observations, batch.memories, output_weights(agent, batch.actions, output)
    )


@cache
def noise_pool(sigma: float) -> np.ndarray:
    """Return noise that copies read at seeded offsets, since drawing it costs half as much as a gradient."""
    return draws(0, "noise pool").standard_normal(NOISE_POOL, np.float32) * np.float32(sigma)


def noisy_copies(x: np.ndarray, offsets: np.ndarray, sigma: float) -> np.ndarray:
    """Return a copy of `x` for each offset, with the noise that starts there."""
    copies = np.empty((len(offsets), x.size), np.float32)
    for copy, offset in zip(copies, offsets, strict=True):
        np.add(x.ravel(), noise_pool(sigma)[offset : offset + x.size], out=copy)
    return copies.reshape(-1, *x.shape)


def noise_offsets(seed: int, copies: int, size: int) -> np.ndarray:
    """Draw where each copy's noise starts."""
    return draws(seed, "smoothgrad").integers(NOISE_POOL - size, size=copies)


def _summed_gradients(agent: Agent, objective: Objective, x: Tensor, memory: Tensor, target: Tensor) -> Tensor:
    memories, targets = (tf.repeat(row, tf.shape(x)[0], 0) for row in (memory, target))
    return tf.reduce_sum(tf.abs(input_gradient(agent, objective, tf.clip_by_value(x, 0, 1), memories, targets)), 0)


@saliency_method("gradients", samples="copies", check=refuse_centred_loss, per_frame=True)
def smoothgrad(
    agent: Agent,
    batch: Batch,
    copies: Samples = 50,
    sigma: Annotated[float, Field(ge=0, le=1)] = 0.15,
    output: Output = "score",
    objective: Objective = "output",
    per_frame: bool = False,
) -> np.ndarray:
    """The mean of vanilla gradients over noisy copies that are clipped to [0, 1] (Smilkov et al., 2017)."""
    targets, summed = objective_targets(agent, batch, output, objective), agent.compiled(_summed_gradients, objective)
    totals = np.zeros(batch.observations.shape, np.float32)
    for row, x in enumerate(batch.observations * np.float32(1 / 255)):
        for offsets in np.array_split(
            noise_offsets(batch.seeds[row], copies, x.size), -(-copies // at_a_time(x.shape))
        ):
            totals[row] += summed(noisy_copies(x, offsets, sigma), batch.memories[row, None], targets[row, None])
    return (totals if per_frame else totals.sum(-1)) / copies


def _guided_forward(layer: Layer, weights: network.Weights, inputs: list[Tensor]) -> Tensor:
    result = network.forward(layer, weights, inputs)
    if layer.function in network.RECTIFIERS:
        return tf.custom_gradient(lambda x: (tf.identity(x), tf.nn.relu))(result)
    return result


def _deconvnet_forward(layer: Layer, weights: network.Weights, inputs: list[Tensor]) -> Tensor:
    if layer.function in network.RECTIFIERS:
        return tf.custom_gradient(lambda x: (network.forward(layer, weights, [x]), tf.nn.relu))(*inputs)
    return network.forward(layer, weights, inputs)


def _rectified(
    agent: Agent, forward: Forward, per_frame: bool, observations: Tensor, memories: Tensor, weights: Tensor
) -> Tensor:
    x = scaled(observations)
    with tf.GradientTape() as tape:
        tape.watch(x)
        scores = agent.trace(x, memories, forward).scores
    return sum_over_frames(tf.abs(tape.gradient(scores, x, weights)), per_frame)


def lacks_rectifier(settings: Mapping[str, Any], access: Access) -> Misfit | None:
    """Say why a rule for rectifiers has no meaning, if the network has none."""
    if access.layers & set(network.RECTIFIERS) or settings.get("guide") == "vanilla_gradients":
        return None
    return Misfit("needs ReLU or a relative, and this network has none", "use vanilla_gradients")


def _rectified_gradients(forward: Forward, agent: Agent, batch: Batch, output: Output, per_frame: bool) -> np.ndarray:
    weights = output_weights(agent, batch.actions, output)
    return agent.compiled(_rectified, forward, per_frame)(batch.observations, batch.memories, weights)


@saliency_method("layers", whole_network=True, misfit=lacks_rectifier, per_frame=True)
def guided_backprop(agent: Agent, batch: Batch, output: Output = "score", per_frame: bool = False) -> np.ndarray:
    """Map gradients in which rectifiers pass only positive ones back (Springenberg et al., 2015)."""
    return _rectified_gradients(_guided_forward, agent, batch, output, per_frame)


@saliency_method("layers", whole_network=True, misfit=lacks_rectifier, per_frame=True)
def deconvnet(agent: Agent, batch: Batch, output: Output = "score", per_frame: bool = False) -> np.ndarray:
    """Map gradients in which rectifiers pass back all positive ones, active or not (Zeiler and Fergus, 2014)."""
    return _rectified_gradients(_deconvnet_forward, agent, batch, output, per_frame)
