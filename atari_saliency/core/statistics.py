"""Intervals and tests, all with the episode as the unit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri, stdtr, stdtrit

FEWEST_EPISODES_FOR_INTERVAL = 5
"""With fewer episodes a figure is only indicative: it gets no interval and enters no test."""
ALPHA = 0.05
POWER = 0.8
FEWEST_METHODS = 4
"""A rank correlation over fewer methods says nothing."""
MOST_EPISODES_TO_SETTLE = 5_000
"""A pair that would take more is too close to settle."""
DOUBTED_STATES = 2
"""A floor is the effect of this many states. With one, the intervals of a figure near 1 cover too seldom."""
Row = Mapping[str, Any]
"""One method's line in a verdict's table. docs/verdict.md explains each key."""
Table = Mapping[str, Row]
"""By the rows' names, best first."""


class Estimate(NamedTuple):
    """A figure with its 95 % interval. The bounds are None where there are too few episodes."""

    value: float | None
    low: float | None = None
    high: float | None = None


def t_quantile(episodes: float, alpha: float = ALPHA) -> float:
    """Return the two-sided critical value of Student's t for a mean over so many episodes."""
    return float(stdtrit(episodes - 1, 1 - alpha / 2))


class Difference(NamedTuple):
    """A difference between two figures, with the episode as the unit."""

    value: float
    error: float
    games: int
    differing: int
    """The episodes in which the two were not exactly equal."""
    freedom: float | None = None
    """The error's degrees of freedom, where it rests on more than the episodes."""
    lasting: float = 0.0
    """The part of the error that no further episode would lower."""

    @property
    def least_p(self) -> float:
        """The p-value of an exact test of the episodes' signs, if all of them agree."""
        return 2.0 ** (1 - self.differing)

    @property
    def p(self) -> float:
        """The two-sided p-value of a t-test, but never less than an exact test of the episodes' signs can give."""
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
        return int(float(f"{np.ceil(needed - self.games):.2g}")) if needed <= MOST_EPISODES_TO_SETTLE else None


def paired_difference(differences: np.ndarray, one_episode: float) -> Difference:
    """Return the mean of the episodes' differences, with its error.

    The error is never less than if one episode had differed by `one_episode`, since episodes that happen to agree prove
    nothing.
    """
    episodes = len(differences)
    error = max(float(differences.std(ddof=1)) / np.sqrt(episodes), one_episode / episodes)
    return Difference(float(differences.mean()), error, episodes, int((abs(differences) > 1e-9).sum()))


def is_above_zero(differences: np.ndarray) -> bool:
    """Say whether a plain t-test puts the mean above 0. This admits an agent to a ranking, and is no finding."""
    # Outside Atari, a whole episode may be worth less than a point.
    difference = paired_difference(differences, one_episode=min(1.0, float(abs(differences).max())) or 1)
    return difference.value / difference.error >= t_quantile(difference.games)


def fieller(above: np.ndarray, span: np.ndarray, alpha: float = ALPHA) -> Estimate:
    """The ratio of two paired means, with Fieller's interval.

    The interval holds every ratio r at which a t-test finds the mean of above - r * span compatible with 0.
    """
    episodes = len(above)
    if span.mean() <= 0:
        return Estimate(None)
    ratio = float(above.mean() / span.mean())
    if episodes < FEWEST_EPISODES_FOR_INTERVAL:
        return Estimate(ratio)
    # The ends are the roots of a r^2 - 2 b r + c.
    spread = np.cov(above, span) * t_quantile(episodes, alpha) ** 2 / episodes
    a = span.mean() ** 2 - spread[1, 1]
    b = above.mean() * span.mean() - spread[0, 1]
    c = above.mean() ** 2 - spread[0, 0]
    if a <= 0:
        return Estimate(ratio)
    root = np.sqrt(max(b * b - a * c, 0))
    return Estimate(ratio, float((b - root) / a), float((b + root) / a))


def relative(scores: np.ndarray, undeleted: np.ndarray, chance: np.ndarray, largest_weight: float = 1.0) -> Estimate:
    """Return the normalised return, (return - random) / (unchanged - random), with Fieller's 95 % interval.

    All three are means over the same seeds. Episodes often agree exactly, and a few of them easily miss a rare
    collapse. So the interval is never narrower than if one episode had fallen all the way to the random policy's
    return, at the percentage with the largest weight.
    """
    ratio, low, high = fieller(scores - chance, undeleted - chance)
    if ratio is None or low is None or high is None:
        return Estimate(ratio)
    least = t_quantile(len(scores)) * largest_weight / len(scores)
    return Estimate(ratio, min(low, ratio - least), max(high, ratio + least))


def holm(p_values: Sequence[float]) -> list[float]:
    """Return the p-values after Holm's correction for being tested together."""
    order = np.argsort(p_values)
    corrected = np.ones(len(p_values))
    corrected[order] = np.maximum.accumulate(np.sort(p_values) * np.arange(len(order), 0, -1)).clip(max=1)
    return corrected.tolist()


