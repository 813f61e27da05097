"""From emulator screens to the grey frames that an agent sees."""

from collections.abc import Callable

import cv2
import numpy as np

from atari_saliency.core.errors import InputError
from atari_saliency.core.plugins import resolve
from atari_saliency.environments.atari.settings import AtariSettings

GYMNASIUM_GREY = np.array([0.2125, 0.7154, 0.0721])
"""The weights of Gymnasium's grey wrapper from 1.0 on. Up to 0.29 it used OpenCV's."""


def nearest_indices(source: int, target: int) -> np.ndarray:
    """Nearest-neighbour resizing with half-pixel centres, as `tf.image.resize` does it."""
    return (2 * np.arange(target) + 1) * source // (2 * target)


def _area(image: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    return cv2.resize(image, shape[::-1], interpolation=cv2.INTER_AREA)


def _grey(image: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)


def preprocessor(spec: AtariSettings, screen_shape: tuple[int, int]) -> Callable[[np.ndarray], np.ndarray]:
    """A function from one screen (RGB if `spec.preprocess` is set, else grey) to one frame."""
    shape = spec.layout.frame_shape
    if spec.preprocess == "sb3":
        return lambda screen: _area(_grey(screen), shape)
    if spec.preprocess == "cleanrl":
        return lambda screen: (_area(screen, shape) * GYMNASIUM_GREY).sum(-1).astype(np.uint8)
    if spec.preprocess == "cleanrl_legacy":
        return lambda screen: _grey(_area(screen, shape))
    if spec.preprocess:
        return _checked(spec.preprocess, shape)
    height, width = screen_shape
    top, bottom = spec.crop or (0, height)
    if bottom > height:
        raise InputError(
            f"crop {[top, bottom]} reaches below the {height} lines of {spec.rom}; lower its second number"
        )
    if spec.resize == "area":
        return lambda screen: _area(screen[top:bottom], shape)
    lines = top + nearest_indices(bottom - top, shape[0])
    pixels = lines[:, None] * width + nearest_indices(width, shape[1])
    return lambda screen: screen.take(pixels)


def _checked(entry: str, shape: tuple[int, int]) -> Callable[[np.ndarray], np.ndarray]:
    function = resolve(entry)

    def preprocess(screen: np.ndarray) -> np.ndarray:
        frame = np.asarray(function(screen))
        if frame.shape != shape or frame.dtype != np.uint8:
            raise InputError(f"{entry} returned {frame.dtype} {frame.shape}; it must return uint8 {shape}")
        return frame

    return preprocess
