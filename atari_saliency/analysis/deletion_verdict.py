"""From one agent's closed-loop rows to its table of `auc`."""

from dataclasses import dataclass

import numpy as np
from typing_extensions import TypedDict

from atari_saliency.analysis import deletion, thresholds
from atari_saliency.analysis.checks import CheckAgainstRanking, RowChecks, checks_against_ranking, row_checks
from atari_saliency.analysis.pairs import Comparisons, Pair
from atari_saliency.analysis.pointing import summarise_pointing
from atari_saliency.analysis.statistics import Estimate
from atari_saliency.core.files import rounded
from atari_saliency.methods.names import CONTROLS
from atari_saliency.results.pointing import Mean, PointingSummary
from atari_saliency.results.protocol import MAIN, Protocol, threshold_score
from atari_saliency.results.rows import CHANCE, UNDELETED, PlayedGame, Row

RANDOM_CONTROLS = ("random", "random_foreground")


class DeletionFigures(RowChecks, PointingSummary):
    """docs/verdict.md explains each key."""

    rank: int | None
    auc: float | None
    auc_low: float | None
    auc_high: float | None
    indicative: bool
    recommended: bool
    half_score_percent: float | None
    consistent: bool | None
    threshold_percent: float | None
    rating: str | None
    chance_above_threshold: bool
    games: int
    cut: float | None
    effective: float | None


class MeanScores(TypedDict):
    score: float
    clipped: float


@dataclass(frozen=True)
class DeletionVerdict:
    protocol: Protocol
    games: int
    distinct_games: int
    undeleted: MeanScores
    chance: MeanScores
    refusal: str | None
    table: dict[str, DeletionFigures]
    """Best first."""
    comparisons: Comparisons
    """The differences are in clipped points, averaged as `auc` is."""
    checks: list[CheckAgainstRanking]
    rows: dict[str, Row]

    def method_of(self, name: str) -> str:
        return self.rows[name].provenance.method.name

    @property
    def methods(self) -> list[str]:
        """The rows that have an interval and are no controls, best first."""
        return [name for name, row in self.table.items() if row["rank"] and self.method_of(name) not in CONTROLS]


def no_deletion_figures() -> DeletionFigures:
    return DeletionFigures(
        rank=None,
        auc=None,
        auc_low=None,
        auc_high=None,
        indicative=False,
        recommended=False,
        half_score_percent=None,
        consistent=None,
        threshold_percent=None,
        rating=None,
        chance_above_threshold=False,
        games=0,
        cut=None,
        effective=None,
        **row_checks(None, ranked=False),
        focus=Mean(mean=None, low=None, high=None),
        empty=None,
        objects={},
    )


def _figures(row: Row, ranked: bool) -> DeletionFigures:
    curve = deletion.curve(row)
    games = row.of(MAIN)
    undeleted, chance = (float(scores.mean()) for scores in row.baselines(row.seeds()))
    auc = deletion.auc(row) if ranked else Estimate(None)
    half, consistent = thresholds.half_score(curve) if ranked else (None, None)
    broken = threshold_score(undeleted, chance)
    threshold = thresholds.threshold_percent(curve, broken)
    # A threshold that asks for worse than chance says nothing about a map.
    chance_above = broken is None or chance > broken
    return DeletionFigures(
        rank=None,
        auc=auc.value,
        auc_low=auc.low,
        auc_high=auc.high,
        indicative=auc.value is not None and auc.low is None,
        recommended=False,
        half_score_percent=half,
        consistent=consistent,
        threshold_percent=threshold,
        rating=None if chance_above else thresholds.rating(row.percents(), threshold),
        chance_above_threshold=chance_above,
        games=len(row.seeds()),
        cut=deletion.share_cut(games),
        effective=deletion.share_effective(games),
        **row_checks(row, ranked),
        **summarise_pointing(row.pointing),
    )


def ranks_from_pairs(names: list[str], pairs: list[Pair]) -> dict[str, int]:
    """No row stands below one that it beats on their common seeds.

    Rows with different numbers of games can beat each other in a circle. Those share a rank.
    """
    reaches = np.eye(len(names), dtype=bool)
    for pair in pairs:
        if pair["better"] in names and pair["worse"] in names:
            better, worse = names.index(pair["better"]), names.index(pair["worse"])
            reaches[better, worse] = True
            reaches[worse, better] = pair["difference"] < 1e-12
    for through in range(len(names)):
        reaches |= reaches[:, [through]] & reaches[[through]]
    return dict(zip(names, (1 + (reaches & ~reaches.T).sum(0)).tolist(), strict=True))


def _recommended(rows: dict[str, Row], ranked: list[str], comparisons: Comparisons) -> list[str]:
    kinds = {name: row.provenance.method.name for name, row in rows.items()}
    # Where a control has several rows, its longest one stands for it.
    controls = {kinds[name]: name for name in sorted(rows, key=lambda name: len(rows[name].seeds()))}
    if not set(RANDOM_CONTROLS) <= controls.keys():
        return []
    methods = [name for name in ranked if kinds[name] not in CONTROLS]
    return comparisons.beating_all(methods, [controls[kind] for kind in RANDOM_CONTROLS])


def _mean_scores(games: list[PlayedGame]) -> MeanScores:
    return MeanScores(
        score=float(np.mean([game.score for game in games])), clipped=float(np.mean([game.clipped for game in games]))
    )


def judge_rows(rows: dict[str, Row]) -> DeletionVerdict:
    """All rows must share one protocol."""
    fullest = max(rows.values(), key=lambda row: len(row.of(UNDELETED)))
    undeleted = fullest.of(UNDELETED)
    refusal = deletion.refusal(fullest)
    pairs = [] if refusal else deletion.compare_rows(rows)
    comparisons = Comparisons(rounded(pairs))
    table = {name: _figures(row, not refusal) for name, row in rows.items()}
    ranks = ranks_from_pairs([name for name, figures in table.items() if figures["auc_low"] is not None], pairs)
    for name, rank in ranks.items():
        table[name]["rank"] = rank
    for name in _recommended(rows, list(ranks), comparisons):
        table[name]["recommended"] = True
    aucs = {name: figures["auc"] for name, figures in table.items() if figures["auc"] is not None}
    order = sorted(table, key=lambda name: (ranks.get(name, np.inf), aucs.get(name, np.inf)))
    return DeletionVerdict(
        protocol=next(iter(rows.values())).provenance.protocol,
        games=len(undeleted),
        distinct_games=len({game.course for game in undeleted}),
        undeleted=rounded(_mean_scores(undeleted)),
        chance=rounded(_mean_scores(fullest.of(CHANCE))),
        refusal=refusal,
        table={name: rounded(table[name]) for name in order},
        comparisons=comparisons,
        checks=rounded(checks_against_ranking(rows, aucs, pairs)),
        rows=rows,
    )
