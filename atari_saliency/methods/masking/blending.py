"""Ask the agent about many masked forms of one state, by building each image. Works for any agent."""

from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from atari_saliency.agents.agent import Agent
from atari_saliency.agents.spec import at_a_time
from atari_saliency.core.runtime import Tensor, tf

MASK_CHUNK = 64
Answers = tuple[np.ndarray, np.ndarray]
"""Scores (M, actions) and values (M,)."""


class Profiles(NamedTuple):
    """The two factors of masks that are outer products."""

    rows: np.ndarray
    """(profiles, H)."""
    columns: np.ndarray
    """(profiles, W)."""


def ranges(count: int, most: int = MASK_CHUNK) -> list[slice]:
    """`count` samples in ranges of nearly equal length, none above `most`."""
    edges = np.linspace(0, count, -(-count // most) + 1).astype(int).tolist()
    return [slice(*pair) for pair in pairwise(edges)]


def joined(count: int, answer: Callable[[slice], Answers], most: int = MASK_CHUNK) -> Answers:
    """Answers range by range, so that memory does not grow with the samples."""
    scores, values = zip(*map(answer, ranges(count, most)), strict=True)
    return np.concatenate(scores), np.concatenate(values)


def _blended(agent: Agent, masks: Tensor, base: Tensor, change: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
    x = base + masks[..., None] * change
    return agent.call(x, tf.repeat(memory, tf.shape(masks)[0], 0))[:2]


class Blend:
    """The agent's answers to the images `base + mask * change`, all from the state's own memory."""

    PRODUCT_CHUNK = MASK_CHUNK

    def __init__(self, agent: Agent, base: np.ndarray, change: np.ndarray, memory: np.ndarray) -> None:
        self._agent, self._fixed = agent, [tf.constant(item) for item in (base, change, memory)]
        self._most = at_a_time(base.shape[1:], MASK_CHUNK)

    def __call__(self, masks: np.ndarray) -> Answers:
        """For one chunk of masks (M, H, W)."""
        blended = self._agent.compiled(_blended)
        return joined(len(masks), lambda part: blended(masks[part], *self._fixed), self._most)

    def over_segments(self, segments: np.ndarray, shown: np.ndarray) -> Answers:
        """For masks that hold shown[m, s], 0 or 1, on the pixels where `segments` is s."""
        return joined(len(shown), lambda part: self(shown[part].take(segments, 1)))

    def over_products(self, profiles: Profiles, down: np.ndarray, across: np.ndarray) -> Answers:
        """For the empty mask, and then for the outer products of profiles.rows[down[m]] and .columns[across[m]]."""
        profiles = Profiles(*(np.pad(along_axis, [(1, 0), (0, 0)]) for along_axis in profiles))
        down = np.append(0, down + 1)
        across = np.append(0, across + 1)
        return joined(len(down), lambda part: self._products(profiles, down[part], across[part]), self.PRODUCT_CHUNK)

    def _products(self, profiles: Profiles, down: np.ndarray, across: np.ndarray) -> Answers:
        return self(profiles.rows[down, :, None] * profiles.columns[across, None, :])
