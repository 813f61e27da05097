"""What a format of recordings gives. It reads only the steps that are asked for."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

Observations = Any
"""An array with time as its first axis, or a dict of them. A text's array holds strings."""


class Recordings(ABC):
    """Episodes of observations, perhaps with the actions that followed them."""

    lengths: Sequence[int]
    """The number of steps in each episode."""
    action_space: Any = None
    observation_space: Any = None
    features: Mapping[str, Sequence[str]] = {}
    action_names: Sequence[str] = ()
    """These four are given by the formats that state them."""

    @abstractmethod
    def observations(self, episode: int, steps: np.ndarray, keys: Collection[str]) -> Observations:
        """Return the observations at these ascending steps. If there are `keys`, other entries may be left out."""

    def actions(self, episode: int) -> np.ndarray | None:
        """Return all actions of an episode, or None if none were recorded."""
        return None


def at_steps(observations: Observations, steps: np.ndarray | slice | int) -> Observations:
    """Return some steps of observations."""
    if isinstance(observations, Mapping):
        return {key: column[steps] for key, column in observations.items()}
    return observations[steps]
