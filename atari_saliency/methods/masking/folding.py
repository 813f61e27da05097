"""The same answers as `Blend` without building the images: the first convolution is linear in the mask."""

from functools import cached_property
from itertools import pairwise

import numpy as np

from atari_saliency.agents.agent import Agent
from atari_saliency.core.runtime import tf
from atari_saliency.methods.masking.blending import Answers, Blend, Profiles, joined
from atari_saliency.methods.masking.first_layers import FirstLayers, answers_after
from atari_saliency.methods.masking.segment_fields import SegmentFields

SEGMENT_CHUNK = 1024


class FoldedBlend(Blend):
    """The frames are summed into each position's kernel once per state.

    Positions that see no change need no work at all, and most of an Atari screen is such background.
    """

    def __init__(
        self, agent: Agent, base: np.ndarray, change: np.ndarray, memory: np.ndarray, first_layers: FirstLayers
    ) -> None:
        self._agent, self._first_layers, self._first, self._memory = (
            agent,
            first_layers,
            first_layers.first,
            tf.constant(memory),
        )
        self._base, self._change = first_layers.pixels(base, change)
        self._active = np.flatnonzero(np.take(self._change.any(-1), self._first.windows).any(-1))
        self._windows = self._first.windows[self._active]

    @cached_property
    def _kernels(self) -> np.ndarray:
        """(active positions, pixels of a window, filters)."""
        return (self._change.take(self._windows.T, 0) @ self._first.kernel).swapaxes(0, 1).copy()

    @cached_property
    def _unmasked(self) -> np.ndarray:
        return self._first.apply(self._base.take(self._first.windows, 0))

    def _blank(self, count: int) -> np.ndarray:
        return np.empty((count, len(self._active), len(self._first.bias)), np.float32)

    def _answers(self, changes: np.ndarray) -> Answers:
        """`changes` is what the masks add to the first layer's outputs at the active positions."""
        outputs = np.repeat(self._unmasked[None], len(changes), 0)
        changes += self._unmasked[self._active]
        outputs[:, self._active] = changes
        rest = self._agent.compiled(answers_after, self._first.layer)
        return rest(outputs.reshape(len(changes), *self._first.shape, -1), self._memory)

    def __call__(self, masks: np.ndarray) -> Answers:
        patches, changes = masks.reshape(len(masks), -1).take(self._windows, 1), self._blank(len(masks))
        np.matmul(patches.swapaxes(0, 1), self._kernels, out=changes.swapaxes(0, 1))
        return self._answers(changes)

    def _products(self, profiles: Profiles, down: np.ndarray, across: np.ndarray) -> Answers:
        """Masks that share their vertical profile share the sum over a window's rows."""
        changes, (height, width) = self._blank(len(down)), self._first.window
        y, x = np.divmod(self._windows, profiles.columns.shape[1])
        kernels = self._kernels.reshape(len(y), height, width * changes.shape[-1])
        for start, stop in pairwise([0, *np.flatnonzero(np.diff(down)) + 1, len(down)]):
            summed = profiles.rows[down[start]][y[:, None, ::width]] @ kernels
            columns = profiles.columns[across[start:stop]].take(x[:, :width], 1)
            out = changes[start:stop].swapaxes(0, 1)
            np.matmul(columns.swapaxes(0, 1), summed.reshape(len(y), width, changes.shape[-1]), out=out)
        return self._answers(changes)

    def over_segments(self, segments: np.ndarray, shown: np.ndarray) -> Answers:
        if (second := self._first_layers.second) is None:
            return super().over_segments(segments, shown)
        fields = SegmentFields([self._first, second], self._base, self._change, segments, shown.shape[1])
        rest = self._agent.compiled(answers_after, second.layer)

        def answers(part: slice) -> Answers:
            table, rows = fields.outputs(shown[part])
            return joined(len(rows), lambda chunk: rest(table.take(rows[chunk], 0), self._memory))

        return joined(len(shown), answers, SEGMENT_CHUNK)
