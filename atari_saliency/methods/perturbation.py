"""Ask the agent about many masked forms of one state: the common ground of all perturbation methods."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from atari_saliency.agents.agent import Agent
from atari_saliency.methods.interface import CHUNK, Batch
from atari_saliency.runtime import Tensor, tf

Masks = Callable[[slice], np.ndarray]
"""Builds the (M, H, W) masks of a range of samples, so that no more than a chunk exists at a time."""


def _blended(agent: Agent, masks: Tensor, base: Tensor, change: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
    x = base + masks[..., None] * change
    return agent.call(x, tf.repeat(memory, tf.shape(masks)[0], 0))[:2]


def ranges(count: int) -> list[slice]:
    """`count` samples in ranges of nearly equal length, none above a chunk."""
    edges = np.linspace(0, count, -(-count // CHUNK) + 1).astype(int).tolist()
    return [slice(*pair) for pair in pairwise(edges)]


class Blend:
    """The agent's answers to images that are `at_zero` where a mask is 0 and `at_one` where it is 1.

    Both are in grey levels. Every answer starts from the state's own memory, which stays as it is.
    """

    def __init__(self, agent: Agent, state: Batch, at_zero: np.ndarray | int, at_one: np.ndarray | int) -> None:
        shape = state.observations.shape
        base, other = (np.broadcast_to(np.asarray(end, np.float32) / 255, shape) for end in (at_zero, at_one))
        self._agent, self._fixed = agent, [tf.constant(item) for item in (base, other - base, state.memories)]

    def __call__(self, masks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Scores (M, actions) and values (M,) for one chunk of masks."""
        return self._agent.graph(_blended)(masks, *self._fixed)

    def over(self, count: int, masks: Masks) -> tuple[np.ndarray, np.ndarray]:
        scores, values = zip(*(self(masks(part)) for part in ranges(count)), strict=True)
        return np.concatenate(scores), np.concatenate(values)
