"""The Gaussian blur that serves as the blur probe's image and as deletion's second fill."""

from functools import cache

import numpy as np

BLUR_SIGMA = 3.0


@cache
def _blur_matrix(size: int, sigma: float) -> np.ndarray:
    from scipy.ndimage import gaussian_filter1d

    return gaussian_filter1d(np.eye(size), sigma, axis=0, mode="reflect").astype(np.float32)


def blurred(observations: np.ndarray, sigma: float = BLUR_SIGMA) -> np.ndarray:
    """(N, H, W, frames) blurred in space only, as float32."""
    frames = np.moveaxis(observations, -1, 1).astype(np.float32)
    rows, columns = (_blur_matrix(size, sigma) for size in frames.shape[2:])
    blur = rows @ frames @ columns.T
    # Flat areas come back exactly, not with rounding noise, so that they count as unchanged.
    return np.moveaxis(np.where(np.abs(blur - frames) < 1e-4, frames, blur), 1, -1)
