"""Randomness that depends only on an episode's seed, a purpose and a step, and never on who else is playing."""

import zlib

import numpy as np


def draws(seed: int, purpose: str, step: int = 0) -> np.random.Generator:
    """Return the random generator for one purpose, at one step of the episode with this seed."""
    return np.random.default_rng([int(seed), zlib.crc32(purpose.encode()), int(step)])


def derived_seed(seed: int, purpose: str, step: int = 0) -> int:
    """Return a seed of 62 bits for one purpose, which never meets the small seeds that users choose."""
    return int(draws(seed, purpose, step).integers(2**32, 2**62))


def state_seeds(episodes: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """Return the source of all randomness in the map of each state, from its episode's seed and its step."""
    return np.array([derived_seed(seed, "map", step) for seed, step in zip(episodes, steps, strict=True)], np.int64)
