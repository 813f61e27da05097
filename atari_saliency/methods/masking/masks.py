"""Masks as the few numbers that describe them. An engine builds the masks themselves, on its own device."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import scipy

from atari_saliency.agents.engines.interface import Engine
from atari_saliency.core.runtime import Tensor

MASK_CHUNK = 64


def ranges(count: int, most: int = MASK_CHUNK) -> list[slice]:
    """Cut `count` samples into ranges of nearly equal length, none above `most`."""
    edges = np.linspace(0, count, -(-count // most) + 1).astype(int).tolist()
    return [slice(*pair) for pair in pairwise(edges)]


class Profiles(NamedTuple):
    """The two factors of masks that are outer products, or products around a grid of cells."""

    rows: np.ndarray
    """(profiles, H), or (profiles, H, cells)."""
    columns: np.ndarray
    """(profiles, W), or (profiles, W, cells)."""


class Described(NamedTuple):
    """The masks of several states, as the arguments of their kind's `build`."""

    shared: Sequence[np.ndarray]
    by_mask: Sequence[np.ndarray]


def _joined(parts: Sequence[np.ndarray]) -> np.ndarray:
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


@dataclass(frozen=True)
class Products:
    """Mask m is the outer product of rows[down[m]] and columns[across[m]]."""

    profiles: Profiles
    down: np.ndarray
    across: np.ndarray

    @classmethod
    def after_empty(cls, profiles: Profiles) -> "Products":
        """Return the empty mask, and then every product of these profiles, row by row."""
        down, across = np.indices([len(each) for each in profiles]).reshape(2, -1)
        padded = Profiles(*(np.pad(each, [(1, 0), (0, 0)]) for each in profiles))
        return cls(padded, np.append(0, down + 1), np.append(0, across + 1))

    def __len__(self) -> int:
        return len(self.down)

    @property
    def arrays(self) -> list[np.ndarray]:
        """All that describes the masks."""
        return [*self.profiles, self.down, self.across]

    def distinct(self, changes: np.ndarray) -> tuple["Products", np.ndarray]:
        """Return the masks that need a pass, and each mask's place among them.

        `changes` are the pixels on which a mask has any effect. All masks that miss those give the same image.
        """
        rows, columns = ((each > 0).astype(np.float32) for each in self.profiles)
        is_kept = (rows @ changes @ columns.T)[self.down, self.across] > 0
        idle = np.flatnonzero(~is_kept)
        is_kept[idle[:1]] = True
        places = np.cumsum(is_kept) - 1
        places[idle] = places[idle[:1]]
        return Products(self.profiles, self.down[is_kept], self.across[is_kept]), places

    @staticmethod
    def described(parts: Sequence["Products"]) -> Described:
        """Describe the masks of several states, which have the same profiles."""
        by_mask = [_joined([part.down for part in parts]), _joined([part.across for part in parts])]
        return Described(parts[0].profiles, by_mask)

    @staticmethod
    def build(engine: Engine, _: Tensor, rows: Tensor, columns: Tensor, down: Tensor, across: Tensor) -> Tensor:
        """Build the masks, as (M, H, W)."""
        return engine.take(rows, down)[:, :, None] * engine.take(columns, across)[:, None, :]


@dataclass(frozen=True)
class Grids:
    """Mask m is rows[down[m]] @ grids[m] @ columns[across[m]].T, which enlarges and shifts a grid of cells."""

    profiles: Profiles
    down: np.ndarray
    across: np.ndarray
    grids: np.ndarray

    def __len__(self) -> int:
        return len(self.down)

    @property
    def arrays(self) -> list[np.ndarray]:
        """All that describes the masks."""
        return [*self.profiles, self.down, self.across, self.grids]

    def distinct(self, changes: np.ndarray) -> tuple["Grids", np.ndarray]:
        """Return all masks, since smooth random ones hardly ever give the same image twice."""
        return self, np.arange(len(self))

    def pixels(self, part: slice) -> np.ndarray:
        """Return some of the masks as an array (M, H, W)."""
        rows, columns = self.profiles
        return rows[self.down[part]] @ self.grids[part] @ columns[self.across[part]].swapaxes(1, 2)

    def weighted_sum(self, weights: np.ndarray) -> np.ndarray:
        """Return the sum of the masks times their weights. Grids with the same shift are added up before they grow."""
        rows, columns = self.profiles
        shifts = self.down * len(columns) + self.across
        by_shift = scipy.sparse.csr_array(
            (weights, (shifts, np.arange(len(self)))), (len(rows) * len(columns), len(self))
        )
        sums = (by_shift @ self.grids.reshape(len(self), -1)).reshape(len(rows), len(columns), *self.grids.shape[1:])
        wide = np.tensordot(sums, columns, ((1, 3), (0, 2)))
        return np.tensordot(rows, wide, ((0, 2), (0, 1)))

    @staticmethod
    def described(parts: Sequence["Grids"]) -> Described:
        """Describe the masks of several states, which have the same profiles."""
        by_mask = zip(*((part.down, part.across, part.grids) for part in parts), strict=True)
        return Described(parts[0].profiles, list(map(_joined, by_mask)))

    @staticmethod
    def build(
        engine: Engine, _: Tensor, rows: Tensor, columns: Tensor, down: Tensor, across: Tensor, grids: Tensor
    ) -> Tensor:
        """Build the masks, as (M, H, W)."""
        return engine.take(rows, down) @ grids @ engine.transpose(engine.take(columns, across), [0, 2, 1])


@dataclass(frozen=True)
class Segments:
    """Mask m holds shown[m, s], 0 or 1, on the pixels where `segments` is s."""

    segments: np.ndarray
    shown: np.ndarray

    def __len__(self) -> int:
        return len(self.shown)

    @property
    def arrays(self) -> list[np.ndarray]:
        """All that describes the masks."""
        return [self.segments, self.shown]

    def distinct(self, changes: np.ndarray) -> tuple["Segments", np.ndarray]:
        """Return the masks that differ on `changes`, the pixels where a mask has any effect, and each one's place."""
        occupied = np.unique(self.segments[changes])
        packed = np.packbits(self.shown[:, occupied] > 0, axis=1)
        first_alike: dict[bytes, int] = {}
        firsts = [first_alike.setdefault(row.tobytes(), index) for index, row in enumerate(packed)]
        kept, places = np.unique(firsts, return_inverse=True)
        return Segments(self.segments, self.shown[kept]), places

    @staticmethod
    def described(parts: Sequence["Segments"]) -> Described:
        """Describe the masks of several states. Their number of segments is rounded up, so that graphs are reused."""
        width = 1 << max(part.shown.shape[1] for part in parts).bit_length()
        shown = _joined([np.pad(part.shown, [(0, 0), (0, width - part.shown.shape[1])]) for part in parts])
        return Described([np.stack([part.segments for part in parts]).astype(np.int32)], [shown])

    @staticmethod
    def build(engine: Engine, states: Tensor, segments: Tensor, shown: Tensor) -> Tensor:
        """Build the masks, as (M, H, W). `states` says whose each is."""
        return engine.take_in_rows(shown, engine.take(segments, states))


Masks = Products | Grids | Segments
