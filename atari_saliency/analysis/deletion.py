"""A row's closed-loop games as figures: its curve of relative scores, and the area under it."""

from collections.abc import Sequence

import numpy as np
from typing_extensions import TypedDict

from atari_saliency.analysis.decisions import background_refusal
from atari_saliency.analysis.pairs import Pair, compare_pairs
from atari_saliency.analysis.statistics import (
    FEWEST_GAMES,
    Difference,
    Estimate,
    is_above_zero,
    log_weights,
    paired_difference,
    relative,
)
from atari_saliency.results.protocol import MAIN, RAISING_TREATMENTS
from atari_saliency.results.rows import CHANCE, UNDELETED, PlayedGame, Row

REWARDED_THROUGHOUT = 0.9
"""A share of steps with a reward at which the clipped score says nothing about the play, as in Skiing."""


class CurvePoint(TypedDict):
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


def areas(row: Row, seeds: Sequence[int], test: str = MAIN) -> np.ndarray | None:
    """Each seed's mean clipped score over log percent; None unless all of the protocol's percentages ran."""
    percents = row.provenance.protocol.percentages
    if not set(percents) <= set(row.percents(test)):
        return None
    return log_weights(percents) @ np.stack([row.scores(test, seeds, percent) for percent in percents])


def largest_weight(row: Row) -> float:
    """How much of a seed's area one game can decide."""
    return float(log_weights(row.provenance.protocol.percentages).max())


def auc(row: Row, test: str = MAIN) -> Estimate:
    seeds = row.seeds(test)
    per_seed = areas(row, seeds, test)
    if per_seed is None:
        return Estimate(None)
    return relative(per_seed, *row.baselines(seeds), largest_weight(row))


def compare_rows(rows: dict[str, Row], test: str = MAIN) -> list[Pair]:
    """Every pair with enough common seeds. Differences are in clipped points, averaged as `auc` is."""
    seeds = {name: row.seeds(test) for name, row in rows.items()}
    per_seed = {name: areas(row, seeds[name], test) for name, row in rows.items()}

    def lead(first: str, second: str) -> Difference | None:
        own, other = per_seed[first], per_seed[second]
        common, in_first, in_second = np.intersect1d(seeds[first], seeds[second], return_indices=True)
        if own is None or other is None or len(common) < FEWEST_GAMES:
            return None
        sign = 1 if test in RAISING_TREATMENTS else -1
        undeleted, chance = rows[first].baselines(common.tolist())
        # The floor of the intervals: one game that goes all the way between undeleted and chance at one percentage.
        one_game = largest_weight(rows[first]) * max(1.0, float((undeleted - chance).mean()))
        return paired_difference(sign * (own[in_first] - other[in_second]), one_game)

    return compare_pairs(list(rows), lead)


def curve(row: Row, test: str = MAIN) -> list[CurvePoint]:
    seeds = row.seeds(test)
    points = []
    for percent in row.percents(test):
        games = row.of(test, percent)
        estimate = relative(row.scores(test, seeds, percent), *row.baselines(seeds))
        points.append(
            CurvePoint(
                percent=percent,
                score=float(np.mean([game.score for game in games])),
                relative=estimate.value,
                low=estimate.low,
                high=estimate.high,
                games=len(games),
                clipped=float(np.mean([game.clipped for game in games])),
                cut=share_cut(games),
                effective=share_effective(games),
            )
        )
    return points


def share_cut(games: list[PlayedGame]) -> float:
    return float(np.mean([game.end == "limit" for game in games]))


def share_effective(games: list[PlayedGame]) -> float:
    return float(np.mean([game.effective or 0 for game in games]))


def refusal(row: Row) -> str | None:
    """Why the row's baselines cannot carry a ranking, or None if they can."""
    games = row.of(UNDELETED)
    if len(games) == 1:
        return "one undeleted game cannot show that the agent beats chance; raise protocol.games"
    if all(abs(game.clipped) > REWARDED_THROUGHOUT * game.steps for game in (*games, *row.of(CHANCE))):
        return (
            "nearly every step of this game is rewarded or penalised, so the clipped score only counts steps; "
            "the decisions test and the twin test need no score"
        )
    if reason := background_refusal(row.off_background, "protocol.step_limit and protocol.lead_in"):
        return reason
    undeleted, chance = row.baselines(row.seeds(UNDELETED))
    reasons = []
    if not is_above_zero(undeleted - chance):
        reasons.append(
            f"the agent does not clearly beat chance (clipped score {undeleted.mean():.1f} against {chance.mean():.1f} "
            f"over {len(games)} games), so deletion has no score to take away; train it further, or "
            "play more or longer games"
        )
    distinct = len({game.course for game in games})
    if distinct <= len(games) / 2:
        reasons.append(
            f"its undeleted games mostly repeat ({distinct} distinct among {len(games)}), so an interval would "
            "describe a handful of trajectories; raise protocol.random_share or protocol.step_limit"
        )
    return "; and ".join(reasons) or None
