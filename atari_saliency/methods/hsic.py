"""HSIC attribution: how strongly the output depends on whether a cell of a grid is shown."""

from typing import Annotated

import numpy as np
from pydantic import Field

from atari_saliency.agents.agent import Agent
from atari_saliency.agents.head import Output
from atari_saliency.core.seeds import draws
from atari_saliency.environments.states import Batch
from atari_saliency.methods.fills import Fill
from atari_saliency.methods.images import interpolation
from atari_saliency.methods.interface import output_weights, saliency_method
from atari_saliency.methods.masking.masked_states import masked_answers
from atari_saliency.methods.masking.masks import Segments


def dependence(shown: np.ndarray, outputs: np.ndarray) -> np.ndarray:
    """Return trace(K H L H) / (samples - 1)^2 for each column of `shown` (samples, cells), which holds 0 and 1.

    H centres. K is the Dirac kernel of the column, and L the Gaussian kernel of the outputs, as wide as their median
    distance. With s the centred column, H K H is 2 s s', so no matrix K is ever built.
    """
    distances = np.abs(outputs[:, None] - outputs)
    if not distances.any():
        return np.zeros(shown.shape[1])
    # Rounding must not count as a difference, or it would set the width where few cells matter.
    width = np.median(distances[distances > 1e-4 * distances.max()])
    # Taking 1 from L changes nothing after centring, and keeps the sums small.
    similarity = np.expm1(-0.5 * (distances / width) ** 2)
    centred = shown - shown.mean(0)
    return 2 * (centred * (similarity @ centred)).sum(0) / (len(outputs) - 1) ** 2


def half_shown(seed: int, samples: int, cells: int) -> np.ndarray:
    """Return a rounded Latin hypercube (samples, cells), so that each cell is shown in half of the samples."""
    alternating = np.tile(np.arange(samples, dtype=np.float32) % 2, (cells, 1))
    return draws(seed, "hsic").permuted(alternating, axis=1).T


def _hsic(agent: Agent, state: Batch, fill: Fill, samples: int, cell: int, output: Output) -> np.ndarray:
    rows, columns = (np.arange(length) for length in state.frame_shape)
    grid_shape = rows[-1] // cell + 1, columns[-1] // cell + 1
    cells = (rows // cell)[:, None] * grid_shape[1] + columns // cell
    shown = half_shown(state.seeds[0], samples, cells.max() + 1)
    ((scores, _),) = masked_answers(agent, state, fill.pictures(state), state.observations, [Segments(cells, shown)])

    # Hiding a cell of plain background changes no pixel, so its dependence is known to be 0.
    occupied = np.unique(cells[fill.changes(state)[0]])
    grid = np.zeros(grid_shape)
    grid.flat[occupied] = dependence(shown[:, occupied], scores @ output_weights(agent, state.actions, output)[0])
    down, across = (
        interpolation(cell * np.arange(count) + (cell - 1) / 2, pixels)
        for count, pixels in zip(grid_shape, (rows, columns), strict=True)
    )
    return down @ grid @ across.T


@saliency_method(samples="samples", baseline="grey", needs_image=True)
def hsic(
    agent: Agent,
    batch: Batch,
    baseline: Fill,
    samples: Annotated[int, Field(ge=4, le=10_000)] = 764,
    cell: Annotated[int, Field(ge=1, le=64)] = 4,
    output: Output = "score",
) -> np.ndarray:
    """Map the Hilbert-Schmidt independence criterion between each cell's being shown and the output.

    Novello, Fel and Vigouroux, "Making Sense of Dependence: Efficient Black-box Explanations Using Dependence Measure",
    2022. Each of `samples` copies hides half of the cells, of `cell` pixels a side, with the baseline.
    """
    return np.stack([_hsic(agent, state, baseline, samples, cell, output) for state in batch.chunks(1)])
