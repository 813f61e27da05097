"""A result's closed-loop episodes as figures: its curve of normalised returns, and the area under it."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from typing_extensions import TypedDict

from atari_saliency.core.files import rounded
from atari_saliency.core.ranks import log_weights
from atari_saliency.core.statistics import (
    FEWEST_EPISODES_FOR_INTERVAL,
    Difference,
    Estimate,
    Jackknifed,
    is_above_zero,
    paired_difference,
    ratio_of_sums,
    relative,
)
from atari_saliency.environments.background import background_refusal
from atari_saliency.evaluation.closed_loop.protocol import MAIN, RAISING_TREATMENTS
from atari_saliency.evaluation.closed_loop.records import CHANCE, UNDELETED, ClosedLoopResult, PlayedEpisode
from atari_saliency.evaluation.metrics import Comparisons, Metric, Pair, compare_pairs

RELATIVE_RANGE = (-0.3, 1.5)
"""Intervals from a few episodes can be twenty times as wide, and would squeeze all else into a line."""
REWARDED_THROUGHOUT = 0.9
"""A share of steps with a reward at which the clipped score says nothing about the play, as in Skiing."""
RATINGS = ((1.0, "very high"), (2.0, "high"), (3.0, "medium"), (4.0, "low"), (float("inf"), "very low"))
"""Figure 5.9 of the thesis. Each band includes its upper bound."""


class CurvePoint(TypedDict):
    """One percentage of a deletion curve."""

    percent: float
    score: float
    relative: float | None
    low: float | None
    high: float | None
    games: int
    clipped: float
    cut: float
    effective: float


CURVE_COLUMNS = tuple(CurvePoint.__annotations__)


def areas(result: ClosedLoopResult, seeds: Sequence[int], test: str = MAIN) -> np.ndarray | None:
    """Each seed's mean clipped score over log percent; None unless all of the protocol's percentages ran."""
    percents = result.provenance.protocol.percentages
    if not set(percents) <= set(result.percents(test)):
        return None
    return log_weights(percents) @ np.stack([result.scores(test, seeds, percent) for percent in percents])


def largest_weight(result: ClosedLoopResult) -> float:
    """Return how much of a seed's area one episode can decide."""
    return float(log_weights(result.provenance.protocol.percentages).max())


def auc(result: ClosedLoopResult, test: str = MAIN) -> Estimate:
    """Return the area under the curve of normalised returns, with its interval."""
    seeds = result.seeds(test)
    per_seed = areas(result, seeds, test)
    if per_seed is None:
        return Estimate(None)
    return relative(per_seed, *result.baselines(seeds), largest_weight(result))


def _jackknifed_auc(result: ClosedLoopResult) -> Jackknifed | None:
    seeds = result.seeds()
    undeleted, chance = result.baselines(seeds)
    per_seed = areas(result, seeds)
    if per_seed is None or (undeleted - chance).sum() <= 0:
        return None
    value, left_out = ratio_of_sums(per_seed - chance, undeleted - chance)
    return Jackknifed(float(value), left_out, floor=largest_weight(result) / len(seeds))


class _RatioOfMeans(Metric):
    """Its jackknife serves only to tell a change between two runs from noise."""

    def estimate(self, result: Any) -> Estimate:
        return auc(result)

    def compare(self, results: Mapping[str, Any]) -> Comparisons:
        return Comparisons(rounded(compare_results(results)))


AUC = _RatioOfMeans(
    "auc",
    "normalised return under deletion; lower is better",
    _jackknifed_auc,
    higher_is_better=False,
    range=(-np.inf, np.inf),
    caption="Auc is the normalised return when the map's top pixels are deleted; lower is better.",
    leads=True,
    brief=True,
    marks=("recommended",),
    view=RELATIVE_RANGE,
)


def compare_results(results: Mapping[str, ClosedLoopResult], test: str = MAIN) -> list[Pair]:
    """Compare every pair with enough common seeds. Differences are in clipped points, averaged as `auc` is."""
    seeds = {name: result.seeds(test) for name, result in results.items()}
    per_seed = {name: areas(result, seeds[name], test) for name, result in results.items()}

    def lead(first: str, second: str) -> Difference | None:
        areas_of_first, other = per_seed[first], per_seed[second]
        common, in_first, in_second = np.intersect1d(seeds[first], seeds[second], return_indices=True)
        if areas_of_first is None or other is None or len(common) < FEWEST_EPISODES_FOR_INTERVAL:
            return None
        sign = 1 if test in RAISING_TREATMENTS else -1
        undeleted, chance = results[first].baselines(common.tolist())
        # The floor of the intervals: one episode that goes all the way between undeleted and chance at one percentage.
        one_episode = largest_weight(results[first]) * max(
            float(results[first].clips_rewards), float((undeleted - chance).mean()), 1e-9
        )
        return paired_difference(sign * (areas_of_first[in_first] - other[in_second]), one_episode)

    return compare_pairs(list(results), lead)


