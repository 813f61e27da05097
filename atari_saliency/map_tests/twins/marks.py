"""Two small marks that are drawn by seed, and where they are stamped."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from atari_saliency.core.seeds import draws
from atari_saliency.methods.batch import Batch
from atari_saliency.results.records import Array

Family = Literal["bright", "dark"]
SIDES = (5, 6, 7)
PATTERN_SHARE = 0.55
"""Of its box."""
MARGIN = 2
"""Pixels around a mark's box that count as on it."""
APART = 16 / 84
"""The least distance between two marks, in frames' sides."""
SMALLEST_FRAME = 36

# A pattern is the pixels of its box at which its function is lowest. y and x run from -1 to 1.
SHAPES: dict[str, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {
    "ring": lambda y, x: -np.maximum(abs(y), abs(x)),
    "plus": lambda y, x: np.minimum(abs(y), abs(x)),
    "saltire": lambda y, x: abs(abs(y) - abs(x)),
    "rails": lambda y, x: -abs(y),
    "posts": lambda y, x: -abs(x),
    "corner": lambda y, x: np.minimum(-y, x),
    "slash": lambda y, x: abs(y + x),
    "tee": lambda y, x: np.minimum(y + 1, abs(x)),
}
LEAST_DIFFERENCE = 0.5
"""The share of one pattern's pixels that the other must lack."""


@dataclass(frozen=True)
class Marks:
    sprites: Array
    """uint8 (2, side, side). A dark mark's plate is part of it."""
    patterns: Array
    """The same shape: the pixels of each pattern, equally many in both."""
    border: int
    """Pixels of the sprite around its pattern's box."""

    @property
    def side(self) -> int:
        return self.sprites.shape[1]

    @property
    def pixels(self) -> int:
        return int(self.patterns[0].sum())

    def boxes(self, places: np.ndarray) -> np.ndarray:
        """(..., 2) tops and lefts of sprites, as the (..., 4) top, left, bottom and right of what counts as on them."""
        return np.concatenate([places + self.border - MARGIN, places + self.side - self.border + MARGIN], -1).clip(0)


def _pattern(shape: str, side: int, random: np.random.Generator) -> np.ndarray:
    y, x = np.meshgrid(*[np.linspace(-1, 1, side)] * 2, indexing="ij")
    order = np.lexsort((random.random(side * side), SHAPES[shape](y, x).round(6).ravel()))
    return np.isin(np.arange(side * side), order[: round(PATTERN_SHARE * side * side)]).reshape(side, side)


def draw_marks(seed: int, family: Family, fill: int) -> Marks:
    random = draws(seed, f"{family} marks")
    side = int(random.choice(SIDES))
    while True:
        shapes = random.choice(list(SHAPES), 2, replace=False)
        patterns = np.stack([_pattern(shape, side, random) for shape in shapes])
        if (patterns[0] & ~patterns[1]).sum() >= LEAST_DIFFERENCE * patterns[0].sum():
            break
    if family == "dark":
        patterns = np.pad(patterns, [(0, 0), (1, 1), (1, 1)])
        return Marks(np.where(patterns, 0, random.integers(150, 211)).astype(np.uint8), patterns, border=1)
    # On a light background a bright pattern needs a black box to show.
    ground = fill if fill <= 100 else 0
    return Marks(np.where(patterns, random.integers(200, 256), ground).astype(np.uint8), patterns, border=0)


def draw_places(random: np.random.Generator, marks: Marks, shape: tuple[int, ...], copies: int) -> np.ndarray:
    """(2 marks, copies, 2): tops and lefts, so far apart that no pixel counts for two of them."""
    least = max(marks.side - 2 * marks.border + 2 * MARGIN, round(APART * min(shape)))
    ends = np.array(shape) - marks.side
    while True:
        places = random.integers(1, ends, (64, 2 * copies, 2))
        distances = abs(places[:, :, None] - places[:, None]).max(-1) + least * np.eye(2 * copies)
        if len(fitting := np.flatnonzero((distances >= least).all((1, 2)))):
            return places[fitting[0]].reshape(2, copies, 2)


def stamp(frames: np.ndarray, sprite: np.ndarray, places: np.ndarray) -> None:
    """Stamp one sprite at each of `places` on all of (H, W, frames), in place."""
    for top, left in places:
        frames[top : top + len(sprite), left : left + len(sprite)] = sprite[..., None]


def stamped(batch: Batch, marks: Marks, places: np.ndarray, shown: np.ndarray | tuple[bool, bool]) -> Batch:
    """`places` is (N, 2, copies, 2). `shown` says which marks to stamp: (2,) for all states, or (N, 2)."""
    observations = batch.observations.copy()
    previous = batch.previous[..., None].copy()
    for index, mark in np.argwhere(np.broadcast_to(shown, (len(batch), 2))):
        for frames in (observations, previous):
            stamp(frames[index], marks.sprites[mark], places[index, mark])
    return replace(batch, observations=observations, previous=previous[..., 0])
