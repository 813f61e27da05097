"""Randomness that depends only on a game's seed, a purpose and a step, never on who else is playing."""

import zlib

import numpy as np


def draws(seed: int, purpose: str, step: int = 0) -> np.random.Generator:
    return np.random.default_rng([int(seed), zlib.crc32(purpose.encode()), int(step)])


def derived_seed(seed: int, purpose: str, step: int = 0) -> int:
    """A 62-bit seed, so that it never meets the small seeds that users choose."""
    return int(draws(seed, purpose, step).integers(2**32, 2**62))


def state_seeds(episodes: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """Return the source of all randomness in the map of each state, from its episode's seed and its step."""
    return np.array([derived_seed(seed, "map", step) for seed, step in zip(episodes, steps, strict=True)], np.int64)
