"""The states that a method explains."""

from collections.abc import Iterator
from dataclasses import dataclass, fields

import numpy as np

CHUNK = 32
"""Observations per network call: enough to fill the processor, few enough to stay in its cache."""


@dataclass(frozen=True)
class Batch:
    """The states to explain. A map may depend on its own state's entries only."""

    observations: np.ndarray
    """uint8 (N, H, W, frames), oldest frame first."""
    previous: np.ndarray
    """uint8 (N, H, W): the frame before each observation's newest one."""
    memories: np.ndarray
    actions: np.ndarray
    """The actions to explain."""
    seeds: np.ndarray
    """One per state, the source of all of a method's randomness."""

    def __len__(self) -> int:
        return len(self.observations)

    def __getitem__(self, rows: slice | np.ndarray) -> "Batch":
        return Batch(*(getattr(self, field.name)[rows] for field in fields(self)))

    def chunks(self, size: int = CHUNK) -> Iterator["Batch"]:
        return (self[start : start + size] for start in range(0, len(self), size))
