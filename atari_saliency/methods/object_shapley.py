"""Shapley values of the objects on the screen, which are found without knowing the environment."""

from typing import Annotated

import numpy as np
from pydantic import Field

from atari_saliency.agents.agent import Agent
from atari_saliency.agents.head import Output
from atari_saliency.core.seeds import draws
from atari_saliency.environments.states import Batch
from atari_saliency.methods.fills import Fill
from atari_saliency.methods.interface import output_weights, saliency_method
from atari_saliency.methods.masking.masked_states import masked_answers
from atari_saliency.methods.masking.masks import Segments

STATIC_PIXELS = 40
"""A patch of one grey that is at least this large, such as a wall, is an object apart from what touches it."""


def find_objects(stack: np.ndarray, hidden: np.ndarray | int) -> np.ndarray:
    """Label each pixel with its object, counted from 1, and the background with 0.

    An object covers its places in all frames. A resized sprite has many greys, so only static background is split by
    grey.
    """
    from skimage.measure import label

    contrast = np.abs(stack.astype(int) - hidden).max(-1)
    patches = label(contrast, connectivity=1)
    is_static = (np.bincount(patches.ravel()) >= STATIC_PIXELS)[patches]
    sprites = label((contrast > 0) & ~is_static, connectivity=2)
    labels = np.where(sprites > 0, patches.max() + sprites, patches)
    return np.searchsorted(np.union1d(0, labels), labels)


def _arrivals(seed: int, objects: int, samples: int) -> np.ndarray:
    """Return each object's place in random orders, (orders, objects).

    Each order also comes reversed, for less noise.
    """
    pairs = max(1, samples // (2 * objects))
    places = draws(seed, "shapley").permuted(np.tile(np.arange(objects), (pairs, 1)), axis=1)
    return np.concatenate([places, objects - 1 - places])


def _object_values(
    agent: Agent, state: Batch, hidden: np.ndarray, objects: np.ndarray, samples: int, output: Output
) -> np.ndarray:
    count = objects.max()
    arrivals = _arrivals(state.seeds[0], count, samples)
    coalitions = arrivals[:, None, :] < np.arange(count + 1)[:, None]
    packed, which = np.unique(np.packbits(coalitions.reshape(-1, count), axis=1), axis=0, return_inverse=True)
    shown = np.pad(np.unpackbits(packed, axis=1, count=count), [(0, 0), (1, 0)]).astype(np.float32)
    ((scores, _),) = masked_answers(agent, state, hidden, state.observations, [Segments(objects, shown)])
    outputs = scores.astype(float) @ output_weights(agent, state.actions, output)[0]
    gains = np.diff(outputs[which].reshape(len(arrivals), count + 1))
    return np.take_along_axis(gains, arrivals, axis=1).mean(0)


@saliency_method(samples="samples", signed=True, baseline="grey", needs_image=True)
def object_shapley(
    agent: Agent,
    batch: Batch,
    baseline: Fill,
    samples: Annotated[int, Field(ge=2, le=100_000)] = 512,
    per_pixel: bool = True,
    output: Output = "score",
) -> np.ndarray:
    """The mean gain in the output when an object is added to those before it, over random orders of the objects.

    Castro, Gómez and Tejada, "Polynomial calculation of the Shapley value based on sampling", 2009, on objects as in
    Iyer et al., "Transparency and Explanation in Deep Reinforcement Learning Neural Networks", 2018.
    There are as many orders as `samples` passes allow, and at least two. With `per_pixel`, an object's value is shared
    among its pixels; without, each of them has all of it.
    """
    maps = np.zeros(batch.observations.shape[:3])
    for row, state in enumerate(batch.chunks(1)):
        hidden = baseline.pictures(state)
        objects = find_objects(state.observations[0], hidden[0])
        if objects.any():
            values = _object_values(agent, state, hidden, objects, samples, output)
            sizes = np.bincount(objects.ravel())[1:] if per_pixel else 1
            maps[row] = np.append(0, values / sizes)[objects]
    return maps
