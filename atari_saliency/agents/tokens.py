"""Where a transformer's tokens lie in its image, which we find from the pixels that each token depends on."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from atari_saliency.core.runtime import Tensor

SHARE_OF_LARGEST_GAP = 0.4
"""Tokens whose centres lie closer together than this are in one row."""


@dataclass(frozen=True)
class TokenGrid:
    """The tokens of an image's patches form a grid. Others, such as a class token, have no place in it."""

    tokens: np.ndarray
    """(rows, columns, tokens in each cell): the number of each token in the sequence."""
    count: int
    """The number of all tokens."""
    box: tuple[int, int, int, int]
    """The top, bottom, left and right of the pixels that the grid covers."""

    def upside_down(self, shape: tuple[int, ...]) -> "TokenGrid":
        """Return the grid of a model that gets images of this shape turned by half a circle."""
        top, bottom, left, right = self.box
        box = shape[0] - bottom, shape[0] - top, shape[1] - right, shape[1] - left
        return replace(self, tokens=self.tokens[::-1, ::-1].copy(), box=box)


class AttentionLayer(NamedTuple):
    """Both are (N, heads, queries, keys)."""

    weights: Tensor
    gradients: Tensor | None


class Attention(NamedTuple):
    """The layers of attention over an image's tokens in one pass, in running order."""

    layers: list[AttentionLayer]
    grid: TokenGrid
    read: np.ndarray
    """For each query of the last layer, whether the outputs depend on it. Often only a class token is read."""


def _lines(footprints: np.ndarray) -> np.ndarray:
    """Number the rows in which tokens lie, from the weights (tokens, height) with which they depend on each line."""
    shares = footprints / footprints.sum(-1, keepdims=True)
    pixels = np.arange(footprints.shape[1])
    centres = shares @ pixels
    spread = np.median(np.sqrt((shares * (pixels - centres[:, None]) ** 2).sum(-1)))
    if np.ptp(centres) <= spread + 1e-6:
        return np.zeros(len(centres), int)
    order = centres.argsort()
    gaps = np.diff(centres[order], prepend=centres.min())
    lines = np.empty(len(centres), int)
    lines[order] = np.cumsum(gaps > SHARE_OF_LARGEST_GAP * gaps.max())
    return lines


def grid_of(footprints: np.ndarray) -> TokenGrid | None:
    """Return the grid of tokens with these absolute gradients to the pixels, (tokens, H, W), if they form one."""
    placed = np.flatnonzero(footprints.any((1, 2)))
    if len(placed) < 2:
        return None
    # Squares keep a faint dependence on all pixels, as through a normalisation, from moving the centres.
    weights = footprints[placed].astype(float) ** 2
    rows = _lines(weights.sum(2))
    columns = _lines(weights.sum(1))
    shape = rows.max() + 1, columns.max() + 1
    cells = rows * shape[1] + columns
    in_each = np.bincount(cells, minlength=shape[0] * shape[1])
    if len(in_each) < 2 or np.ptp(in_each):
        return None
    down, across = np.nonzero(weights.any(0))
    box = int(down.min()), int(down.max()) + 1, int(across.min()), int(across.max()) + 1
    return TokenGrid(placed[cells.argsort(kind="stable")].reshape(*shape, -1), len(footprints), box)
