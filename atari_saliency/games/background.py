"""A game's background, which deletion fills with."""

from functools import cache

import numpy as np

from atari_saliency.games.emulator import random_frames
from atari_saliency.games.spec import GameSpec

OPENING_STEPS = 200


def background(spec: GameSpec) -> int:
    """The commonest grey level in the game's opening."""
    return int(np.bincount(random_frames(spec, OPENING_STEPS).ravel()).argmax())


_remembered_background = cache(background)


def off_background(spec: GameSpec, fill: int, observations: np.ndarray) -> np.ndarray:
    """For each state, whether the game has moved on to another background, so that the fill paints and does not erase.

    That is so where the newest frame has less than half as much of the fill as of its commonest grey. A fill that
    was never the background is the user's own choice, and does not count.
    """
    counts = np.array([np.bincount(item[..., -1].ravel(), minlength=256) for item in observations]).reshape(-1, 256)
    off = 2 * counts[:, fill] < counts.max(-1)
    return off if not off.any() or fill == _remembered_background(spec) else np.zeros_like(off)
