"""Bilinear resizing as matrices: an image `A` becomes `rows @ A @ columns.T`."""

import numpy as np


def interpolation(known: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """(wanted, known) weights of linear interpolation; beyond the outermost known places their values hold."""
    return np.stack([np.interp(wanted, known, unit) for unit in np.eye(len(known))], -1).astype(np.float32)


def bilinear(source: int, target: int) -> np.ndarray:
    """(target, source) weights of bilinear resizing with half-pixel centres."""
    return interpolation(np.arange(source), (np.arange(target) + 0.5) * source / target - 0.5)
