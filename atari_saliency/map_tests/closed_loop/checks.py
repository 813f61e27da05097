"""Set the further checks beside the main ranking: where they disagree, and how well offline figures predict it."""

from typing import Literal

import numpy as np
from typing_extensions import TypedDict

from atari_saliency.analysis.pairs import Pair, separated
from atari_saliency.analysis.statistics import FEWEST_METHODS, Estimate
from atari_saliency.core.settings import Json
from atari_saliency.map_tests.closed_loop.curves import AUC, auc, compare_results
from atari_saliency.map_tests.closed_loop.protocol import MAIN, RAISING_TREATMENTS, TREATMENT_NAMES
from atari_saliency.map_tests.closed_loop.records import ClosedLoopResult, Offline
from atari_saliency.results.ranks import log_weights, mean_rank_correlation

CHECKS = [test for test in TREATMENT_NAMES if test != MAIN]
FLAG_CORRELATION = 0.5
OfflineMeasure = Literal["drop", "actions_changed"]
OFFLINE_MEASURES: tuple[OfflineMeasure, ...] = ("drop", "actions_changed")


class CheckAgainstRanking(TypedDict):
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
    """How an order of methods, lowest best, relates to the main one."""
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
    """One entry per check that at least two ranked methods have."""
    entries = []
    for test in TREATMENT_NAMES:
        sign = -1 if test in RAISING_TREATMENTS else 1
        if test != MAIN:
            values = {name: auc(result, test).value for name, result in results.items()}
            badness = {name: value and sign * value for name, value in values.items()}
            entry = _against_ranking(test, "closed_loop", badness, aucs, pairs)
            own = separated(compare_results(results, test))
            entry["reversed_and_separated"] = [pair for pair in entry["reversed"] if (pair[1], pair[0]) in own]
            entries.append(entry)
        for measure in OFFLINE_MEASURES:
            values = {name: offline_area(result, test, measure) for name, result in results.items()}
            badness = {name: value and -sign * value for name, value in values.items()}
            entries.append(_against_ranking(test, f"offline_{measure}", badness, aucs, pairs))
    return [entry for entry in entries if entry["methods"] >= 2]