def mean_over_episodes(sums: np.ndarray, counts: np.ndarray) -> Estimate:
    """Return the mean of all values, from each episode's sum and count, with a cluster-robust interval."""
    if not counts.any():
        return Estimate(None)
    mean = float(sums.sum() / counts.sum())
    episodes = int(np.count_nonzero(counts))
    if episodes < FEWEST_EPISODES_FOR_INTERVAL:
        return Estimate(mean)
    residuals = sums - counts * mean
    half = t_quantile(episodes) * float(np.sqrt((residuals**2).sum() * episodes / (episodes - 1)) / counts.sum())
    return Estimate(mean, mean - half, mean + half)


@dataclass(frozen=True)
class Jackknifed:
    """A figure whose uncertainty comes from leaving out each episode in turn."""

    value: float
    left_out: np.ndarray
    """The figure without each episode in turn. NaN where an episode cannot be spared."""
    floor: float
    """A standard error that is always added: episodes that happen to agree prove no certainty."""
    measured: np.ndarray | None = None
    """(episodes, any): the numbers behind it, by which two figures are told to be equal in an episode."""
    by_draw: np.ndarray | None = None
    """(parts, draws, episodes), where groups of episodes share a random draw, such as a pair of marks: what each adds
    to the figure's error in that part and draw. Parts have draws of their own."""

    @property
    def games(self) -> int:
        """The number of episodes behind the figure."""
        return len(self.left_out)

    @cached_property
    def _variances_of_draws(self) -> tuple[np.ndarray, np.ndarray]:
        """The variance that leaving out episodes misses in each part, and its degrees of freedom."""
        if self.by_draw is None:
            return np.zeros(1), np.ones(1)
        freedom = (self.by_draw.any(-1).sum(-1) - 1).clip(1)
        between = (self.by_draw.sum(-1) ** 2).sum(-1) * (freedom + 1) / freedom
        return (between - (self.by_draw**2).sum((1, 2))).clip(0), freedom

    @cached_property
    def error(self) -> float | None:
        """The standard error, or None where the episodes are too few to give one."""
        if self.games < FEWEST_EPISODES_FOR_INTERVAL or np.isnan(self.left_out).any():
            return None
        of_draws, _ = self._variances_of_draws
        return float(np.sqrt((self.games - 1) * self.left_out.var() + self.floor**2 + of_draws.sum()))

    @property
    def freedom(self) -> float:
        """The degrees of freedom by Satterthwaite's rule, since a few draws tell their variance badly."""
        of_draws, freedom = self._variances_of_draws
        if not of_draws.any() or not self.error:
            return self.games - 1
        of_episodes = self.error**2 - of_draws.sum()
        return min(self.games - 1, self.error**4 / (of_episodes**2 / (self.games - 1) + (of_draws**2 / freedom).sum()))

    def estimate(self, lowest: float, highest: float) -> Estimate:
        """Return the figure with its 95 % interval, cut to the values that it can take."""
        if self.error is None:
            return Estimate(self.value)
        half = t_quantile(self.freedom + 1) * self.error
        return Estimate(self.value, max(lowest, self.value - half), min(highest, self.value + half))

    def against_zero(self) -> Difference | None:
        """Return the figure as a difference from 0, or None if it has no error."""
        if self.error is None:
            return None
        differing = self.games if self.measured is None else int(self.measured.any(-1).sum())
        lasting = float(np.sqrt(self._variances_of_draws[0].sum()))
        return Difference(self.value, self.error, self.games, differing, self.freedom, lasting)

    def against(self, other: "Jackknifed") -> Difference | None:
        """Return the paired difference from another figure of the same episodes, and so of the same draws."""
        mine, others = self.measured, other.measured
        measured = mine - others if mine is not None and others is not None and mine.shape == others.shape else None
        mine, others = self.by_draw, other.by_draw
        by_draw = mine - others if mine is not None and others is not None else None
        floor = max(self.floor, other.floor)
        left_out = self.left_out - other.left_out
        return Jackknifed(self.value - other.value, left_out, floor, measured, by_draw).against_zero()

    def against_unpaired(self, other: "Jackknifed") -> Difference | None:
        """Return the difference from a figure of other episodes."""
        if self.error is None or other.error is None:
            return None
        episodes = min(self.games, other.games)
        error = float(np.hypot(self.error, other.error))
        return Difference(self.value - other.value, error, episodes, episodes, min(self.freedom, other.freedom))


def ratio_of_sums(sums: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the ratio over all episodes, and the ratio without each one. Episodes run along the first axis."""
    with np.errstate(invalid="ignore", divide="ignore"):
        rest = counts.sum(0) - counts
        return sums.sum(0) / counts.sum(0), np.where(rest > 0, (sums.sum(0) - sums) / rest, np.nan)


def mean_of_episodes(values: Sequence[float] | np.ndarray, states: int) -> Jackknifed:
    """Return the mean of one figure for each episode. `states` is the number behind all of them together."""
    values = np.asarray(values, float)
    value, left_out = ratio_of_sums(values, np.ones(len(values)))
    return Jackknifed(float(value), left_out, DOUBTED_STATES / states, values[:, None])
