"""The first convolutions for many patterns of hidden segments, with each distinct case computed once.

A position of an early layer sees only a few segments, so a thousand samples hold few different cases for it.
"""

import numpy as np

from atari_saliency.methods.blending import ranges
from atari_saliency.methods.opening import Convolution

CASE_CHUNK = 512


class SegmentFields:
    def __init__(
        self, convolutions: list[Convolution], base: np.ndarray, change: np.ndarray, segments: np.ndarray, count: int
    ) -> None:
        self._convolutions, self._segments = convolutions, segments.ravel()
        self._pixels = np.stack([base, base + change], 1).reshape(-1, base.shape[-1])
        # Segments that change no pixel count as one more, which nobody sees.
        inside, self._sees = np.where(change.any(-1), self._segments, count)[:, None], []
        for convolution in convolutions:
            inside = inside[convolution.windows].reshape(len(convolution.windows), -1)
            sees = np.zeros((len(inside), count + 1), bool)
            np.put_along_axis(sees, inside, True, 1)
            self._sees.append(sees[:, :count])

    def outputs(self, shown: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The last convolution's distinct outputs (cases, filters), and each one's place (samples, height, width)."""
        last = self._convolutions[-1]
        samples, positions = np.indices((len(shown), len(last.windows)))
        table, rows = self._cases(len(self._convolutions) - 1, shown, samples[:, :1], positions)
        return table, rows.reshape(len(shown), *last.shape)

    def _codes(self, depth: int, shown: np.ndarray) -> np.ndarray:
        """(samples, positions): a number for each case, whose bits are the segments that the position sees.

        Where that gives far more cases than samples, few would repeat, and each sample is a case of its own.
        """
        sees, most = self._sees[depth], len(shown).bit_length() + 1
        few = sees.sum(-1) <= most
        bits = np.ldexp(sees * few[:, None], sees.cumsum(-1).clip(max=most) - 1, dtype=np.float32)
        codes = (shown @ bits.T).astype(np.int32)
        codes[:, ~few] = np.arange(len(shown))[:, None]
        sizes = codes.max(0) + 1
        return codes + (sizes.cumsum(dtype=np.int32) - sizes)

    def _cases(
        self, depth: int, shown: np.ndarray, samples: np.ndarray, positions: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """A table of the layer's outputs, and the rows in it for samples (N, 1) at their positions (N, k)."""
        if depth < 0:
            visible = (shown > 0).take(samples * shown.shape[1] + self._segments[positions])
            return self._pixels, 2 * positions + visible
        convolution = self._convolutions[depth]
        codes = self._codes(depth, shown)[samples, positions]
        examples = np.full(codes.max() + 1, -1)
        examples[codes.ravel()] = np.arange(codes.size)
        sample, place = np.divmod(examples[examples >= 0], codes.shape[1])
        windows = convolution.windows[positions[sample, place]]
        table, below = self._cases(depth - 1, shown, samples[sample], windows)
        table = convolution.activated(table)
        outputs = [convolution.apply(table.take(below[part], 0)) for part in ranges(len(below), CASE_CHUNK)]
        return np.concatenate(outputs), (np.cumsum(examples >= 0) - 1)[codes]
