"""Gradients along the straight way from an empty screen to each state.

The first convolution is linear. Where folding pays, the way is therefore walked among its outputs, and only the
integral is taken back to the pixels. For other agents the "features" are the pixels themselves.
"""

from typing import NamedTuple

import numpy as np

from atari_saliency.agents import layers
from atari_saliency.agents.agent import Agent, scaled
from atari_saliency.agents.spec import Layer
from atari_saliency.core.runtime import Tensor, tf
from atari_saliency.methods.batch import Batch
from atari_saliency.methods.fills import Fill
from atari_saliency.methods.masking.first_layers import find_first_layers


def _features(agent: Agent, first: Layer | None, x: Tensor) -> Tensor:
    if first is None:
        return x
    return agent.network.trace(x, tf.zeros((tf.shape(x)[0], agent.spec.memories_length))).outputs[first.name]


def _scores(agent: Agent, first: Layer | None, features: Tensor, memories: Tensor) -> Tensor:
    if first is None:
        return agent.call(features, memories)[0]

    def forward(layer: Layer, weights: layers.Weights, inputs: list[Tensor]) -> Tensor:
        return features if layer == first else layers.forward(layer, weights, inputs)

    return agent.trace(tf.zeros((1, *agent.spec.game.layout.shape)), memories, forward).scores


def _at_points(
    agent: Agent,
    first: Layer | None,
    observations: Tensor,
    blank: Tensor,
    memories: Tensor,
    weights: Tensor,
    owners: Tensor,
    shares: Tensor,
) -> tuple[Tensor, Tensor, Tensor]:
    empty = _features(agent, first, blank)
    start = tf.reshape(empty, [1, empty.shape[1:].num_elements()])
    change = tf.reshape(_features(agent, first, scaled(observations)), [-1, start.shape[1]]) - start
    is_owner = tf.one_hot(owners, tf.shape(change)[0])
    features = (is_owner * shares[:, None]) @ change + start
    with tf.GradientTape() as tape:
        tape.watch(features)
        scores = _scores(agent, first, tf.reshape(features, [-1, *empty.shape[1:]]), tf.gather(memories, owners))
        outputs = tf.reduce_sum(scores * tf.gather(weights, owners), -1)
    gradients = tape.gradient(outputs, features)
    slopes = tf.reduce_sum(tf.matmul(gradients, change, transpose_b=True) * is_owner, -1)
    return outputs, slopes, gradients


def _to_pixels(agent: Agent, first: Layer | None, observations: Tensor, blank: Tensor, gradients: Tensor) -> Tensor:
    x = scaled(observations)
    with tf.GradientTape() as tape:
        tape.watch(x)
        features = tf.reshape(_features(agent, first, x), tf.shape(gradients))
    return tf.reduce_sum(tape.gradient(features, x, gradients) * (x - blank), -1)


class Points(NamedTuple):
    """Each is (states, points, ...)."""

    outputs: np.ndarray
    slopes: np.ndarray
    """The outputs' derivatives by the share of the way."""
    gradients: np.ndarray
    """By the features."""


class Brightening:
    """For a few states at a time. `weights` turn each state's scores into its output."""

    def __init__(self, agent: Agent, batch: Batch, fill: Fill, weights: np.ndarray) -> None:
        first_layers = agent.once(find_first_layers)
        first = first_layers.first.layer if first_layers else None
        self._at_points = agent.compiled(_at_points, first)
        self._to_pixels = agent.compiled(_to_pixels, first)
        self._batch = batch
        self._blank = fill.inputs(batch)
        self._weights = weights

    def at(self, shares: np.ndarray) -> Points:
        """For (states, points) shares of the way."""
        owners = np.repeat(np.arange(len(shares)), shares.shape[1])
        flat = shares.ravel().astype(np.float32)
        found = self._at_points(
            self._batch.observations, self._blank, self._batch.memories, self._weights, owners, flat
        )
        return Points(*(column.reshape(*shares.shape, *column.shape[1:]) for column in found))

    def attributions(self, integrals: np.ndarray) -> np.ndarray:
        """Maps, from each state's integral of the gradients."""
        return self._to_pixels(self._batch.observations, self._blank, integrals)
