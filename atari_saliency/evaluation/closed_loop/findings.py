"""Turn one agent's closed-loop results into its table of `auc`, and set the further checks beside that."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from typing_extensions import TypedDict

from atari_saliency.core.files import rounded
from atari_saliency.core.ranks import log_weights, mean_rank_correlation
from atari_saliency.core.settings import Json
from atari_saliency.core.statistics import FEWEST_METHODS, Estimate, mean_over_episodes
from atari_saliency.evaluation.closed_loop import curves
from atari_saliency.evaluation.closed_loop.curves import AUC, auc, compare_results
from atari_saliency.evaluation.closed_loop.protocol import (
    MAIN,
    RAISING_TREATMENTS,
    TREATMENT_NAMES,
    Protocol,
    threshold_score,
)
from atari_saliency.evaluation.closed_loop.records import (
    CHANCE,
    UNDELETED,
    ClosedLoopResult,
    Mean,
    ObjectShare,
    Offline,
    PerEpisode,
    PlayedEpisode,
    PointingSummary,
    PointingSums,
)
from atari_saliency.evaluation.metrics import Comparisons, Findings, Pair, separated
from atari_saliency.methods.registry import CONTROLS

CHECKS = [test for test in TREATMENT_NAMES if test != MAIN]
FLAG_CORRELATION = 0.5
OfflineMeasure = Literal["drop", "actions_changed"]
OFFLINE_MEASURES: tuple[OfflineMeasure, ...] = ("drop", "actions_changed")
RANDOM_CONTROLS = ("random", "random_foreground")


class CheckAgainstRanking(TypedDict):
    """How far another test orders the methods as the main one does."""

    test: str
    measure: str
    methods: int
    rank_correlation: float | None
    reversed: list[list[str]]
    """The ranking's separated pairs, better first, that this check orders the other way."""
    reversed_and_separated: list[list[str]] | None
    """Those that it separates too. Offline measures have no test."""


def offline_area(result: ClosedLoopResult | None, test: str, measure: OfflineMeasure) -> float | None:
    """An offline curve's mean over log percent."""
    if result is None:
        return None
    points = {point.percent: getattr(point, measure) for point in result.offline.curves.get(test, [])}
    percents = result.provenance.protocol.percentages
    return float(log_weights(percents) @ [points[percent] for percent in percents]) if points else None


def check_figures(result: ClosedLoopResult | None, ranked: bool) -> Json:
    """Return a result's figures in the tests beside the main one."""
    checks = {}
    for test in CHECKS:
        estimate = auc(result, test) if result and ranked else Estimate(None)
        changed = offline_area(result, test, "actions_changed")
        checks[test] = {**dict(zip(AUC.keys, estimate, strict=True)), "offline_actions_changed": changed}
    offline = result.offline if result else Offline(curves={})
    return {
        "offline_drop": offline_area(result, MAIN, "drop"),
        "offline_actions_changed": offline_area(result, MAIN, "actions_changed"),
        "checks": checks,
        "randomisation": offline.randomisation[-1].correlation if offline.randomisation else None,
        "stability": offline.stability.correlation if offline.stability else None,
    }


def _against_ranking(
    test: str, measure: str, badness: dict[str, float | None], aucs: dict[str, float], pairs: list[Pair]
) -> CheckAgainstRanking:
    """Say how an order of methods, the lowest best, relates to the main one."""
    known = {name: value for name, value in badness.items() if value is not None and name in aucs}
    correlation = None
    if len(known) >= FEWEST_METHODS:
        correlation = mean_rank_correlation(
            np.array([list(known.values())]), np.array([[aucs[name] for name in known]])
        )
    reversed_pairs = [
        [better, worse]
        for better, worse in sorted(separated(pairs))
        if better in known and worse in known and known[better] > known[worse]
    ]
    return CheckAgainstRanking(
        test=test,
        measure=measure,
        methods=len(known),
        rank_correlation=correlation,
        reversed=reversed_pairs,
        reversed_and_separated=None,
    )


