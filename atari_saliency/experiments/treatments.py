"""What deletion and its variants do to an observation, given its map."""

from dataclasses import dataclass

import numpy as np

from atari_saliency.methods.blur import blurred
from atari_saliency.results.protocol import MAIN
from atari_saliency.results.ranks import top_pixels


@dataclass(frozen=True)
class Treated:
    observations: np.ndarray
    chosen: np.ndarray
    """(N, H, W): the pixels that the map picked."""
    effective: np.ndarray
    """(N,): the share of those that differ from the fill."""


@dataclass(frozen=True)
class Treatment:
    least_first: bool = False
    insert: bool = False
    """Keep the chosen pixels and fill all others."""
    blur: bool = False
    changed_only: bool = False
    """Choose only among pixels that the fill really changes."""

    def __call__(
        self, observations: np.ndarray, maps: np.ndarray, percents: np.ndarray, seeds: np.ndarray, fill: int
    ) -> Treated:
        filled = np.rint(blurred(observations)).astype(np.uint8) if self.blur else np.full_like(observations, fill)
        maps = -maps if self.least_first else maps
        if self.changed_only:
            maps = np.where((observations != filled).any(-1), maps, -np.inf)
        chosen = np.stack([top_pixels(*item) for item in zip(maps, percents, seeds, strict=True)])
        where = np.nonzero(chosen)
        differs = (observations[where] != filled[where]).any(-1)
        effective = np.bincount(where[0], differs, len(maps)) / np.bincount(where[0], None, len(maps)).clip(1)
        seen, source = (filled, observations) if self.insert else (observations.copy(), filled)
        seen[where] = source[where]
        return Treated(seen, chosen, effective)


TREATMENTS = {
    MAIN: Treatment(),
    "least_first": Treatment(least_first=True),
    "insertion": Treatment(insert=True),
    "blur_fill": Treatment(blur=True),
    "changed_only": Treatment(changed_only=True),
}
