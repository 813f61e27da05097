"""Set the further checks beside the main ranking: where they disagree, and how well offline figures predict it."""

from typing import Literal

import numpy as np
from typing_extensions import TypedDict

from atari_saliency.analysis.deletion import auc, compare_rows
from atari_saliency.analysis.pairs import Pair, separated
from atari_saliency.analysis.statistics import Estimate, log_weights
from atari_saliency.results.protocol import MAIN, RAISING_TREATMENTS, TREATMENT_NAMES
from atari_saliency.results.ranks import mean_rank_correlation
from atari_saliency.results.rows import Row

CHECKS = [test for test in TREATMENT_NAMES if test != MAIN]
FEWEST_METHODS = 4
"""A rank correlation over fewer methods says nothing."""
FLAG_CORRELATION = 0.5
OfflineMeasure = Literal["drop", "actions_changed"]
OFFLINE_MEASURES: tuple[OfflineMeasure, ...] = ("drop", "actions_changed")


class CheckFigures(TypedDict):
    auc: float | None
    auc_low: float | None
    auc_high: float | None
    offline_actions_changed: float | None


class RowChecks(TypedDict):
    offline_drop: float | None
    offline_actions_changed: float | None
    checks: dict[str, CheckFigures]
    randomisation: float | None
    stability: float | None


class CheckAgainstRanking(TypedDict):
    test: str
    measure: str
    methods: int
    rank_correlation: float | None
    reversed: list[list[str]]
    """The ranking's separated pairs, better first, that this check orders the other way."""
    reversed_and_separated: list[list[str]] | None
    """Those that it separates too. Offline measures have no test."""


def offline_area(row: Row | None, test: str, measure: OfflineMeasure) -> float | None:
    """An offline curve's mean over log percent."""
    if row is None:
        return None
    points = {point.percent: getattr(point, measure) for point in row.offline.curves.get(test, [])}
    percents = row.provenance.protocol.percentages
    return float(log_weights(percents) @ [points[percent] for percent in percents]) if points else None


def row_checks(row: Row | None, ranked: bool) -> RowChecks:
    checks = {}
    for test in CHECKS:
        value, low, high = auc(row, test) if row and ranked else Estimate(None)
        changed = offline_area(row, test, "actions_changed")
        checks[test] = CheckFigures(auc=value, auc_low=low, auc_high=high, offline_actions_changed=changed)
    return RowChecks(
        offline_drop=offline_area(row, MAIN, "drop"),
        offline_actions_changed=offline_area(row, MAIN, "actions_changed"),
        checks=checks,
        randomisation=row.offline.randomisation[-1].correlation if row and row.offline.randomisation else None,
        stability=row.offline.stability.correlation if row and row.offline.stability else None,
    )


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
    rows: dict[str, Row], aucs: dict[str, float], pairs: list[Pair]
) -> list[CheckAgainstRanking]:
    """One entry per check that at least two ranked methods have."""
    entries = []
    for test in TREATMENT_NAMES:
        sign = -1 if test in RAISING_TREATMENTS else 1
        if test != MAIN:
            values = {name: auc(row, test).value for name, row in rows.items()}
            badness = {name: value and sign * value for name, value in values.items()}
            entry = _against_ranking(test, "closed_loop", badness, aucs, pairs)
            own = separated(compare_rows(rows, test))
            entry["reversed_and_separated"] = [pair for pair in entry["reversed"] if (pair[1], pair[0]) in own]
            entries.append(entry)
        for measure in OFFLINE_MEASURES:
            values = {name: offline_area(row, test, measure) for name, row in rows.items()}
            badness = {name: value and -sign * value for name, value in values.items()}
            entries.append(_against_ranking(test, f"offline_{measure}", badness, aucs, pairs))
    return [entry for entry in entries if entry["methods"] >= 2]
