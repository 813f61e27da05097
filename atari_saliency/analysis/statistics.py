"""Intervals and tests, all with the seed as the unit."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, stdtr, stdtrit

FEWEST_GAMES = 5
"""With fewer games a figure is only indicative: it gets no interval and enters no test."""
ALPHA = 0.05
POWER = 0.8
FEWEST_METHODS = 4
"""A rank correlation over fewer methods says nothing."""
MOST_GAMES = 5_000
"""A pair that would take more is too close to settle."""


class Estimate(NamedTuple):
    value: float | None
    low: float | None = None
    high: float | None = None


def t_quantile(games: float, alpha: float = ALPHA) -> float:
    return float(stdtrit(games - 1, 1 - alpha / 2))


class Difference(NamedTuple):
    """Between two figures, with the game as the unit."""

    value: float
    error: float
    games: int
    differing: int
    """The games in which the two were not exactly equal."""
    freedom: float | None = None
    """The error's degrees of freedom, where it rests on more than the games."""
    lasting: float = 0.0
    """The part of the error that no further game would lower."""

    @property
    def least_p(self) -> float:
        """What an exact test of the games' signs gives if all agree."""
        return 2.0 ** (1 - self.differing)

    @property
    def p(self) -> float:
        """Two-sided, by a t-test; but never below the least that an exact test of the games' signs can give."""
        if not self.value:
            return 1.0
        by_t = 2 * stdtr(self.freedom or self.games - 1, -abs(self.value) / self.error) if self.error else 0.0
        return float(min(1.0, max(by_t, self.least_p)))

    def more_games(self, level: float) -> int | None:
        """About how many more would probably bring p below `level`, if the difference is as it seems."""
        if self.p <= level:
            return 0
        allowed = (self.value / (ndtri(1 - level / 2) + ndtri(POWER))) ** 2 - self.lasting**2
        if allowed <= 0 or not self.differing:
            return None
        by_t = self.games * (self.error**2 - self.lasting**2) / allowed
        by_signs = (1 - np.log2(level)) * self.games / self.differing
        needed = max(by_t, by_signs, self.games + 1)
        return int(float(f"{np.ceil(needed - self.games):.2g}")) if needed <= MOST_GAMES else None


def paired_difference(differences: np.ndarray, one_game: float) -> Difference:
    """The error is never less than if one game had differed by `one_game`: games that happen to agree prove nothing."""
    games = len(differences)
    error = max(float(differences.std(ddof=1)) / np.sqrt(games), one_game / games)
    return Difference(float(differences.mean()), error, games, int((abs(differences) > 1e-9).sum()))


def is_above_zero(differences: np.ndarray) -> bool:
    """By a plain t-test on points. It admits an agent to a ranking, and is no finding."""
    # Outside Atari, a whole game may be worth less than a point.
    difference = paired_difference(differences, one_game=min(1.0, float(abs(differences).max())) or 1)
    return difference.value / difference.error >= t_quantile(difference.games)


def fieller(above: np.ndarray, span: np.ndarray, alpha: float = ALPHA) -> Estimate:
    """The ratio of two paired means, with Fieller's interval.

    The interval holds every ratio r at which a t-test finds the mean of above - r * span compatible with 0.
    """
    games = len(above)
    if span.mean() <= 0:
        return Estimate(None)
    ratio = float(above.mean() / span.mean())
    if games < FEWEST_GAMES:
        return Estimate(ratio)
    # The ends are the roots of a r^2 - 2 b r + c.
    spread = np.cov(above, span) * t_quantile(games, alpha) ** 2 / games
    a = span.mean() ** 2 - spread[1, 1]
    b = above.mean() * span.mean() - spread[0, 1]
    c = above.mean() ** 2 - spread[0, 0]
    if a <= 0:
        return Estimate(ratio)
    root = np.sqrt(max(b * b - a * c, 0))
    return Estimate(ratio, float((b - root) / a), float((b + root) / a))


def relative(scores: np.ndarray, undeleted: np.ndarray, chance: np.ndarray, largest_weight: float = 1.0) -> Estimate:
    """(score - chance) / (undeleted - chance) of the means over the same seeds, with Fieller's 95 % interval.

    Games often agree exactly, and a few of them easily miss a rare collapse. So it is never narrower than
    if one game had gone all the way between undeleted and chance at the percentage with the largest weight.
    """
    ratio, low, high = fieller(scores - chance, undeleted - chance)
    if ratio is None or low is None or high is None:
        return Estimate(ratio)
    least = t_quantile(len(scores)) * largest_weight / len(scores)
    return Estimate(ratio, min(low, ratio - least), max(high, ratio + least))


def holm(p_values: Sequence[float]) -> list[float]:
    """p-values corrected for being tested together."""
    order = np.argsort(p_values)
    corrected = np.ones(len(p_values))
    corrected[order] = np.maximum.accumulate(np.sort(p_values) * np.arange(len(order), 0, -1)).clip(max=1)
    return corrected.tolist()


def mean_over_games(sums: np.ndarray, counts: np.ndarray) -> Estimate:
    """The mean of all values, from each game's sum and count. With enough games, also a cluster-robust interval."""
    if not counts.any():
        return Estimate(None)
    mean = float(sums.sum() / counts.sum())
    games = int(np.count_nonzero(counts))
    if games < FEWEST_GAMES:
        return Estimate(mean)
    residuals = sums - counts * mean
    half = t_quantile(games) * float(np.sqrt((residuals**2).sum() * games / (games - 1)) / counts.sum())
    return Estimate(mean, mean - half, mean + half)
