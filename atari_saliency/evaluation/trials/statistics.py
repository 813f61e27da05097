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


def relative(scores: np.ndarray, undeleted: np.ndarray, chance: np.ndarray, heaviest: float = 1.0) -> Estimate:
    """(score - chance) / (undeleted - chance) of the means over the same seeds, with Fieller's 95 % interval.

    The interval holds every ratio r at which a t-test finds the mean of above - r * span compatible with 0.
    Games often agree exactly, and a few of them easily miss a rare collapse. So it is never narrower than
    if one game had gone all the way between undeleted and chance at the percentage of `heaviest` weight.
    """
    above, span, games = scores - chance, undeleted - chance, len(scores)
    if span.mean() <= 0:
        return Estimate(None)
    ratio = float(above.mean() / span.mean())
    if games < FEWEST_GAMES:
        return Estimate(ratio)
    (above_spread, shared), (_, span_spread) = np.cov(above, span) * _t(games) ** 2 / games
    a, b, c = span.mean() ** 2 - span_spread, above.mean() * span.mean() - shared, above.mean() ** 2 - above_spread
    if a <= 0:
        return Estimate(ratio)
    root, least = np.sqrt(max(b * b - a * c, 0)), _t(games) * heaviest / games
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
    order, corrected = np.argsort(p_values), np.ones(len(p_values))
    corrected[order] = np.maximum.accumulate(np.sort(p_values) * np.arange(len(order), 0, -1)).clip(max=1)
    return corrected.tolist()


def mean_interval(values: np.ndarray, games: np.ndarray | None = None) -> dict[str, float | None]:
    """The mean of the values that are not NaN. With enough `games` behind them, also a cluster-robust interval."""
    known = ~np.isnan(values)
    result: dict[str, float | None] = {"mean": None, "low": None, "high": None}
    if known.any():
        result["mean"] = mean = float(values[known].mean())
        if games is not None and (count := len(np.unique(games[known]))) >= FEWEST_GAMES:
            totals = np.bincount(np.unique(games[known], return_inverse=True)[1], values[known] - mean)
            half = _t(count) * float(np.sqrt((totals**2).sum() * count / (count - 1)) / known.sum())
            result.update(low=mean - half, high=mean + half)
    return result


def _centred_ranks(rows: np.ndarray) -> np.ndarray:
    ranks = []
    for row in rows.reshape(len(rows), -1):
        _, groups, sizes = np.unique(row, return_inverse=True, return_counts=True)
        ranks.append((np.cumsum(sizes) - sizes / 2)[groups] - len(row) / 2)
    return np.stack(ranks)


def unit_ranks(rows: np.ndarray) -> np.ndarray:
    """Ranks whose dot products are Spearman correlations. NaN for a constant row."""
    ranks = _centred_ranks(rows)
    length = np.linalg.norm(ranks, axis=-1, keepdims=True)
    return ranks / np.where(length > 0, length, np.nan)


def rank_correlations(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Spearman's correlation of each pair of rows."""
    return (unit_ranks(first) * unit_ranks(second)).sum(-1)
