"""Recorded games, and the maps of the states that were picked from them."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from atari_saliency.agents.spec import AgentSpec
from atari_saliency.core.errors import InputError
from atari_saliency.core.files import read_arrays, write_arrays
from atari_saliency.core.seeds import state_seed
from atari_saliency.methods.batch import Batch
from atari_saliency.results.records import Array

FORMAT = 1


@dataclass(frozen=True)
class Steps:
    """One entry per step, game after game."""

    seeds: Array
    steps: Array
    observations: Array
    previous: Array
    memories: Array
    """Before the step."""
    scores: Array
    values: Array
    actions: Array
    rewards: Array
    colour: Array
    ram: Array

    def batch(self, spec: AgentSpec, indices: np.ndarray) -> Batch:
        seeds = np.array([state_seed(self.seeds[index], self.steps[index]) for index in indices])
        return Batch(
            observations=self.observations[indices],
            previous=self.previous[indices],
            memories=self.memories[indices],
            actions=spec.best_actions(spec.masked(self.scores[indices], self.memories[indices])),
            seeds=seeds,
            played=self.actions[indices],
        )


@dataclass(frozen=True)
class Recording(Steps):
    """`spread` and `clip` index the steps that get maps."""

    spread: Array
    clip: Array

    @property
    def explained(self) -> np.ndarray:
        return np.union1d(self.spread, self.clip)

    def write(self, path: Path, agent_checksum: str) -> None:
        write_arrays(path, FORMAT, {**vars(self), "agent": agent_checksum})

    @classmethod
    def read(cls, path: Path, agent_checksum: str) -> "Recording":
        fix = "run `dvc repro record_episode`"
        arrays = read_arrays(path, FORMAT, fix)
        if str(arrays.pop("agent", None)) != agent_checksum or arrays.keys() != cls.__dataclass_fields__.keys():
            raise InputError(f"{path} is not a recording of this agent; {fix}")
        return cls(**arrays)


@dataclass(frozen=True)
class Maps:
    maps: np.ndarray
    """Raw float32 (N, H, W)."""
    indices: np.ndarray
    """Each map's step in the recording, ascending."""
    passes: float
    """Network passes per map."""

    def at(self, indices: np.ndarray) -> np.ndarray:
        return self.maps[np.searchsorted(self.indices, indices)]

    def write(self, path: Path, recording_checksum: str) -> None:
        arrays = {"maps": self.maps, "indices": self.indices, "passes": self.passes, "recording": recording_checksum}
        write_arrays(path, FORMAT, arrays)

    @classmethod
    def read(cls, path: Path, recording_checksum: str) -> "Maps":
        arrays = read_arrays(path, FORMAT, "run `dvc repro`")
        if str(arrays.get("recording")) != recording_checksum:
            raise InputError(f"{path} holds the maps of another recording; run `dvc repro`")
        return cls(arrays["maps"], arrays["indices"], float(arrays["passes"]))