def curve(result: ClosedLoopResult, test: str = MAIN) -> list[CurvePoint]:
    """Return one test's deletion curve."""
    seeds = result.seeds(test)
    points = []
    for percent in result.percents(test):
        episodes = result.of(test, percent)
        estimate = relative(result.scores(test, seeds, percent), *result.baselines(seeds))
        points.append(
            CurvePoint(
                percent=percent,
                score=float(np.mean([episode.score for episode in episodes])),
                relative=estimate.value,
                low=estimate.low,
                high=estimate.high,
                games=len(episodes),
                clipped=float(np.mean([episode.clipped for episode in episodes])),
                cut=share_cut(episodes),
                effective=share_effective(episodes),
            )
        )
    return points


def share_cut(episodes: list[PlayedEpisode]) -> float:
    """Return the share of the episodes that the step limit cut."""
    return float(np.mean([episode.end == "limit" for episode in episodes]))


def share_effective(episodes: list[PlayedEpisode]) -> float:
    """Return the mean share of the chosen pixels that deletion really changed."""
    return float(np.mean([episode.effective or 0 for episode in episodes]))


def score_name(result: ClosedLoopResult) -> str:
    """Return the words for the return that this result compares."""
    return "clipped return" if result.clips_rewards else "return"


def refusal(result: ClosedLoopResult) -> str | None:
    """Why the result's baselines cannot carry a ranking, or None if they can."""
    episodes = result.of(UNDELETED)
    if len(episodes) == 1:
        return "one episode cannot show that the agent beats a random policy; raise protocol.games"
    is_throughout = all(
        abs(episode.clipped) > REWARDED_THROUGHOUT * episode.steps for episode in (*episodes, *result.of(CHANCE))
    )
    if is_throughout and result.clips_rewards:
        return (
            "nearly every step in this environment is rewarded or penalised, so the clipped return only counts steps; "
            "the decisions test and the twin test need no return"
        )
    if reason := background_refusal(
        result.off_background, "protocol.step_limit and protocol.lead_in", "protocol.fill to `donor`"
    ):
        return reason
    undeleted, chance = result.baselines(result.seeds(UNDELETED))
    reasons = []
    if not is_above_zero(undeleted - chance):
        reasons.append(
            f"the agent does not clearly beat a random policy ({score_name(result)} {undeleted.mean():.1f} against "
            f"{chance.mean():.1f} over {len(episodes)} episodes), so deletion has nothing to take; train it "
            "further, or play more or longer episodes"
        )
    distinct = len({episode.course for episode in episodes})
    if distinct <= len(episodes) / 2:
        reasons.append(
            f"its own episodes mostly repeat ({distinct} distinct among {len(episodes)}), so an interval would "
            "describe a handful of trajectories; raise protocol.random_share or protocol.step_limit"
        )
    return "; and ".join(reasons) or None


def threshold_percent(curve: Sequence[CurvePoint], threshold_score: float | None) -> float | None:
    """Return the first percentage at which the mean clipped return is at most the threshold's."""
    if threshold_score is None:
        return None
    return next((point["percent"] for point in curve if point["clipped"] <= threshold_score), None)


def rating(percents: Sequence[float], threshold: float | None) -> str | None:
    """Return the thesis's rating, or None where the grid of percentages is too coarse to tell."""
    reached = float("inf") if threshold is None else threshold
    missed = max((percent for percent in percents if percent < reached), default=0.0)
    upper, name = next(band for band in RATINGS if band[0] > missed)
    return name if reached <= upper else None


def half_score(curve: Sequence[CurvePoint]) -> tuple[float | None, bool | None]:
    """Return the first percentage that halves the normalised return, and whether all later ones do too."""
    fallen = [point["relative"] is not None and point["relative"] <= 0.5 for point in curve]
    if not any(fallen):
        return None, None
    first = fallen.index(True)
    return curve[first]["percent"], all(fallen[first:]) if first + 1 < len(curve) else None
