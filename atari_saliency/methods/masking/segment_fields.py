"""The first convolutions for many patterns of hidden segments, with each distinct case computed once.

A position of an early layer sees only the few segments in its receptive field. A *case* is a position together
with which of those segments are shown. A thousand samples hold few different cases, so each layer computes a
table with one output per case, from the table of the layer below.
"""

from typing import NamedTuple

import numpy as np

from atari_saliency.methods.masking.blending import ranges
from atari_saliency.methods.masking.first_layers import Convolution

CASE_CHUNK = 512


class Lookup(NamedTuple):
    """A layer's outputs are `table[rows]`."""

    table: np.ndarray
    """(cases, channels)."""
    rows: np.ndarray


class SegmentFields:
    """For images that are `base` on hidden segments and `base + change` on shown ones, both (pixels, frames)."""

    def __init__(
        self, convolutions: list[Convolution], base: np.ndarray, change: np.ndarray, segments: np.ndarray, count: int
    ) -> None:
        self._convolutions = convolutions
        self._segments = segments.ravel()
        hidden_then_shown = np.stack([base, base + change], axis=1)
        self._pixel_table = hidden_then_shown.reshape(-1, base.shape[-1])
        self._sees = _segments_seen(convolutions, self._segments, np.any(change, axis=-1), count)

    def outputs(self, shown: np.ndarray) -> Lookup:
        """The last convolution's outputs for `shown` (samples, segments), with rows (samples, height, width)."""
        last = self._convolutions[-1]
        samples, positions = np.indices((len(shown), len(last.windows)))
        table, rows = self._layer(len(self._convolutions) - 1, shown, samples[:, :1], positions)
        return Lookup(table, rows.reshape(len(shown), *last.shape))

    def _pixels(self, shown: np.ndarray, samples: np.ndarray, positions: np.ndarray) -> Lookup:
        is_shown = (shown > 0).take(samples * shown.shape[1] + self._segments[positions])
        return Lookup(self._pixel_table, 2 * positions + is_shown)

    def _layer(self, depth: int, shown: np.ndarray, samples: np.ndarray, positions: np.ndarray) -> Lookup:
        """The outputs of the convolution at `depth`, for samples (N, 1) at their positions (N, k)."""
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
    """For each convolution, (positions, segments): whether hiding the segment changes what the position sees."""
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
    """(samples, positions): a number for each case, whose bits are the segments that the position sees.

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
    """A flat index of each distinct case, and every entry's place among them: `np.unique` without its sort."""
    example = np.full(cases.max() + 1, -1)
    example[cases.ravel()] = np.arange(cases.size)
    occurs = example >= 0
    return example[occurs], (np.cumsum(occurs) - 1)[cases]
