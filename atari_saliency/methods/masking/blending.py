"""Ask an agent about masked forms of states, by building each image. This works for any agent."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from atari_saliency.agents.agent import Agent, scaled
from atari_saliency.core.runtime import Tensor, tf
from atari_saliency.environments.states import Batch, at_a_time
from atari_saliency.methods.fills import Fill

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
    """Ask for the answers range by range, so that memory does not grow with the samples."""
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
        """Return the answers for one chunk of masks (M, H, W)."""
        blended = self._agent.compiled(_blended)
        return joined(len(masks), lambda part: blended(masks[part], *self._fixed), self._most)

    def over_segments(self, segments: np.ndarray, shown: np.ndarray) -> Answers:
        """Return the answers for masks that hold shown[m, s], 0 or 1, on the pixels where `segments` is s."""
        return joined(len(shown), lambda part: self(shown[part].take(segments, 1)))

    def over_products(self, profiles: Profiles, down: np.ndarray, across: np.ndarray) -> Answers:
        """Return the answers for the empty mask, and then for each product of rows[down[m]] and columns[across[m]]."""
        profiles = Profiles(*(np.pad(along_axis, [(1, 0), (0, 0)]) for along_axis in profiles))
        down = np.append(0, down + 1)
        across = np.append(0, across + 1)
        return joined(len(down), lambda part: self._products(profiles, down[part], across[part]), self.PRODUCT_CHUNK)

    def _products(self, profiles: Profiles, down: np.ndarray, across: np.ndarray) -> Answers:
        return self(profiles.rows[down, :, None] * profiles.columns[across, None, :])


def _slopes(
    agent: Agent, blank: Tensor, origin: Tensor, observations: Tensor, masks: Tensor, memories: Tensor, weights: Tensor
) -> Tensor:
    # TensorFlow is slow to broadcast or sum along a short last axis, so the frames are spread and joined as products.
    height, width, frames = observations.shape[1:]
    count = tf.shape(observations)[0]
    blank = tf.reshape(blank, [1, -1])
    states = tf.reshape(scaled(observations), [count, -1])
    masks = tf.reshape(masks, [-1, 1]) @ tf.ones((1, frames))
    x = tf.reshape(blank + (states - blank) * tf.reshape(masks, [count, -1]), [-1, height, width, frames])
    with tf.GradientTape() as tape:
        tape.watch(x)
        outputs = tf.reduce_sum(agent.call(x, memories)[0] * weights, -1)
    by_frame = tf.reshape(tape.gradient(outputs, x), [count, -1]) * (states - tf.reshape(origin, [1, -1]))
    return tf.reshape(tf.reshape(by_frame, [-1, frames]) @ tf.ones((frames, 1)), [-1, height, width])


class DimmedStates:
    """A mask shows a pixel at 1 and sets it to the fill at 0. `weights` turn each state's scores into its output."""

    def __init__(self, agent: Agent, batch: Batch, fill: Fill, weights: np.ndarray) -> None:
        self._agent = agent
        self._batch = batch
        self._fill = fill
        self._weights = weights

    def slopes(self, masks: np.ndarray, origin: np.ndarray | None = None) -> np.ndarray:
        """Return the outputs' slopes under masks (states, M, H, W), as each pixel goes from `origin` to the state.

        `origin` is an input of the agent. By default it is the fill, which gives the gradients by the masks.
        """
        states, count = masks.shape[:2]
        owners = np.repeat(np.arange(states), count)
        flat = masks.reshape(states * count, *masks.shape[2:]).astype(np.float32)
        blank = self._fill.inputs(self._batch)
        answer = partial(self._agent.compiled(_slopes), blank, blank if origin is None else origin)
        parts = []
        for part in ranges(len(owners)):
            rows = owners[part]
            parts.append(
                answer(self._batch.observations[rows], flat[part], self._batch.memories[rows], self._weights[rows])
            )
        return np.concatenate(parts).reshape(masks.shape)

    def outputs_without(self, deleted: Sequence[np.ndarray]) -> list[np.ndarray]:
        """Return each state's outputs under any number of boolean masks (H, W) that say which pixels to delete."""
        counts = [len(each) for each in deleted]
        owners = np.repeat(np.arange(len(counts)), counts)
        flat = np.concatenate(deleted)
        outputs = [np.zeros(0, np.float32)]
        for part in ranges(len(owners)):
            rows = owners[part]
            observations = self._batch.observations[rows]
            state, *place = np.nonzero(flat[part])
            observations[state, *place] = self._fill.pictures(self._batch)[0, *place]
            scores = self._agent.outputs(observations, self._batch.memories[rows]).scores
            outputs.append((scores * self._weights[rows]).sum(-1))
        return np.split(np.concatenate(outputs), np.cumsum(counts)[:-1])
