"""RISE (Petsiuk et al., 2018): random smooth masks, weighted by the output that each leaves."""

from functools import cache
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from atari_saliency.agents.agent import Agent
from atari_saliency.agents.head import Output
from atari_saliency.core.seeds import draws
from atari_saliency.environments.layout import FrameShape
from atari_saliency.environments.states import Batch
from atari_saliency.methods.fills import Fill
from atari_saliency.methods.gradients import Samples
from atari_saliency.methods.images import bilinear
from atari_saliency.methods.interface import output_weights, saliency_method
from atari_saliency.methods.masking.masked_states import HideWith, hiding_fill, masked_answers, refuse_two_baselines
from atari_saliency.methods.masking.masks import Grids, Profiles, ranges

CELLS_AT_ONCE = 1 << 23
"""The grids of several states are held together up to so many cells."""


@cache
def _crops(size: int, cells: int) -> np.ndarray:
    """Return (shifts, size, cells): upsampling to whole-pixel cells, at least a pixel too large, then each possible
    crop.
    """
    upsampling = bilinear(cells, cells * (size // cells + 1))
    return np.stack([upsampling[shift : shift + size] for shift in range(len(upsampling) - size + 1)])


def random_masks(seed: int, count: int, shape: FrameShape, cells: int, keep: float) -> Grids:
    """Draw the seed's `count` masks."""
    random = draws(seed, "rise")
    profiles = Profiles(*(_crops(length, cells) for length in shape))
    drawn = []
    for part in ranges(count):
        grids = (random.random((part.stop - part.start, cells, cells)) < keep).astype(np.float32)
        drawn.append([*(random.integers(len(shifts), size=len(grids)) for shifts in profiles), grids])
    return Grids(profiles, *map(np.concatenate, zip(*drawn, strict=True)))


@saliency_method(samples="masks", signed=True, baseline="grey", check=refuse_two_baselines, needs_image=True)
def rise(
    agent: Agent,
    batch: Batch,
    baseline: Fill,
    masks: Samples = 8000,
    cells: Annotated[int, Field(ge=2, le=128)] = 10,
    keep: Annotated[float, Field(gt=0, lt=1)] = 0.5,
    estimator: Literal["centred", "plain"] = "centred",
    output: Output = "score",
    hide_with: HideWith = "fill",
) -> np.ndarray:
    """sum(y * M) / (masks * keep). `centred` first subtracts the mean of y, which only adds the masks' own noise."""
    maps = []
    for states in batch.chunks(max(1, CELLS_AT_ONCE // (masks * cells**2))):
        drawn = [random_masks(seed, masks, batch.frame_shape, cells, keep) for seed in states.seeds]
        hidden = hiding_fill(baseline, hide_with).pictures(states)
        answers = masked_answers(agent, states, hidden, states.observations, drawn)
        for grids, (scores, _), weights in zip(
            drawn, answers, output_weights(agent, states.actions, output), strict=True
        ):
            y = (scores @ weights).astype(float)
            if estimator == "centred":
                # Measuring y from its first value makes a constant y exactly zero.
                y = y - y[0] - (y - y[0]).mean()
            maps.append(grids.weighted_sum(y) / (masks * keep))
    return np.stack(maps)
