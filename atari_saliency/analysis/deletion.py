"""A row's closed-loop games as figures: its curve of relative scores, and the area under it."""

from collections.abc import Sequence

import numpy as np
from typing_extensions import TypedDict

from atari_saliency.analysis.statistics import ALPHA, Estimate, log_weights, paired_p, relative
from atari_saliency.results.protocol import MAIN
from atari_saliency.results.rows import UNDELETED, PlayedGame, Row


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
    undeleted, chance = row.baselines(row.seeds(UNDELETED))
    reasons = []
    if undeleted.mean() <= chance.mean() or paired_p(undeleted - chance) > ALPHA:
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
