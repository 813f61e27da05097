"""Our own method. Gradients are sharp but also mark what the agent ignores, so deletions check what they propose."""

from collections.abc import Mapping
from typing import Annotated, Any, NamedTuple

import cv2
import numpy as np
from pydantic import Field

from atari_saliency.agents.agent import Agent
from atari_saliency.core.runtime import Tensor, tf
from atari_saliency.methods.batch import Batch
from atari_saliency.methods.interface import Output, output_weights, saliency_method

SMOOTHING = 1.5
"""In pixels: the Gaussian that turns a pixel's value into its neighbourhood's."""
WINDOW_REACH = 4
WINDOW_GAP = 2
"""Pixels from a window's centre to its edge, and from there to the nearest other centre."""
PATCH_LEVEL = 0.1
"""A window's patch is its pixels above this share of its peak."""
UNVERIFIED_WEIGHT = 0.03
"""Of a proposal that no deletion confirmed, against the best confirmed one."""
RECHECK_LEVELS = np.array([1, 0.3, 0.1, 0.03], np.float32)
"""Each recheck deletes the pixels above one of these shares of the map's peak, and dims the others in proportion."""
RECHECK_WEIGHT = 0.8
FAINT_GRADIENT = 0.02
"""A share of the largest gradient, below which a sign says little."""


def _masked(agent: Agent, masks: Tensor, contrast: Tensor) -> Tensor:
    return agent.spec.fill / 255 + masks[..., None] * contrast


def _outputs(agent: Agent, masks: Tensor, contrast: Tensor, memory: Tensor, weights: Tensor) -> Tensor:
    scores = agent.call(_masked(agent, masks, contrast), tf.repeat(memory, tf.shape(masks)[0], 0))[0]
    return tf.reduce_sum(scores * weights, -1)


def _outputs_and_slopes(
    agent: Agent, masks: Tensor, contrast: Tensor, memory: Tensor, weights: Tensor
) -> tuple[Tensor, Tensor]:
    x = _masked(agent, masks, contrast)
    with tf.GradientTape() as tape:
        tape.watch(x)
        outputs = tf.reduce_sum(agent.call(x, tf.repeat(memory, tf.shape(masks)[0], 0))[0] * weights, -1)
    return outputs, tf.reduce_sum(tape.gradient(outputs, x) * contrast, -1)


