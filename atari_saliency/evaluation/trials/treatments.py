"""What deletion and its variants do to an observation, given its map."""

from dataclasses import dataclass

import numpy as np

from atari_saliency.evaluation.trials.protocol import MAIN
from atari_saliency.games.seeds import draws
from atari_saliency.methods.blur import blurred


def top_pixels(saliency: np.ndarray, percent: float, seed: int) -> np.ndarray:
    """A mask of the `percent` highest values of one map. Ties are broken by seeded chance."""
    values, count = saliency.ravel(), round(saliency.size * percent / 100)
    if count == 0:
        return np.zeros(saliency.shape, bool)
    lowest = np.partition(values, -count)[-count]
    chosen, tied = values > lowest, np.flatnonzero(values == lowest)
    if len(tied) > (wanted := count - int(chosen.sum())):
        tied = tied[np.argpartition(draws(seed, "ties").random(values.size)[tied], wanted)[:wanted]]
    chosen[tied] = True
    return chosen.reshape(saliency.shape)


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

    @property
    def lower_is_better(self) -> bool:
        return not (self.least_first or self.insert)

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
