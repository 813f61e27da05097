"""Ask the agent about many masked forms of one state: the common ground of all perturbation methods."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from atari_saliency.agents import layers
from atari_saliency.agents.agent import Agent
from atari_saliency.agents.spec import INPUT, Layer, Level
from atari_saliency.methods.interface import Batch
from atari_saliency.runtime import Tensor, tf

MASK_CHUNK = 64
Masks = Callable[[slice], np.ndarray]
"""Builds the (M, H, W) masks of a range of samples, so that no more than a chunk exists at a time."""
Answers = tuple[np.ndarray, np.ndarray]
"""Scores (M, actions) and values (M,)."""


def ranges(count: int) -> list[slice]:
    """`count` samples in ranges of nearly equal length, none above a chunk."""
    edges = np.linspace(0, count, -(-count // MASK_CHUNK) + 1).astype(int).tolist()
    return [slice(*pair) for pair in pairwise(edges)]


def _joined(count: int, answer: Callable[[slice], Answers]) -> Answers:
    scores, values = zip(*map(answer, ranges(count)), strict=True)
    return np.concatenate(scores), np.concatenate(values)


def _blended(agent: Agent, masks: Tensor, base: Tensor, change: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
    x = base + masks[..., None] * change
    return agent.call(x, tf.repeat(memory, tf.shape(masks)[0], 0))[:2]


class Blend:
    """The agent's answers to the images `base + mask * change`, all from the state's own memory."""

    def __init__(self, agent: Agent, base: np.ndarray, change: np.ndarray, memory: np.ndarray) -> None:
        self._agent, self._fixed = agent, [tf.constant(item) for item in (base, change, memory)]

    def __call__(self, masks: np.ndarray) -> Answers:
        return self._agent.graph(_blended)(masks, *self._fixed)

    def over(self, count: int, masks: Masks) -> Answers:
        return _joined(count, lambda part: self(masks(part)))

    def over_segments(self, segments: np.ndarray, shown: np.ndarray) -> Answers:
        """For masks that hold shown[m, s] on the pixels where `segments` is s."""
        return self.over(len(shown), lambda part: shown[part].take(segments, 1))


def _after_first(agent: Agent, first: Layer, outputs: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
    def forward(layer: Layer, weights: layers.Weights, inputs: list[Tensor]) -> Tensor:
        return outputs if layer == first else layers.forward(layer, weights, inputs)

    trace = agent.trace(tf.zeros((1, *agent.spec.game.shape)), tf.repeat(memory, tf.shape(outputs)[0], 0), forward)
    return trace.scores, trace.value


class FoldedBlend(Blend):
    """The same answers without building the images: the first convolution is linear in the mask.

    The frames are summed into each position's kernel once per state. Positions that see no change
    need no work at all, and most of an Atari screen is such background.
    """

    def __init__(
        self, agent: Agent, base: np.ndarray, change: np.ndarray, memory: np.ndarray, path: list[Layer]
    ) -> None:
        *scalings, first = path
        weights = agent.network.graph.weights
        for layer in scalings:
            scale = weights[f"{layer.name}/scale"]
            base, change = base * scale + weights[f"{layer.name}/offset"], change * scale
        kernel, frames = weights[f"{first.name}/kernel"], base.shape[-1]
        pixels = np.arange(base[..., 0].size).reshape(base.shape[1:3])
        windows = sliding_window_view(pixels, kernel.shape[:2])[:: first.strides[0], :: first.strides[1]]
        self._shape, windows = (*windows.shape[:2], -1), windows.reshape(-1, kernel[..., 0, 0].size)
        base, change, kernel = (
            base.reshape(-1, frames),
            change.reshape(-1, frames),
            kernel.reshape(-1, *kernel.shape[2:]),
        )
        self._base = base.take(windows, 0).reshape(len(windows), -1) @ kernel.reshape(-1, kernel.shape[-1])
        self._base += weights[f"{first.name}/bias"]
        self._active = np.flatnonzero(np.take(change.any(-1), windows).any(-1))
        self._windows, self._outputs = windows[self._active], self._base[None][:0]
        self._kernels = (change.take(self._windows.T, 0) @ kernel).swapaxes(0, 1).copy()
        self._rest, self._memory = agent.graph(_after_first, first), tf.constant(memory)

    def _changes(self, masks: np.ndarray) -> np.ndarray:
        """(M, active positions, filters): what the masks add to the first layer's outputs."""
        patches = masks.reshape(len(masks), -1).take(self._windows, 1)
        changes = np.empty((len(masks), len(self._active), self._base.shape[-1]), np.float32)
        np.matmul(patches.swapaxes(0, 1), self._kernels, out=changes.swapaxes(0, 1))
        return changes

    def _answers(self, changes: np.ndarray) -> Answers:
        changes += self._base[self._active]
        if len(self._outputs) < len(changes):
            self._outputs = np.repeat(self._base[None], len(changes), 0)
        outputs = self._outputs[: len(changes)]
        outputs[:, self._active] = changes
        return self._rest(outputs.reshape(len(changes), *self._shape), self._memory)

    def __call__(self, masks: np.ndarray) -> Answers:
        return self._answers(self._changes(masks))

    def over_segments(self, segments: np.ndarray, shown: np.ndarray) -> Answers:
        seen = np.unique(segments.take(self._windows))
        if not 0 < len(seen) < len(shown):
            return super().over_segments(segments, shown)
        each = self._changes((segments == seen[:, None, None]).astype(np.float32))
        return _joined(len(shown), lambda part: self._answers(np.tensordot(shown[part][:, seen], each, 1)))


def _foldable_start(agent: Agent) -> list[Layer]:
    """The scalings and the convolution that a network opens with, if nothing bypasses them and folding pays."""
    if agent.level < Level.LAYERS or agent.spec.game.stack == 1:
        return []
    path, name = [], INPUT
    while len(readers := [layer for layer in agent.network.graph.layers if name in layer.inputs]) == 1:
        path.append(layer := readers[0])
        if layer.kind != "affine":
            return path if layer.kind == "conv" and min(layer.strides) >= 3 and not any(layer.padding) else []
        name = layer.name
    return []


def blend(agent: Agent, state: Batch, at_zero: np.ndarray | int, at_one: np.ndarray | int) -> Blend:
    """For images that are `at_zero` where a mask is 0 and `at_one` where it is 1, both in grey levels."""
    base, other = (
        np.broadcast_to(np.asarray(end, np.float32) / 255, state.observations.shape) for end in (at_zero, at_one)
    )
    path = agent.once(_foldable_start)
    return (
        FoldedBlend(agent, base, other - base, state.memories, path)
        if path
        else Blend(agent, base, other - base, state.memories)
    )
