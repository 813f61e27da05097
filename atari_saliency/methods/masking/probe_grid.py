"""The blur probes of a state. Four methods score the same answers, so the latest are remembered."""

import time
from collections import OrderedDict
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from atari_saliency.agents.agent import Agent
from atari_saliency.core.files import array_digest
from atari_saliency.methods.batch import Batch
from atari_saliency.methods.blur import blurred
from atari_saliency.methods.fills import BlurFill, Fill
from atari_saliency.methods.masking.blending import Answers, Profiles
from atari_saliency.methods.masking.masked_states import blend
from atari_saliency.methods.resampling import interpolation

REMEMBERED_PROBES = 200_000
"""For one agent. With 18 actions their answers take 15 MB."""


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


def remembered_probes(_: Agent) -> OrderedDict[tuple[ProbeGrid, str], tuple[Answers, float]]:
    """By grid and state: the answers, and the seconds that they took."""
    return OrderedDict()


def probe_answers(agent: Agent, state: Batch, grid: ProbeGrid, fill: Fill) -> Answers:
    """For the clean state, and then for each probe."""
    remembered = agent.once(remembered_probes)
    pictures = () if isinstance(fill, BlurFill) else (fill.pictures(state),)
    key = grid, array_digest(state.observations, state.memories, *pictures)
    if key in remembered:
        answers, seconds = remembered[key]
        agent.counter.charge(len(answers[0]), seconds)
        return answers
    clock = time.perf_counter()
    down, across = np.indices([len(bells) for bells in grid.bells]).reshape(2, -1)
    masked = blend(agent, state, state.observations, *pictures or [blurred(state.observations, grid.sigma)])
    answers = masked.over_products(grid.bells, down, across)
    remembered[key] = answers, time.perf_counter() - clock
    while len(remembered) * len(down) > REMEMBERED_PROBES:
        remembered.popitem(last=False)
    return answers
