"""Intervals and tests for figures that are more than a plain mean, by leaving out one game at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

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
    measured: np.ndarray | None = None
    """(games, any): the numbers behind it, by which two figures are told to be equal in a game."""
    by_draw: np.ndarray | None = None
    """(parts, draws, games), where groups of games share a random draw, such as a pair of marks: what each game adds
    to the figure's error in that part and draw. Parts have draws of their own."""

    @property
    def games(self) -> int:
        return len(self.left_out)

    @cached_property
    def _variances_of_draws(self) -> tuple[np.ndarray, np.ndarray]:
        """For each part, the variance that leaving out games misses, and its degrees of freedom."""
        if self.by_draw is None:
            return np.zeros(1), np.ones(1)
        freedom = (self.by_draw.any(-1).sum(-1) - 1).clip(1)
        between = (self.by_draw.sum(-1) ** 2).sum(-1) * (freedom + 1) / freedom
        return (between - (self.by_draw**2).sum((1, 2))).clip(0), freedom

    @cached_property
    def error(self) -> float | None:
        if self.games < FEWEST_GAMES or np.isnan(self.left_out).any():
            return None
        of_draws, _ = self._variances_of_draws
        return float(np.sqrt((self.games - 1) * self.left_out.var() + self.floor**2 + of_draws.sum()))

    @property
    def freedom(self) -> float:
        """By Satterthwaite's rule, since a few draws tell their variance less well than many games."""
        of_draws, freedom = self._variances_of_draws
        if not of_draws.any() or not self.error:
            return self.games - 1
        of_games = self.error**2 - of_draws.sum()
        return min(self.games - 1, self.error**4 / (of_games**2 / (self.games - 1) + (of_draws**2 / freedom).sum()))

    def estimate(self, lowest: float, highest: float) -> Estimate:
        """With the 95 % interval, cut to the values that the figure can take."""
        if self.error is None:
            return Estimate(self.value)
        half = t_quantile(self.freedom + 1) * self.error
        return Estimate(self.value, max(lowest, self.value - half), min(highest, self.value + half))

    def against_zero(self) -> Difference | None:
        if self.error is None:
            return None
        differing = self.games if self.measured is None else int(self.measured.any(-1).sum())
        lasting = float(np.sqrt(self._variances_of_draws[0].sum()))
        return Difference(self.value, self.error, self.games, differing, self.freedom, lasting)

    def against(self, other: "Jackknifed") -> Difference | None:
        """Paired: both must be of the same games, and so of the same draws."""
        own, others = self.measured, other.measured
        measured = own - others if own is not None and others is not None and own.shape == others.shape else None
        own, others = self.by_draw, other.by_draw
        by_draw = own - others if own is not None and others is not None else None
        floor = max(self.floor, other.floor)
        left_out = self.left_out - other.left_out
        return Jackknifed(self.value - other.value, left_out, floor, measured, by_draw).against_zero()

    def against_unpaired(self, other: "Jackknifed") -> Difference | None:
        if self.error is None or other.error is None:
            return None
        games = min(self.games, other.games)
        error = float(np.hypot(self.error, other.error))
        return Difference(self.value - other.value, error, games, games, min(self.freedom, other.freedom))


def ratio_of_sums(sums: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Over games, which run along the first axis: the whole ratio, and the ratio without each game."""
    with np.errstate(invalid="ignore", divide="ignore"):
        rest = counts.sum(0) - counts
        return sums.sum(0) / counts.sum(0), np.where(rest > 0, (sums.sum(0) - sums) / rest, np.nan)


def mean_of_games(values: Sequence[float] | np.ndarray, states: int) -> Jackknifed:
    """From one figure for each game. `states` is the number behind all of them together."""
    values = np.asarray(values, float)
    value, left_out = ratio_of_sums(values, np.ones(len(values)))
    return Jackknifed(float(value), left_out, DOUBTED_STATES / states, values[:, None])
