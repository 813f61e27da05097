"""RISE (Petsiuk et al., 2018): random smooth masks, weighted by the output that each leaves."""

from collections.abc import Iterator
from functools import cache
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from atari_saliency.agents.agent import Agent
from atari_saliency.agents.head import Output
from atari_saliency.core.seeds import draws
from atari_saliency.environments.interface import FrameShape
from atari_saliency.environments.states import Batch
from atari_saliency.methods.fills import Fill
from atari_saliency.methods.gradients import Samples
from atari_saliency.methods.images import bilinear
from atari_saliency.methods.interface import output_weights, saliency_method
from atari_saliency.methods.masking.blending import ranges
from atari_saliency.methods.masking.masked_states import HideWith, MaskedState, hiding_fill, refuse_two_baselines


@cache
def _crops(size: int, cells: int) -> np.ndarray:
    """Return (shifts, size, cells): upsampling to whole-pixel cells, at least a pixel too large, then each possible
    crop.
    """
    upsampling = bilinear(cells, cells * (size // cells + 1))
    return np.stack([upsampling[shift : shift + size] for shift in range(len(upsampling) - size + 1)])


def random_masks(seed: int, count: int, shape: FrameShape, cells: int, keep: float) -> Iterator[np.ndarray]:
    """The seed's `count` masks, a chunk at a time."""
    random = draws(seed, "rise")
    rows, columns = (_crops(length, cells) for length in shape)
    for part in ranges(count):
        grids = (random.random((part.stop - part.start, cells, cells)) < keep).astype(np.float32)
        down = random.integers(len(rows), size=len(grids))
        across = random.integers(len(columns), size=len(grids))
        yield rows[down] @ grids @ columns[across].swapaxes(1, 2)


@saliency_method(samples="masks", signed=True, baseline="grey", check=refuse_two_baselines)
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
    shape = batch.frame_shape
    maps = []
    for state in batch.chunks(1):
        masked = MaskedState(agent, state, hiding_fill(baseline, hide_with).pictures(state), state.observations)
        weights = output_weights(agent, state.actions, output)[0]
        sums = np.zeros((2, shape[0] * shape[1]))
        total = 0.0
        origin = None
        draw = state.seeds[0], masks, shape, cells, keep
        for place, chunk in enumerate(random_masks(*draw)):
            y = masked.over_masks(chunk, ("rise", *draw, place))[0] @ weights
            if origin is None:
                # Measuring y from its first value keeps the sums small, and a constant y exactly zero.
                origin = y[0] if estimator == "centred" else np.float32(0)
            sums += np.stack([y - origin, np.ones_like(y)]) @ chunk.reshape(len(chunk), -1)
            total += float((y - origin).sum())
        mean = total / masks if estimator == "centred" else 0
        maps.append((sums[0] - mean * sums[1]).reshape(shape) / (masks * keep))
    return np.stack(maps)
