"""Intervals and tests, all with the seed as the unit."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import stdtr, stdtrit

FEWEST_GAMES = 5
"""With fewer games a figure is only indicative: it gets no interval and enters no test."""
ALPHA = 0.05


class Estimate(NamedTuple):
    value: float | None
    low: float | None = None
    high: float | None = None


def _t(games: float) -> float:
    return float(stdtrit(games - 1, 1 - ALPHA / 2))


def _variance_of_mean(values: np.ndarray) -> float:
    """Never less than if one game had differed by one point: games that happen to agree prove no certainty."""
    return max(float(values.var(ddof=1)), 1 / len(values)) / len(values)


def log_weights(percents: Sequence[float]) -> np.ndarray:
    """Weights that give a curve's mean over log percent, by the trapezoid rule."""
    if len(percents) == 1:
        return np.ones(1)
    widths = np.diff(np.log(percents))
    return (np.append(widths, 0) + np.append(0, widths)) / (2 * widths.sum())


def relative(scores: np.ndarray, undeleted: np.ndarray, chance: np.ndarray, largest_weight: float = 1.0) -> Estimate:
    """(score - chance) / (undeleted - chance) of the means over the same seeds, with Fieller's 95 % interval.

    The interval holds every ratio r at which a t-test finds the mean of above - r * span compatible with 0.
    Games often agree exactly, and a few of them easily miss a rare collapse. So it is never narrower than
    if one game had gone all the way between undeleted and chance at the percentage with the largest weight.
    """
    above = scores - chance
    span = undeleted - chance
    games = len(scores)
    if span.mean() <= 0:
        return Estimate(None)
    ratio = float(above.mean() / span.mean())
    if games < FEWEST_GAMES:
        return Estimate(ratio)
    # The ends are the roots of a r^2 - 2 b r + c.
    spread = np.cov(above, span) * _t(games) ** 2 / games
    a = span.mean() ** 2 - spread[1, 1]
    b = above.mean() * span.mean() - spread[0, 1]
    c = above.mean() ** 2 - spread[0, 0]
    if a <= 0:
        return Estimate(ratio)
    root = np.sqrt(max(b * b - a * c, 0))
    least = _t(games) * largest_weight / games
    return Estimate(ratio, float(min((b - root) / a, ratio - least)), float(max((b + root) / a, ratio + least)))


def paired_p(differences: np.ndarray) -> float:
    """Two-sided t-test that per-seed differences, in points, have mean 0."""
    t = differences.mean() / np.sqrt(_variance_of_mean(differences))
    return float(2 * stdtr(len(differences) - 1, -abs(t)))


def unpaired_p(first: np.ndarray, second: np.ndarray) -> float:
    """Welch's test, with the cautious degrees of freedom of the smaller sample."""
    t = (first.mean() - second.mean()) / np.sqrt(_variance_of_mean(first) + _variance_of_mean(second))
    return float(2 * stdtr(min(len(first), len(second)) - 1, -abs(t)))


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
    half = _t(games) * float(np.sqrt((residuals**2).sum() * games / (games - 1)) / counts.sum())
    return Estimate(mean, mean - half, mean + half)