def checks_against_ranking(
    results: dict[str, ClosedLoopResult], aucs: dict[str, float], pairs: list[Pair]
) -> list[CheckAgainstRanking]:
    """Return one entry for each further test that at least two ranked methods have."""
    entries = []
    for test in TREATMENT_NAMES:
        sign = -1 if test in RAISING_TREATMENTS else 1
        if test != MAIN:
            values = {name: auc(result, test).value for name, result in results.items()}
            badness = {name: value and sign * value for name, value in values.items()}
            entry = _against_ranking(test, "closed_loop", badness, aucs, pairs)
            of_check = separated(compare_results(results, test))
            entry["reversed_and_separated"] = [pair for pair in entry["reversed"] if (pair[1], pair[0]) in of_check]
            entries.append(entry)
        for measure in OFFLINE_MEASURES:
            values = {name: offline_area(result, test, measure) for name, result in results.items()}
            badness = {name: value and -sign * value for name, value in values.items()}
            entries.append(_against_ranking(test, f"offline_{measure}", badness, aucs, pairs))
    return [entry for entry in entries if entry["methods"] >= 2]


CLOSED_LOOP_KEYS: Json = {
    **dict.fromkeys(["rank", "half_score_percent", "consistent", "threshold_percent", "rating"]),
    **dict.fromkeys(["indicative", "recommended", "chance_above_threshold"], False),
    "games": 0,
    "cut": None,
    "effective": None,
    **check_figures(None, ranked=False),
    **PointingSummary(focus=Mean(mean=None, low=None, high=None), empty=None, objects={}),
}


class MeanScores(TypedDict):
    """A mean return, and the mean return of clipped rewards."""

    score: float
    clipped: float


@dataclass(frozen=True)
class ClosedLoopFindings(Findings):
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


def summarise_pointing(sums: PointingSums | PointingSummary) -> PointingSummary:
    """Turn each episode's sums of where maps point into means with intervals."""
    if not isinstance(sums, PointingSums):
        return sums
    counts = np.array(sums.maps)

    def mean(per_episode: PerEpisode) -> Mean:
        estimate = mean_over_episodes(np.array(per_episode), counts)
        return Mean(mean=estimate.value, low=estimate.low, high=estimate.high)

    objects = {
        kind: ObjectShare(**mean(shares.mass), top=mean(shares.top), screen=mean(shares.screen)["mean"])
        for kind, shares in sums.objects.items()
    }
    return PointingSummary(focus=mean(sums.focus), empty=1 - sum(sums.maps) / sums.states, objects=objects)


def _figures(result: ClosedLoopResult, ranked: bool) -> Json:
    curve = curves.curve(result)
    episodes = result.of(MAIN)
    undeleted, chance = (float(scores.mean()) for scores in result.baselines(result.seeds()))
    auc = AUC.estimate(result) if ranked else Estimate(None)
    half, consistent = curves.half_score(curve) if ranked else (None, None)
    broken = threshold_score(undeleted, chance)
    threshold = curves.threshold_percent(curve, broken)
    # A threshold that asks for worse than chance says nothing about a map.
    chance_above = broken is None or chance > broken
    return {
        **dict(zip(AUC.keys, auc, strict=True)),
        **CLOSED_LOOP_KEYS,
        "indicative": auc.value is not None and auc.low is None,
        "half_score_percent": half,
        "consistent": consistent,
        "threshold_percent": threshold,
        "rating": None if chance_above else curves.rating(result.percents(), threshold),
        "chance_above_threshold": chance_above,
        "games": len(result.seeds()),
        "cut": curves.share_cut(episodes),
        "effective": curves.share_effective(episodes),
        **check_figures(result, ranked),
        **summarise_pointing(result.pointing),
    }


def ranks_from_pairs(names: list[str], pairs: list[Pair]) -> dict[str, int]:
    """Rank rows so that none stands below one that it beats on their common seeds.

    Rows with different numbers of episodes can beat each other in a circle. Those share a rank.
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


def _mean_scores(episodes: list[PlayedEpisode]) -> MeanScores:
    return MeanScores(
        score=float(np.mean([episode.score for episode in episodes])),
        clipped=float(np.mean([episode.clipped for episode in episodes])),
    )


def judge_played(results: dict[str, ClosedLoopResult]) -> ClosedLoopFindings:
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
    return ClosedLoopFindings(
        results=results,
        table={name: rounded(table[name]) for name in order},
        comparisons={AUC.name: comparisons},
        refusal=refusal,
        protocol=next(iter(results.values())).provenance.protocol,
        games=len(undeleted),
        distinct_games=len({episode.course for episode in undeleted}),
        undeleted=rounded(_mean_scores(undeleted)),
        chance=rounded(_mean_scores(fullest.of(CHANCE))),
        checks=rounded(checks_against_ranking(results, aucs, comparisons.pairs)),
    )
