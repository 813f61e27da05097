"""Blur and resize images."""

from functools import cache

import numpy as np

BLUR_SIGMA = 3.0


@cache
def _blur_matrix(size: int, sigma: float) -> np.ndarray:
    from scipy.ndimage import gaussian_filter1d

    return gaussian_filter1d(np.eye(size), sigma, axis=0, mode="reflect").astype(np.float32)


def blurred(observations: np.ndarray, sigma: float = BLUR_SIGMA) -> np.ndarray:
    """Return observations (N, H, W, frames) blurred in space only, as float32."""
    frames = np.moveaxis(observations, -1, 1).astype(np.float32)
    rows, columns = (_blur_matrix(size, sigma) for size in frames.shape[2:])
    blur = rows @ frames @ columns.T
    # Flat areas come back exactly, not with rounding noise, so that they count as unchanged.
    return np.moveaxis(np.where(np.abs(blur - frames) < 1e-4, frames, blur), 1, -1)


def interpolation(known: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Return the weights (wanted, known) of linear interpolation. Beyond the outermost known places, values hold."""
    return np.stack([np.interp(wanted, known, unit) for unit in np.eye(len(known))], -1).astype(np.float32)


@cache
def bilinear(source: int, target: int) -> np.ndarray:
    """Return the weights (target, source) of bilinear resizing with half-pixel centres."""
    return interpolation(np.arange(source), (np.arange(target) + 0.5) * source / target - 0.5)


def resized(maps: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """Resize maps (N, height, width) to (N, *shape), bilinearly."""
    # Resizing the deviation alone keeps a constant map exactly constant, so that its ties stay ties.
    level = maps.min((1, 2), keepdims=True)
    rows, columns = map(bilinear, maps.shape[1:], shape)
    wide = ((maps - level).reshape(-1, maps.shape[2]) @ columns.T).reshape(len(maps), -1, shape[1])
    whole = rows @ wide
    whole += level
    return whole
