"""From one agent's closed-loop results to its table of `auc`."""

from dataclasses import dataclass

import numpy as np
from typing_extensions import TypedDict

from atari_saliency.analysis.measures import Table
from atari_saliency.analysis.pairs import Comparisons, Pair
from atari_saliency.analysis.statistics import Estimate, mean_over_games
from atari_saliency.core.files import rounded
from atari_saliency.core.settings import Json
from atari_saliency.map_tests.closed_loop import curves, thresholds
from atari_saliency.map_tests.closed_loop.checks import CheckAgainstRanking, check_figures, checks_against_ranking
from atari_saliency.map_tests.closed_loop.curves import AUC
from atari_saliency.map_tests.closed_loop.pointing_records import (
    Mean,
    ObjectShare,
    PerGame,
    PointingSummary,
    PointingSums,
)
from atari_saliency.map_tests.closed_loop.protocol import MAIN, NAME, Protocol, threshold_score
from atari_saliency.map_tests.closed_loop.records import CHANCE, UNDELETED, ClosedLoopResult, PlayedGame
from atari_saliency.map_tests.interface import AgentVerdict, Findings
from atari_saliency.methods.names import CONTROLS

RANDOM_CONTROLS = ("random", "random_foreground")
FURTHER_KEYS: Json = {
    **dict.fromkeys(["rank", "half_score_percent", "consistent", "threshold_percent", "rating"]),
    **dict.fromkeys(["indicative", "recommended", "chance_above_threshold"], False),
    "games": 0,
    "cut": None,
    "effective": None,
    **check_figures(None, ranked=False),
    **PointingSummary(focus=Mean(mean=None, low=None, high=None), empty=None, objects={}),
}


class MeanScores(TypedDict):
    score: float
    clipped: float


@dataclass(frozen=True)
class Played(Findings):
    """Its table is in its own order, best first."""

    protocol: Protocol
    games: int
    distinct_games: int
    undeleted: MeanScores
    chance: MeanScores
    checks: list[CheckAgainstRanking]

    @property
    def by_auc(self) -> Comparisons:
        """The differences are in clipped points, averaged as `auc` is."""
        return self.comparisons[AUC.name]

    def method_of(self, name: str) -> str:
        return self.results[name].provenance.method.name

    @property
    def methods(self) -> list[str]:
        """The rows that have an interval and are no controls, best first."""
        return [name for name, row in self.table.items() if row["rank"] and self.method_of(name) not in CONTROLS]


def played_on(agent: AgentVerdict) -> Played | None:
    findings = agent.findings.get(NAME)
    return findings if isinstance(findings, Played) else None


def played_rows(agent: AgentVerdict) -> Table:
    """The rows with closed-loop games, in the order of those."""
    played = played_on(agent)
    return {name: agent.table[name] for name in (played.table if played else ())}


def summarise_pointing(sums: PointingSums | PointingSummary) -> PointingSummary:
    if not isinstance(sums, PointingSums):
        return sums
    counts = np.array(sums.maps)

    def mean(per_game: PerGame) -> Mean:
        estimate = mean_over_games(np.array(per_game), counts)
        return Mean(mean=estimate.value, low=estimate.low, high=estimate.high)

    objects = {
        kind: ObjectShare(**mean(shares.mass), top=mean(shares.top), screen=mean(shares.screen)["mean"])
        for kind, shares in sums.objects.items()
    }
    return PointingSummary(focus=mean(sums.focus), empty=1 - sum(sums.maps) / sums.states, objects=objects)


def _figures(result: ClosedLoopResult, ranked: bool) -> Json:
    curve = curves.curve(result)
    games = result.of(MAIN)
    undeleted, chance = (float(scores.mean()) for scores in result.baselines(result.seeds()))
    auc = AUC.estimate(result) if ranked else Estimate(None)
    half, consistent = thresholds.half_score(curve) if ranked else (None, None)
    broken = threshold_score(undeleted, chance)
    threshold = thresholds.threshold_percent(curve, broken)
    # A threshold that asks for worse than chance says nothing about a map.
    chance_above = broken is None or chance > broken
    return {
        **dict(zip(AUC.keys, auc, strict=True)),
        **FURTHER_KEYS,
        "indicative": auc.value is not None and auc.low is None,
        "half_score_percent": half,
        "consistent": consistent,
        "threshold_percent": threshold,
        "rating": None if chance_above else thresholds.rating(result.percents(), threshold),
        "chance_above_threshold": chance_above,
        "games": len(result.seeds()),
        "cut": curves.share_cut(games),
        "effective": curves.share_effective(games),
        **check_figures(result, ranked),
        **summarise_pointing(result.pointing),
    }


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


def _recommended(results: dict[str, ClosedLoopResult], ranked: list[str], comparisons: Comparisons) -> list[str]:
    kinds = {name: result.provenance.method.name for name, result in results.items()}
    # Where a control has several rows, its longest one stands for it.
    controls = {kinds[name]: name for name in sorted(results, key=lambda name: len(results[name].seeds()))}
    if not set(RANDOM_CONTROLS) <= controls.keys():
        return []
    methods = [name for name in ranked if kinds[name] not in CONTROLS]
    return comparisons.beating_all(methods, [controls[kind] for kind in RANDOM_CONTROLS])


def _mean_scores(games: list[PlayedGame]) -> MeanScores:
    return MeanScores(
        score=float(np.mean([game.score for game in games])), clipped=float(np.mean([game.clipped for game in games]))
    )


def judge_played(results: dict[str, ClosedLoopResult]) -> Played:
    """All must share one protocol."""
    fullest = max(results.values(), key=lambda result: len(result.of(UNDELETED)))
    undeleted = fullest.of(UNDELETED)
    refusal = curves.refusal(fullest)
    comparisons = AUC.compare({} if refusal else results)
    table = {name: _figures(result, not refusal) for name, result in results.items()}
    ranks = ranks_from_pairs([name for name, row in table.items() if row["auc_low"] is not None], comparisons.pairs)
    for name, rank in ranks.items():
        table[name]["rank"] = rank
    for name in _recommended(results, list(ranks), comparisons):
        table[name]["recommended"] = True
    aucs = {name: row["auc"] for name, row in table.items() if row["auc"] is not None}
    order = sorted(table, key=lambda name: (ranks.get(name, np.inf), aucs.get(name, np.inf)))
    return Played(
        results=results,
        table={name: rounded(table[name]) for name in order},
        comparisons={AUC.name: comparisons},
        refusal=refusal,
        protocol=next(iter(results.values())).provenance.protocol,
        games=len(undeleted),
        distinct_games=len({game.course for game in undeleted}),
        undeleted=rounded(_mean_scores(undeleted)),
        chance=rounded(_mean_scores(fullest.of(CHANCE))),
        checks=rounded(checks_against_ranking(results, aucs, comparisons.pairs)),
    )