class _State:
    """One state under masks (M, H, W), which show a pixel at 1 and delete it at 0. (M, 1, 1) dims the whole state."""

    def __init__(self, agent: Agent, state: Batch, output: Output) -> None:
        contrast = (state.observations.astype(np.float32) - agent.spec.fill) / 255
        self._agent = agent
        self._fixed = [
            tf.constant(item) for item in (contrast, state.memories, output_weights(agent, state.actions, output))
        ]

    def outputs(self, masks: np.ndarray) -> np.ndarray:
        return self._agent.compiled(_outputs)(masks.astype(np.float32), *self._fixed)

    def outputs_and_slopes(self, masks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The slopes (M, H, W) are the output's gradients to the masks."""
        return self._agent.compiled(_outputs_and_slopes)(masks.astype(np.float32), *self._fixed)


def _smoothed(image: np.ndarray) -> np.ndarray:
    return cv2.GaussianBlur(image, (0, 0), SMOOTHING, borderType=cv2.BORDER_CONSTANT)


def _peak_of_one(image: np.ndarray) -> np.ndarray:
    return image / (np.abs(image).max(initial=0) or 1)


def _further_shares(shares: np.ndarray, outputs: np.ndarray, slopes: np.ndarray, count: int) -> np.ndarray:
    """Points between `shares`, most of them where the output changes in a way that the slopes did not foretell."""
    changes = np.diff(outputs)
    foretold = (slopes[1:] + slopes[:-1]) / 2 * np.diff(shares)
    need = np.abs(changes - foretold) + 0.3 * np.abs(changes)
    added = np.zeros(len(need), int)
    for _ in range(count):
        added[(need / (added + 1)).argmax()] += 1
    intervals = zip(shares[:-1], shares[1:], added, strict=True)
    return np.concatenate([np.linspace(start, end, points + 2)[1:-1] for start, end, points in intervals])


def _propose(state: _State, steps: int) -> np.ndarray:
    """The positive part of integrated gradients. A unit that saturates has a slope on only a short part of the path."""
    even = np.linspace(0, 1, steps // 2 + 1)
    outputs, slopes = state.outputs_and_slopes(even[:, None, None])
    further = _further_shares(even, outputs, slopes.sum((1, 2)), steps - len(even))
    _, further_slopes = state.outputs_and_slopes(further[:, None, None])
    shares = np.concatenate([even, further]).astype(np.float32)
    order = shares.argsort()
    integral = np.trapezoid(np.concatenate([slopes, further_slopes])[order], shares[order], axis=0)
    return np.maximum(integral, 0)


class _Windows(NamedTuple):
    labels: np.ndarray
    """(H, W): each pixel's window, counted from 1, and 0 outside them."""
    patches: np.ndarray
    """(windows, H, W): the pixels that are deleted to check each."""


def _square(centre: tuple[np.intp, ...], reach: int) -> tuple[slice, ...]:
    return tuple(slice(max(0, middle - reach), middle + reach + 1) for middle in centre)


def _windows_on_peaks(proposal: np.ndarray, most: int) -> _Windows:
    unclaimed = _smoothed(proposal)
    labels = np.zeros(proposal.shape, int)
    patches: list[np.ndarray] = []
    while len(patches) < most and unclaimed.any():
        centre = np.unravel_index(unclaimed.argmax(), unclaimed.shape)
        window = labels[_square(centre, WINDOW_REACH)]
        window[window == 0] = len(patches) + 1
        unclaimed[_square(centre, WINDOW_REACH + WINDOW_GAP)] = 0
        inside = proposal * (labels == len(patches) + 1)
        patches.append(inside > PATCH_LEVEL * inside.max())
    return _Windows(labels, np.array(patches, np.float32))


def _effects(state: _State, patches: np.ndarray) -> np.ndarray:
    """The larger of what each patch is needed for and what it is enough for. A redundant one shows only the second."""
    without_all = 1 - patches.sum(0)
    masks = np.concatenate([[np.ones_like(without_all), without_all], 1 - patches, without_all + patches])
    (clean, emptied), deleted_alone, restored_alone = np.split(state.outputs(masks), [2, 2 + len(patches)])
    return np.maximum(clean - deleted_alone, restored_alone - emptied).clip(min=0)


def _rechecked(state: _State, saliency: np.ndarray) -> np.ndarray:
    """Deleting a map's top changes what the other pixels do. So each is weighted by its slope along that deletion."""
    _, slopes = state.outputs_and_slopes(1 - (saliency / RECHECK_LEVELS[:, None, None]).clip(max=1))
    slope = _peak_of_one(slopes.mean(0))
    among_neighbours = (slope / (FAINT_GRADIENT + _smoothed(np.abs(slope)))).clip(-1, 1)
    return saliency * (1 + RECHECK_WEIGHT * among_neighbours)


def _verified_map(state: _State, steps: int, most_windows: int) -> np.ndarray:
    proposal = _propose(state, steps)
    if not proposal.any():
        return proposal
    windows = _windows_on_peaks(proposal, most_windows)
    confirmation = np.append(np.float32(0), _peak_of_one(_effects(state, windows.patches)) ** 2)[windows.labels]
    verified = (proposal + _smoothed(proposal)) * (UNVERIFIED_WEIGHT + confirmation)
    return _rechecked(state, _peak_of_one(verified))


def _most_passes(settings: Mapping[str, Any], _: object) -> int:
    return settings["steps"] + 2 + 2 * settings["windows"] + len(RECHECK_LEVELS)


@saliency_method("gradients", samples=_most_passes)
def verified_gradients(
    agent: Agent,
    batch: Batch,
    steps: Annotated[int, Field(ge=4, le=256)] = 12,
    windows: Annotated[int, Field(ge=1, le=128)] = 10,
    output: Output = "centred",
) -> np.ndarray:
    """Integrated gradients, kept where deleting or restoring what they mark really changes the output.

    1. Propose: integrate gradients from a screen of the fill, at `steps` points that gather where the output bends.
    2. Verify: around the `windows` highest peaks, delete each patch alone, and restore it alone after deleting all.
       The proposal is multiplied by the square of the larger effect.
    3. Recheck: raise the pixels whose gradient stays positive while that map's top is deleted, and lower the others.

    docs/verified-gradients.md says how it was tuned and where it falls short.
    """
    return np.stack([_verified_map(_State(agent, state, output), steps, windows) for state in batch.chunks(1)])
