"""Intervals and tests for figures that are more than a plain mean, by leaving out one game at a time."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from atari_saliency.analysis.statistics import FEWEST_GAMES, Difference, Estimate, t_quantile

DOUBTED_STATES = 2
"""A floor is the effect of this many states. With one, the intervals of a figure near 1 cover too seldom."""


@dataclass(frozen=True)
class Jackknifed:
    value: float
    left_out: np.ndarray
    """The figure without each game in turn. NaN where a game cannot be spared."""
    floor: float
    """A standard error that is always added: games that happen to agree prove no certainty."""

    @property
    def games(self) -> int:
        return len(self.left_out)

    @property
    def error(self) -> float | None:
        if self.games < FEWEST_GAMES or np.isnan(self.left_out).any():
            return None
        return float(np.sqrt((self.games - 1) * self.left_out.var() + self.floor**2))

    def estimate(self, lowest: float, highest: float) -> Estimate:
        """With the 95 % interval, cut to the values that the figure can take."""
        if self.error is None:
            return Estimate(self.value)
        half = t_quantile(self.games) * self.error
        return Estimate(self.value, max(lowest, self.value - half), min(highest, self.value + half))

    def against_zero(self) -> Difference | None:
        return None if self.error is None else Difference(self.value, self.error, self.games, self.games)

    def against(self, other: "Jackknifed") -> Difference | None:
        """Paired: both must be of the same games."""
        floor = max(self.floor, other.floor)
        return Jackknifed(self.value - other.value, self.left_out - other.left_out, floor).against_zero()

    def against_unpaired(self, other: "Jackknifed") -> Difference | None:
        if self.error is None or other.error is None:
            return None
        games = min(self.games, other.games)
        return Difference(self.value - other.value, float(np.hypot(self.error, other.error)), games, games)


def ratio_of_sums(sums: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Over games, which run along the first axis: the whole ratio, and the ratio without each game."""
    with np.errstate(invalid="ignore", divide="ignore"):
        rest = counts.sum(0) - counts
        return sums.sum(0) / counts.sum(0), np.where(rest > 0, (sums.sum(0) - sums) / rest, np.nan)


def mean_of_games(values: Sequence[float] | np.ndarray, states: int) -> Jackknifed:
    """From one figure for each game. `states` is the number behind all of them together."""
    value, left_out = ratio_of_sums(np.asarray(values, float), np.ones(len(values)))
    return Jackknifed(float(value), left_out, floor=DOUBTED_STATES / states)
