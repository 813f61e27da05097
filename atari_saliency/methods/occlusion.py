"""Occlusion (Zeiler and Fergus, 2014): slide a square of the baseline over all frames."""

from collections.abc import Mapping
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from atari_saliency.agents.agent import Agent
from atari_saliency.agents.head import Output
from atari_saliency.core.errors import InputError
from atari_saliency.environments.layout import FrameShape
from atari_saliency.environments.states import Batch
from atari_saliency.methods.fills import Fill
from atari_saliency.methods.interface import output_weights, saliency_method
from atari_saliency.methods.masking.masked_states import masked_answers
from atari_saliency.methods.masking.masks import Products, Profiles

Pixels = Annotated[int, Field(ge=1, le=256)]


def _spans(size: int, window: int, stride: int) -> np.ndarray:
    """Return the pixels that each window covers along one axis, (positions, size). The last may overhang."""
    offsets = np.arange(size) - np.arange(0, max(size - window, 0) + stride, stride)[:, None]
    return ((offsets >= 0) & (offsets < window)).astype(np.float32)


def _refuse_gaps(settings: Mapping[str, Any]) -> None:
    if settings["stride"] > settings["window"]:
        raise InputError("a stride above the window leaves pixels unprobed; lower `stride` or raise `window`")


def _windows(shape: FrameShape, window: int, stride: int) -> Profiles:
    # A vector is one line, whose features are hidden one by one.
    window, stride = (1, 1) if shape[0] == 1 else (window, stride)
    return Profiles(*(_spans(length, window, stride) for length in shape))


def _count_windows(settings: Mapping[str, Any], shape: FrameShape) -> int:
    rows, columns = _windows(shape, settings["window"], settings["stride"])
    return len(rows) * len(columns)


@saliency_method(samples=_count_windows, check=_refuse_gaps, signed=True, baseline="grey")
def occlusion(
    agent: Agent, batch: Batch, baseline: Fill, window: Pixels = 8, stride: Pixels = 4, output: Output = "score"
) -> np.ndarray:
    """Each pixel gets the mean drop in the output over the windows that cover it. A feature is its own window."""
    rows, columns = windows = _windows(batch.frame_shape, window, stride)
    masks = [Products.after_empty(windows)] * len(batch)
    answers = masked_answers(agent, batch, batch.observations, baseline.pictures(batch), masks)
    scores = np.stack([each.scores for each in answers])
    drops = (scores[:, :1] - scores[:, 1:]) @ output_weights(agent, batch.actions, output)[..., None]
    by_window = drops.reshape(len(batch), len(rows), len(columns)).astype(float)
    return (rows / rows.sum(0)).T @ by_window @ (columns / columns.sum(0))
