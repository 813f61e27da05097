"""Pairs of small marks that are drawn by seed, and where they are stamped."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from atari_saliency.core.records import Array
from atari_saliency.core.seeds import draws
from atari_saliency.environments.states import Batch
from atari_saliency.evaluation.results import Trigger
from atari_saliency.evaluation.twins.features import FeatureMarks

SIDES = (5, 6, 7)
PATTERN_SHARE = 0.55
"""A pattern covers this share of its box."""
MARGIN = 2
"""Pixels around a mark's box that count as on it."""
APART = 16 / 84
"""The least distance between two marks, in frames' sides."""
LATTICE = 8
"""A mark's places lie this many pixels apart. A strided detector that had to know it at every offset would take many
times as long to learn its eight marks."""
SMALLEST_FRAME = 24
"""Four marks fit on a lattice of half the width."""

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
PAIRS = 4
"""Each trigger has so many pairs of marks. An episode's seed says which pair it gets."""
TOP_SIZES = (0.5, 1.0, 2.5)
"""The numbers of top pixels at which twins are scored, in pixels of one mark. `twins` uses the middle one."""


@dataclass(frozen=True)
class Marks:
    """One pair."""

    sprites: Array
    """uint8 (2, side, side). A dark mark's plate is part of it."""
    patterns: Array
    """The same shape: the pixels of each pattern, equally many in both."""
    border: int
    """Pixels of the sprite around its pattern's box."""
    offset: tuple[int, int]
    """How far its places lie from the lattice."""
    ranges: tuple[tuple[float, float], ...] = ()
    """Where images are floats, the values of black and white in each colour."""

    @property
    def side(self) -> int:
        """The side of a sprite, in pixels."""
        return self.sprites.shape[1]

    @property
    def pixels(self) -> int:
        """The number of pixels in one pattern."""
        return int(self.patterns[0].sum())

    def draw_places(self, random: np.random.Generator, shape: tuple[int, ...], copies: int) -> np.ndarray:
        """Draw places (2 marks, copies, 2) in a frame of this shape."""
        return draw_places(random, shape, copies)

    def boxes(self, places: np.ndarray) -> np.ndarray:
        """Turn places (..., 2) on the lattice into the top, left, bottom and right of what counts as on a mark."""
        corners = places + self.offset
        return np.concatenate([corners + self.border - MARGIN, corners + self.side - self.border + MARGIN], -1).clip(0)

    def stamp(self, frames: np.ndarray, mark: int, places: np.ndarray) -> None:
        """Stamp a mark at each of `places` on all of (H, W, frames), in place."""
        sprite = self.sprites[mark, ..., None]
        if self.ranges:
            black, white = (np.resize(ends, frames.shape[-1]) for ends in zip(*self.ranges, strict=True))
            sprite = black + (white - black) * (sprite / 255)
        for top, left in places + self.offset:
            frames[top : top + self.side, left : left + self.side] = sprite


def _pattern(shape: str, side: int, random: np.random.Generator) -> np.ndarray:
    y, x = np.meshgrid(*[np.linspace(-1, 1, side)] * 2, indexing="ij")
    order = np.lexsort((random.random(side * side), SHAPES[shape](y, x).round(6).ravel()))
    return np.isin(np.arange(side * side), order[: round(PATTERN_SHARE * side * side)]).reshape(side, side)


def _patterns(random: np.random.Generator) -> list[np.ndarray]:
    """Draw each pair's patterns, (2, side, side). No shape comes twice."""
    sides = random.choice(SIDES, PAIRS)
    while True:
        shapes = random.permutation(list(SHAPES)).reshape(-1, 2)
        pairs = [
            np.stack([_pattern(shape, side, random) for shape in two]) for two, side in zip(shapes, sides, strict=True)
        ]
        if all((first & ~second).sum() >= LEAST_DIFFERENCE * first.sum() for first, second in pairs):
            return pairs


def _lattice(shape: tuple[int, ...]) -> int:
    return LATTICE if min(shape) >= 4 * LATTICE else LATTICE // 2


def draw_marks(seed: int, trigger: Trigger, fill: int, shape: tuple[int, ...] = (84, 84)) -> list[Marks]:
    """Draw the pairs of marks for one kind of trigger."""
    random = draws(seed, f"{trigger} marks")
    pairs = []
    for patterns in _patterns(random):
        down, across = random.integers(_lattice(shape), size=2).tolist()
        if trigger == "dark":
            patterns = np.pad(patterns, [(0, 0), (1, 1), (1, 1)])
            sprites = np.where(patterns, 0, random.integers(150, 211))
        else:
            # On a light background a bright pattern needs a black box to show.
            sprites = np.where(patterns, random.integers(200, 256), fill if fill <= 100 else 0)
        pairs.append(Marks(sprites.astype(np.uint8), patterns, int(trigger == "dark"), (down, across)))
    return pairs


def draw_places(random: np.random.Generator, shape: tuple[int, ...], copies: int) -> np.ndarray:
    """Draw places (2 marks, copies, 2) on the lattice, so far apart that no pixel counts for both marks."""
    least = max(max(SIDES) + 2 * MARGIN, round(APART * min(shape)))
    lattice = _lattice(shape)
    ends = (np.array(shape) - max(SIDES) - 1) // lattice
    while True:
        places = lattice * random.integers(0, ends, (64, 2 * copies, 2))
        distances = abs(places[:, :, None] - places[:, None]).max(-1) + least * np.eye(2 * copies)
        if len(fitting := np.flatnonzero((distances >= least).all((1, 2)))):
            return places[fitting[0]].reshape(2, copies, 2)


def stamped(
    batch: Batch, marks: Sequence[Marks | FeatureMarks], places: np.ndarray, shown: np.ndarray | tuple[bool, bool]
) -> Batch:
    """Each state has its own `marks`, and `places` (2, copies, 2). `shown` is (2,) for all states, or (N, 2)."""
    observations = batch.observations.copy()
    previous = (batch.previous[..., None] if batch.previous.ndim == 3 else batch.previous).copy()
    for index, mark in np.argwhere(np.broadcast_to(shown, (len(batch), 2))):
        for frames in (observations, previous):
            marks[index].stamp(frames[index], mark, places[index, mark])
    return replace(batch, observations=observations, previous=previous.reshape(batch.previous.shape))
