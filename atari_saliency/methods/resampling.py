"""Bilinear resizing as matrices: an image `A` becomes `rows @ A @ columns.T`."""

from functools import cache

import numpy as np


def interpolation(known: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """(wanted, known) weights of linear interpolation; beyond the outermost known places their values hold."""
    return np.stack([np.interp(wanted, known, unit) for unit in np.eye(len(known))], -1).astype(np.float32)


@cache
def bilinear(source: int, target: int) -> np.ndarray:
    """(target, source) weights of bilinear resizing with half-pixel centres."""
    return interpolation(np.arange(source), (np.arange(target) + 0.5) * source / target - 0.5)


def resized(maps: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """(N, height, width) to (N, *shape), bilinearly."""
    # Resizing the deviation alone keeps a constant map exactly constant, so that its ties stay ties.
    level = maps.min((1, 2), keepdims=True)
    rows, columns = map(bilinear, maps.shape[1:], shape)
    wide = ((maps - level).reshape(-1, maps.shape[2]) @ columns.T).reshape(len(maps), -1, shape[1])
    whole = rows @ wide
    whole += level
    return whole
