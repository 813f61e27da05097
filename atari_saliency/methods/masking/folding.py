"""The same answers as `Blend` without building the images: the first convolution is linear in the mask."""

from collections.abc import Callable
from functools import cached_property
from itertools import pairwise

import numpy as np

from atari_saliency.agents.agent import Agent
from atari_saliency.core.runtime import tf
from atari_saliency.methods.masking.blending import Answers, Blend, Profiles, joined
from atari_saliency.methods.masking.first_layers import FirstLayers, answers_after, answers_from_table
from atari_saliency.methods.masking.segment_fields import SegmentFields

SEGMENT_CHUNK = 1024


class FoldedBlend(Blend):
    """The frames are summed into each position's kernel once per state.

    Positions that see no change need no work at all, and most of an Atari screen is such background.
    """

    PRODUCT_CHUNK = 150

    def __init__(
        self, agent: Agent, base: np.ndarray, change: np.ndarray, memory: np.ndarray, first_layers: FirstLayers
    ) -> None:
        self._agent = agent
        self._first_layers = first_layers
        self._first = first_layers.first
        self._memory = tf.constant(memory)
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

    def _answers(self, count: int, write_changes: Callable[[np.ndarray], object]) -> Answers:
        """`write_changes` fills in (active positions, masks, filters): what each adds to the first layer's outputs.

        Moving whole images through memory would cost as much as the rest of the network. So TensorFlow gets a table
        of the distinct outputs, and each mask's rows in it.
        """
        positions, filters = self._unmasked.shape
        table = np.empty((positions + len(self._active) * count, filters), np.float32)
        table[:positions] = self._unmasked
        masked = table[positions:].reshape(len(self._active), count, filters)
        write_changes(masked)
        masked += self._unmasked[self._active, None]
        rows = np.tile(np.arange(positions, dtype=np.int32), (count, 1))
        rows[:, self._active] = np.arange(positions, len(table)).reshape(-1, count).T
        rest = self._agent.compiled(answers_from_table, self._first_layers.up_to_second)
        return rest(table, rows.reshape(count, *self._first.shape), self._memory)

    def __call__(self, masks: np.ndarray) -> Answers:
        patches = masks.reshape(len(masks), -1).take(self._windows, 1).swapaxes(0, 1)
        return self._answers(len(masks), lambda changes: np.matmul(patches, self._kernels, out=changes))

    def _products(self, profiles: Profiles, down: np.ndarray, across: np.ndarray) -> Answers:
        """Masks that share their vertical profile share the sum over a window's rows."""
        height, width = self._first.window
        active = len(self._active)
        filters = len(self._first.bias)
        y = self._windows[:, ::width] // profiles.columns.shape[1]
        x = self._windows[:, :width] % profiles.columns.shape[1]
        starts = np.flatnonzero(np.diff(down, prepend=-1))
        vertical = profiles.rows[down[starts]].take(y, 1).swapaxes(0, 1)
        summed = vertical @ self._kernels.reshape(active, height, width * filters)
        summed = summed.reshape(active, len(starts), width, filters)
        horizontal = profiles.columns.take(x, 1)[across].swapaxes(0, 1)

        def write_changes(changes: np.ndarray) -> None:
            for group, (start, stop) in enumerate(pairwise([*starts, len(down)])):
                np.matmul(horizontal[:, start:stop], summed[:, group], out=changes[:, start:stop])

        return self._answers(len(down), write_changes)

    def over_segments(self, segments: np.ndarray, shown: np.ndarray) -> Answers:
        if (second := self._first_layers.second) is None:
            return super().over_segments(segments, shown)
        fields = SegmentFields([self._first, second], self._base, self._change, segments, shown.shape[1])
        rest = self._agent.compiled(answers_after, second.layer)

        def answers(part: slice) -> Answers:
            table, rows = fields.outputs(shown[part])
            return joined(len(rows), lambda chunk: rest(table.take(rows[chunk], 0), self._memory))

        return joined(len(shown), answers, SEGMENT_CHUNK)
