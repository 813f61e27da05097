"""The blur probes of a state."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from atari_saliency.agents.agent import Agent
from atari_saliency.methods.batch import Batch
from atari_saliency.methods.blur import blurred
from atari_saliency.methods.fills import BlurFill, Fill
from atari_saliency.methods.masking.blending import Answers, Profiles
from atari_saliency.methods.masking.remembering import MaskedState
from atari_saliency.methods.resampling import interpolation


@dataclass(frozen=True)
class ProbeGrid:
    """Gaussian bells of `radius`, one every `stride` pixels, which fade a frame into a fill. A blur has `sigma`."""

    shape: tuple[int, int]
    stride: int
    radius: float
    sigma: float

    @cached_property
    def bells(self) -> Profiles:
        return Profiles(*map(self._bells_along, self.shape))

    def _bells_along(self, length: int) -> np.ndarray:
        pixels = np.arange(length)
        bells = np.exp(-((pixels - pixels[:: self.stride, None]) ** 2) / (2 * self.radius**2)).astype(np.float32)
        bells[bells < 1e-12] = 0  # their products would be denormal numbers, which are slow
        return bells

    @cached_property
    def _interpolations(self) -> list[np.ndarray]:
        return [interpolation(np.arange(0, length, self.stride), np.arange(length)) for length in self.shape]

    def spread(self, per_probe: np.ndarray) -> np.ndarray:
        """One value a probe, row by row, as a map."""
        rows, columns = self._interpolations
        return rows @ per_probe.reshape(rows.shape[1], columns.shape[1]) @ columns.T


def probe_answers(agent: Agent, state: Batch, grid: ProbeGrid, fill: Fill) -> Answers:
    """For the clean state, and then for each probe."""
    faded = blurred(state.observations, grid.sigma) if isinstance(fill, BlurFill) else fill.pictures(state)
    down, across = np.indices([len(bells) for bells in grid.bells]).reshape(2, -1)
    return MaskedState(agent, state, state.observations, faded).over_products(grid.bells, down, across)
