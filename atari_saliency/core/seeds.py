"""Randomness that depends only on a game's seed, a purpose and a step, never on who else is playing."""

import zlib

import numpy as np


def draws(seed: int, purpose: str, step: int = 0) -> np.random.Generator:
    return np.random.default_rng([int(seed), zlib.crc32(purpose.encode()), int(step)])


def derived_seed(seed: int, purpose: str, step: int = 0) -> int:
    """A 62-bit seed, so that it never meets the small seeds that users choose."""
    return int(draws(seed, purpose, step).integers(2**32, 2**62))


def state_seed(game_seed: int, step: int) -> int:
    """The source of all randomness in the map of one state."""
    return derived_seed(game_seed, "map", step)
