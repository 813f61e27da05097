"""Ask an agent about a few masked forms of each of many states. Small batches are slow, so all are asked together."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from atari_saliency.agents.agent import Agent, scaled
from atari_saliency.core.runtime import Tensor, tf
from atari_saliency.methods.batch import Batch
from atari_saliency.methods.fills import Fill
from atari_saliency.methods.masking.blending import ranges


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
        """Under masks (states, M, H, W), the outputs' slopes as each pixel goes from `origin` towards the state.

        That is an input of the agent. By default it is the fill, which gives the gradients by the masks.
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
        """For each state, any number of boolean (H, W) that say which pixels to delete."""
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
