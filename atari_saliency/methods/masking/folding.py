"""Get the answers under masks without building the images, since the first convolution is linear in the mask.

A position of an early layer sees only the few segments in its receptive field. A *case* is a position together
with which of those segments are shown. A thousand samples hold few different cases, so each layer computes a
table with one output per case, from the table of the layer below.
"""

from collections.abc import Callable
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from atari_saliency.agents.agent import Agent
from atari_saliency.methods.masking.blending import Answers, Ends
from atari_saliency.methods.masking.first_layers import Convolution, FirstLayers, answers_after, answers_from_table
from atari_saliency.methods.masking.masks import MASK_CHUNK, Grids, Masks, Products, Profiles, Segments, ranges

CASE_CHUNK = 512
SEGMENT_CHUNK = 1024
PRODUCT_CHUNK = 150


class Lookup(NamedTuple):
    """A layer's outputs are `table[rows]`."""

    table: np.ndarray
    """(cases, channels)."""
    rows: np.ndarray


class SegmentFields:
    """Convolves images that are `base` on hidden segments and `base + change` on shown ones, both (pixels, frames)."""

    def __init__(
        self, convolutions: list[Convolution], base: np.ndarray, change: np.ndarray, segments: np.ndarray, count: int
    ) -> None:
        self._convolutions = convolutions
        self._segments = segments.ravel()
        hidden_then_shown = np.stack([base, base + change], axis=1)
        self._pixel_table = hidden_then_shown.reshape(-1, base.shape[-1])
        self._sees = _segments_seen(convolutions, self._segments, np.any(change, axis=-1), count)

    def outputs(self, shown: np.ndarray) -> Lookup:
        """Return the last convolution's outputs for `shown` (samples, segments), with rows (samples, height, width)."""
        last = self._convolutions[-1]
        samples, positions = np.indices((len(shown), len(last.windows)))
        table, rows = self._layer(len(self._convolutions) - 1, shown, samples[:, :1], positions)
        return Lookup(table, rows.reshape(len(shown), *last.shape))

    def _pixels(self, shown: np.ndarray, samples: np.ndarray, positions: np.ndarray) -> Lookup:
        is_shown = (shown > 0).take(samples * shown.shape[1] + self._segments[positions])
        return Lookup(self._pixel_table, 2 * positions + is_shown)

    def _layer(self, depth: int, shown: np.ndarray, samples: np.ndarray, positions: np.ndarray) -> Lookup:
        """Return the outputs of the convolution at `depth`, for samples (N, 1) at their positions (N, k)."""
        convolution = self._convolutions[depth]
        cases = _case_numbers(self._sees[depth], shown)[samples, positions]
        examples, rows = _one_example_each(cases)

        sample, place = np.divmod(examples, cases.shape[1])
        windows = convolution.windows[positions[sample, place]]
        if depth == 0:
            below = self._pixels(shown, samples[sample], windows)
        else:
            below = self._layer(depth - 1, shown, samples[sample], windows)

        inputs = convolution.activated(below.table)
        parts = ranges(len(examples), CASE_CHUNK)
        outputs = [convolution.apply(inputs.take(below.rows[part], 0)) for part in parts]
        return Lookup(np.concatenate(outputs), rows)


def _segments_seen(
    convolutions: list[Convolution], segments: np.ndarray, changes: np.ndarray, count: int
) -> list[np.ndarray]:
    """Say for each convolution, as (positions, segments), whether hiding a segment changes what a position sees."""
    # Pixels that never change go into one more segment, which is dropped.
    in_field = np.where(changes, segments, count)[:, None]
    seen = []
    for convolution in convolutions:
        in_field = in_field[convolution.windows].reshape(len(convolution.windows), -1)
        sees = np.zeros((len(in_field), count + 1), bool)
        np.put_along_axis(sees, in_field, True, axis=1)
        seen.append(sees[:, :count])
    return seen


def _case_numbers(sees: np.ndarray, shown: np.ndarray) -> np.ndarray:
    """Number each case, as (samples, positions). A number's bits are the segments that the position sees.

    Where that gives far more cases than samples, few would repeat, and each sample is a case of its own.
    """
    most_bits = len(shown).bit_length() + 1
    repeats = sees.sum(-1) <= most_bits
    bit = sees.cumsum(-1).clip(max=most_bits) - 1
    bit_values = np.ldexp(sees * repeats[:, None], bit, dtype=np.float32)
    numbers = (shown @ bit_values.T).astype(np.int32)
    numbers[:, ~repeats] = np.arange(len(shown))[:, None]

    # Each position gets its own range of numbers.
    sizes = numbers.max(0) + 1
    return numbers + (sizes.cumsum(dtype=np.int32) - sizes)


def _one_example_each(cases: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return a flat index of each distinct case, and every entry's place among them, as an unsorted `np.unique`."""
    example = np.full(cases.max() + 1, -1)
    example[cases.ravel()] = np.arange(cases.size)
    occurs = example >= 0
    return example[occurs], (np.cumsum(occurs) - 1)[cases]


class FoldedBlend:
    """The frames are summed into each position's kernel once per state.

    Positions that see no change need no work at all, and most of an Atari screen is such background.
    """

    def __init__(self, agent: Agent, ends: Ends, first_layers: FirstLayers) -> None:
        """`ends` are those of one state."""
        self._agent = agent
        self._first_layers = first_layers
        self._first = first_layers.first
        self._memory = agent.engine.tensor(ends.memories)
        self._base, self._change = first_layers.pixels(*ends.base_and_change())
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

        Moving whole images through memory would cost as much as the rest of the network. So the engine gets a table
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
        return Answers(*rest(table, rows.reshape(count, *self._first.shape), self._memory))

    def answers(self, masks: Masks) -> Answers:
        """Return the agent's answers under these masks."""
        if isinstance(masks, Grids):
            return self._in_ranges(len(masks), lambda part: self._of_pixels(masks.pixels(part)))
        if isinstance(masks, Products):
            profiles, down, across = masks.profiles, masks.down, masks.across
            return self._in_ranges(
                len(masks), lambda part: self._products(profiles, down[part], across[part]), PRODUCT_CHUNK
            )
        return self._of_segments(masks)

    def _in_ranges(self, count: int, answer: Callable[[slice], Answers], most: int = MASK_CHUNK) -> Answers:
        """Ask for the answers range by range, so that memory does not grow with the samples."""
        return Answers.joined(map(answer, ranges(count, most)))

    def _of_pixels(self, masks: np.ndarray) -> Answers:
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

    def _of_segments(self, masks: Segments) -> Answers:
        segments, shown = masks.segments, masks.shown
        if (second := self._first_layers.second) is None:
            return self._in_ranges(len(shown), lambda part: self._of_pixels(shown[part].take(segments, 1)))
        fields = SegmentFields([self._first, second], self._base, self._change, segments, shown.shape[1])
        rest = self._agent.compiled(answers_after, second.layer)

        def answers(part: slice) -> Answers:
            table, rows = fields.outputs(shown[part])
            return self._in_ranges(len(rows), lambda chunk: rest(table.take(rows[chunk], 0), self._memory))

        return self._in_ranges(len(shown), answers, SEGMENT_CHUNK)
