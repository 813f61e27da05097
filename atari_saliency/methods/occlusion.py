"""Occlusion (Zeiler and Fergus, 2014): slide a square of the fill over all frames."""

from collections.abc import Mapping
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from atari_saliency.agents.agent import Agent
from atari_saliency.core.errors import InputError
from atari_saliency.methods.batch import Batch
from atari_saliency.methods.interface import Output, output_weights, saliency_method
from atari_saliency.methods.masking.masked_states import blend

Pixels = Annotated[int, Field(ge=1, le=256)]


def _spans(size: int, window: int, stride: int) -> np.ndarray:
    """(positions, size): the pixels that each window covers along one axis. The last may overhang."""
    offsets = np.arange(size) - np.arange(0, max(size - window, 0) + stride, stride)[:, None]
    return ((offsets >= 0) & (offsets < window)).astype(np.float32)


def _refuse_gaps(settings: Mapping[str, Any]) -> None:
    if settings["stride"] > settings["window"]:
        raise InputError("a stride above the window leaves pixels unprobed; lower `stride` or raise `window`")


def _occlude(agent: Agent, state: Batch, spans: np.ndarray, output: Output) -> np.ndarray:
    # A window over plain background changes nothing and needs no pass.
    down, across = np.nonzero(spans @ (state.observations[0] != agent.spec.fill).any(-1) @ spans.T)
    scores, _ = blend(agent, state, state.observations, agent.spec.fill).over_products(spans, down, across)
    drops = np.zeros((len(spans), len(spans)))
    drops[down, across] = (scores[0] - scores[1:]) @ output_weights(agent, state.actions, output)[0]
    mean = spans / spans.sum(0)
    return mean.T @ drops @ mean


@saliency_method(
    samples=lambda settings, size: len(_spans(size, settings["window"], settings["stride"])) ** 2,
    check=_refuse_gaps,
    signed=True,
)
def occlusion(
    agent: Agent, batch: Batch, window: Pixels = 8, stride: Pixels = 4, output: Output = "score"
) -> np.ndarray:
    """Each pixel gets the mean drop in the output over the windows that cover it."""
    spans = _spans(batch.observations.shape[1], window, stride)
    return np.stack([_occlude(agent, state, spans, output) for state in batch.chunks(1)])
