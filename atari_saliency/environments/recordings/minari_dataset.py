"""A Minari dataset, read by Minari itself."""

from collections.abc import Collection, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from atari_saliency.core.own_code import optional_library
from atari_saliency.environments.recordings.interface import Observations, Recordings, at_steps

METADATA = "metadata.json"


def minari_folder(path: Path) -> Path | None:
    """Return the folder that Minari opens, if `path` is a dataset's folder or its data/."""
    return next((folder for folder in (path / "data", path) if (folder / METADATA).is_file()), None)


class MinariRecordings(Recordings):
    """Minari reads an episode whole, so one is kept at a time."""

    def __init__(self, dataset: Any) -> None:
        """`dataset` is a MinariDataset, or its folder."""
        if isinstance(dataset, Path):
            dataset = optional_library("minari", "a Minari dataset").MinariDataset(dataset)
        self._episode = lru_cache(maxsize=1)(dataset.__getitem__)
        self.action_space = dataset.action_space
        self.observation_space = dataset.observation_space
        about = dataset.storage.get_episode_metadata(dataset.episode_indices)
        self.lengths = [int(episode["total_steps"]) for episode in about]

    def observations(self, episode: int, steps: np.ndarray, keys: Collection[str]) -> Observations:
        stored = self._episode(episode).observations
        if isinstance(stored, Mapping):
            return at_steps({key: np.asarray(column) for key, column in stored.items()}, steps)
        return np.asarray(stored)[steps]

    def actions(self, episode: int) -> np.ndarray:
        return np.asarray(self._episode(episode).actions)
