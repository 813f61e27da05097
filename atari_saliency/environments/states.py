"""The states that a method explains."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

CHUNK = 32
"""Observations per network call: enough to fill the processor, few enough to stay in its cache."""
VALUES_AT_A_TIME = 1 << 21


def at_a_time(shape: Sequence[int], most: int = CHUNK) -> int:
    """How many observations of this shape go through a network at once, so that large ones do not fill the memory."""
    return max(1, min(most, VALUES_AT_A_TIME // math.prod(shape)))


@dataclass(frozen=True)
class Batch:
    """The states to explain. A map may depend on its own state's entries only."""

    observations: np.ndarray
    """uint8 (N, H, W, channels): each frame's colours, oldest frame first."""
    previous: np.ndarray
    """uint8 (N, H, W), or (N, H, W, colours): the frame before each observation's newest one."""
    memories: np.ndarray
    """Followed by the vectors of a dict observation."""
    actions: np.ndarray
    """The actions to explain. Continuous ones are (N, dimensions)."""
    seeds: np.ndarray
    """One per state, the source of all of a method's randomness."""
    played: np.ndarray | None = None
    """The actions that the agent really took, where they are known."""

    @property
    def columns(self) -> dict[str, np.ndarray]:
        return {key: column for key, column in vars(self).items() if column is not None}

    @property
    def frame_shape(self) -> tuple[int, int]:
        return self.observations.shape[1], self.observations.shape[2]

    def __len__(self) -> int:
        return len(self.observations)

    def __getitem__(self, rows: slice | np.ndarray) -> Self:
        return type(self)(**{key: column[rows] for key, column in self.columns.items()})

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(**{key: np.concatenate([part.columns[key] for part in parts]) for key in parts[0].columns})

    def chunks(self, size: int = CHUNK) -> Iterator["Batch"]:
        return (self[start : start + size] for start in range(0, len(self), size))


def backdrop(observation: np.ndarray) -> np.ndarray:
    """The newest frame, with older grey ones as a fainter trail. The observation is as `Layout.shown` gives it."""
    if observation.ndim == 4:
        return observation[:, :, -1]
    return np.maximum(observation[..., -1], observation.max(-1) // 2)
