"""Vanilla gradients, SmoothGrad, guided backpropagation and the deconvnet."""

from collections.abc import Iterator, Mapping
from functools import cache, partial
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from atari_saliency.agents import network
from atari_saliency.agents.agent import Agent, input_gradient
from atari_saliency.agents.engines.interface import Engine
from atari_saliency.agents.head import Output
from atari_saliency.agents.spec import Access, Layer, Level
from atari_saliency.core.errors import InputError
from atari_saliency.core.runtime import Tensor
from atari_saliency.core.seeds import draws
from atari_saliency.environments.layout import as_inputs
from atari_saliency.environments.states import Batch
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


def sample_batches(agent: Agent, states: int, samples: int) -> Iterator[tuple[slice, np.ndarray]]:
    """Yield the states and the samples of each batch: all samples of several states, or some samples of one."""
    size = agent.batch_size()
    together = max(1, size // samples)
    for first in range(0, states, together):
        for part in np.array_split(np.arange(samples), -(-samples // size)):
            yield slice(first, first + together), part


def _vanilla(agent: Agent, per_frame: bool, observations: Tensor, memories: Tensor, weights: Tensor) -> Tensor:
    gradients = input_gradient(agent, agent.engine.scaled(observations), memories, weights)
    return sum_over_frames(agent, abs(gradients), per_frame)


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


def noisy_copies(x: np.ndarray, offsets: np.ndarray, sigma: float, spans: np.ndarray | None = None) -> np.ndarray:
    """Return a copy of each state for each of its `offsets`, with the noise that starts there, times any `spans`."""
    copies = np.empty((*offsets.shape, x[0].size), np.float32)
    for (state, copy), offset in np.ndenumerate(offsets):
        noise = noise_pool(sigma)[offset : offset + x[0].size]
        np.add(x[state].ravel(), noise if spans is None else noise * spans, out=copies[state, copy])
    return copies.reshape(-1, *x.shape[1:])


def noise_offsets(seed: int, copies: int, size: int) -> np.ndarray:
    """Draw where each copy's noise starts."""
    return draws(seed, "smoothgrad").integers(NOISE_POOL - size, size=copies)


def _summed_gradients(agent: Agent, objective: Objective, copies: Tensor, memories: Tensor, targets: Tensor) -> Tensor:
    engine = agent.engine
    states = engine.rows(memories)
    memories, targets = (engine.repeat(rows, engine.rows(copies) // states) for rows in (memories, targets))
    with engine.tape() as tape:
        x = tape.watch(copies if agent.spec.game.layout.holds_floats else engine.clip(copies, 0, 1))
        scores = agent.call(x, memories)[0]
    gradients = tape.gradient(scores, x, score_gradient(objective, scores, targets))
    return engine.sum(engine.reshape(abs(gradients), [states, -1, *x.shape[1:]]), 1)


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
    """The mean of vanilla gradients over noisy copies that are clipped to [0, 1] (Smilkov et al., 2017).

    Where observations are floats, `sigma` is a share of each colour's or feature's range, and nothing is clipped.
    """
    targets = objective_targets(agent, batch, output, objective)
    summed = agent.compiled(_summed_gradients, objective)
    layout = agent.spec.game.layout
    spans = np.broadcast_to(layout.low_and_span()[1], layout.shape).ravel() if layout.holds_floats else None
    x = as_inputs(batch.observations)
    offsets = np.stack([noise_offsets(seed, copies, x[0].size) for seed in batch.seeds])
    totals = np.zeros_like(x)
    for rows, part in sample_batches(agent, len(batch), copies):
        totals[rows] += summed(
            noisy_copies(x[rows], offsets[rows, part], sigma, spans), batch.memories[rows], targets[rows]
        )
    return (totals if per_frame else totals.sum(-1)) / copies


def _passing_positive(
    guided: bool, engine: Engine, layer: Layer, weights: network.Weights, inputs: list[Tensor]
) -> Tensor:
    result = network.forward(engine, layer, weights, inputs)
    if layer.function not in network.RECTIFIERS:
        return result
    return engine.passing_positive(result if guided else inputs[0], result)


def _scores_passing_positive(agent: Agent, guided: bool, x: Tensor, memories: Tensor) -> Tensor:
    if agent.level == Level.LAYERS:
        return agent.trace(x, memories, partial(_passing_positive, guided)).scores
    from atari_saliency.methods.rules.rectifiers import PassingPositive

    with PassingPositive(guided):
        return agent.call(x, memories)[0]


def _rectified(
    agent: Agent, guided: bool, per_frame: bool, observations: Tensor, memories: Tensor, weights: Tensor
) -> Tensor:
    with agent.engine.tape() as tape:
        x = tape.watch(agent.engine.scaled(observations))
        scores = _scores_passing_positive(agent, guided, x, memories)
    return sum_over_frames(agent, abs(tape.gradient(scores, x, weights)), per_frame)


def lacks_rectifier(settings: Mapping[str, Any], access: Access) -> Misfit | None:
    """Say why a rule for rectifiers has no meaning, if the network has none."""
    if access.layers & set(network.RECTIFIERS) or settings.get("guide") == "vanilla_gradients":
        return None
    return Misfit("needs ReLU or a relative, and this network has none", "use vanilla_gradients")


def _rectified_gradients(guided: bool, agent: Agent, batch: Batch, output: Output, per_frame: bool) -> np.ndarray:
    weights = output_weights(agent, batch.actions, output)
    return agent.compiled(_rectified, guided, per_frame)(batch.observations, batch.memories, weights)


@saliency_method("operations", whole_network=True, misfit=lacks_rectifier, per_frame=True)
def guided_backprop(agent: Agent, batch: Batch, output: Output = "score", per_frame: bool = False) -> np.ndarray:
    """Map gradients in which rectifiers pass only positive ones back (Springenberg et al., 2015)."""
    return _rectified_gradients(True, agent, batch, output, per_frame)


@saliency_method("operations", whole_network=True, misfit=lacks_rectifier, per_frame=True)
def deconvnet(agent: Agent, batch: Batch, output: Output = "score", per_frame: bool = False) -> np.ndarray:
    """Map gradients in which rectifiers pass back all positive ones, active or not (Zeiler and Fergus, 2014)."""
    return _rectified_gradients(False, agent, batch, output, per_frame)
