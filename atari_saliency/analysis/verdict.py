"""From rows of games to the ranking. report/sentences.py puts it into words."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np
from typing_extensions import TypedDict

from atari_saliency.analysis import deletion, thresholds
from atari_saliency.analysis.agreement import Agreement
from atari_saliency.analysis.checks import CheckAgainstRanking, RowChecks, checks_against_ranking, row_checks
from atari_saliency.analysis.pairs import Pair, compare_pairs, separated
from atari_saliency.analysis.pointing import summarise_pointing
from atari_saliency.analysis.statistics import Estimate
from atari_saliency.core.files import rounded
from atari_saliency.methods.names import CONTROLS
from atari_saliency.results.pointing import PointingSummary
from atari_saliency.results.protocol import MAIN, THRESHOLD, Protocol
from atari_saliency.results.rows import CHANCE, UNDELETED, PlayedGame, Row, Study


class Summary(RowChecks, PointingSummary):
    """A line of the verdict's table. docs/verdict.md explains each key."""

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
    samples: int | None
    passes: float
    cut: float
    effective: float
    method: str
    control: bool
    borrowed: bool


Table = dict[str, Summary]
"""By the rows' names, best first."""


class MeanScores(TypedDict):
    score: float
    clipped: float


@dataclass(frozen=True)
class AgentVerdict:
    checksum: str
    game: str
    games: int
    distinct_games: int
    undeleted: MeanScores
    chance: MeanScores
    refusal: str | None
    table: Table
    pairs: list[Pair]
    checks: list[CheckAgainstRanking]
    agreement: list[Agreement]
    rows: dict[str, Row]
    protocol: Protocol


Verdict = dict[str, AgentVerdict]


def _summary(row: Row, ranked: bool, borrowed: bool) -> Summary:
    curve = deletion.curve(row)
    games = row.of(MAIN)
    undeleted, chance = (float(scores.mean()) for scores in row.baselines(row.seeds()))
    auc = deletion.auc(row) if ranked else Estimate(None)
    half, consistent = thresholds.half_score(curve) if ranked else (None, None)
    threshold = thresholds.threshold_percent(curve, undeleted)
    method = row.provenance.method.name
    return Summary(
        rank=None,
        auc=auc.value,
        auc_low=auc.low,
        auc_high=auc.high,
        indicative=auc.value is not None and auc.low is None,
        recommended=False,
        half_score_percent=half,
        consistent=consistent,
        threshold_percent=threshold,
        rating=thresholds.rating(row.percents(), threshold) if undeleted > 0 else None,
        chance_above_threshold=chance > THRESHOLD * undeleted,
        games=len(row.seeds()),
        samples=row.samples,
        passes=row.passes,
        cut=deletion.share_cut(games),
        effective=deletion.share_effective(games),
        method=method,
        control=method in CONTROLS,
        borrowed=borrowed,
        **row_checks(row, ranked),
        **summarise_pointing(row.pointing),
    )


def _ranked(table: Table, pairs: list[Pair]) -> Table:
    aucs = [summary["auc"] for summary in table.values() if summary["auc"] is not None]
    for name, summary in table.items():
        if summary["auc"] is not None:
            summary["rank"] = 1 + sum(other < summary["auc"] - 1e-12 for other in aucs)
        beaten = {table[worse]["method"] for better, worse in separated(pairs) if better == name}
        summary["recommended"] = not summary["control"] and {"random", "random_foreground"} <= beaten
    return dict(sorted(table.items(), key=lambda item: item[1]["rank"] or len(table) + 1))


def _mean_scores(games: list[PlayedGame]) -> MeanScores:
    return MeanScores(
        score=float(np.mean([game.score for game in games])), clipped=float(np.mean([game.clipped for game in games]))
    )


def judge_agent(
    rows: dict[str, Row], agreement: list[Agreement] | None = None, borrowed: Collection[str] = ()
) -> AgentVerdict:
    """All rows must share one protocol."""
    fullest = max(rows.values(), key=lambda row: len(row.of(UNDELETED)))
    undeleted = fullest.of(UNDELETED)
    refusal = deletion.refusal(fullest)
    pairs = [] if refusal else compare_pairs(rows)
    table = _ranked({name: _summary(row, not refusal, name in borrowed) for name, row in rows.items()}, pairs)
    aucs = {name: summary["auc"] for name, summary in table.items() if summary["auc"] is not None}
    return AgentVerdict(
        checksum=fullest.provenance.agent.checksum,
        game=fullest.game,
        games=len(undeleted),
        distinct_games=len({game.course for game in undeleted}),
        undeleted=rounded(_mean_scores(undeleted)),
        chance=rounded(_mean_scores(fullest.of(CHANCE))),
        refusal=refusal,
        table=rounded(table),
        pairs=rounded(pairs),
        checks=rounded(checks_against_ranking(rows, aucs, pairs)),
        agreement=rounded(agreement or []),
        rows=rows,
        protocol=next(iter(rows.values())).provenance.protocol,
    )


def judge(
    study: Study,
    agreements: Mapping[str, list[Agreement]] | None = None,
    borrowed: Mapping[str, Collection[str]] | None = None,
) -> Verdict:
    return {
        agent: judge_agent(rows, (agreements or {}).get(agent), (borrowed or {}).get(agent, ()))
        for agent, rows in study.items()
    }
