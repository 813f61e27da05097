"""Set the further checks beside the main ranking: where they disagree, and how well offline figures predict it."""

from typing import Any

import numpy as np

from atari_saliency.evaluation.pairs import Pair, compare_pairs, separated
from atari_saliency.evaluation.trials.pointing import agreement
from atari_saliency.evaluation.trials.protocol import MAIN
from atari_saliency.evaluation.trials.rows import Row
from atari_saliency.evaluation.trials.statistics import log_weights
from atari_saliency.evaluation.trials.treatments import TREATMENTS

CHECKS = [test for test in TREATMENTS if test != MAIN]
FEWEST_METHODS = 4
"""A rank correlation over fewer methods says nothing."""
FLAG_CORRELATION = 0.5


def offline_area(row: Row, test: str, measure: str) -> float | None:
    """An offline curve's mean over log percent."""
    points = {point["percent"]: point[measure] for point in row.about["offline"]["curves"].get(test, [])}
    percents = row.about["protocol"]["percentages"]
    return float(log_weights(percents) @ [points[percent] for percent in percents]) if points else None


def row_evidence(row: Row, ranked: bool) -> dict[str, Any]:
    offline, checks = row.about["offline"], {}
    for test in CHECKS:
        value, low, high = row.auc(test) if ranked else (None, None, None)
        changed = offline_area(row, test, "actions_changed")
        checks[test] = {"auc": value, "auc_low": low, "auc_high": high, "offline_actions_changed": changed}
    return {
        "offline_drop": offline_area(row, MAIN, "drop"),
        "offline_actions_changed": offline_area(row, MAIN, "actions_changed"),
        "checks": checks,
        "randomisation": offline["randomisation"][-1]["correlation"] if offline.get("randomisation") else None,
        "stability": offline.get("stability", {}).get("correlation"),
    }


def _beside_ranking(badness: dict[str, float | None], aucs: dict[str, float], pairs: list[Pair]) -> dict[str, Any]:
    """How an order of methods, lowest best, relates to the main one."""
    known = {name: value for name, value in badness.items() if value is not None and name in aucs}
    columns = np.array([[list(known.values())], [[aucs[name] for name in known]]])
    reversed_pairs = [
        [better, worse]
        for better, worse in sorted(separated(pairs))
        if better in known and worse in known and known[better] > known[worse]
    ]
    correlation = agreement(*columns) if len(known) >= FEWEST_METHODS else None
    return {"methods": len(known), "rank_correlation": correlation, "reversed": reversed_pairs}


def weigh_evidence(rows: dict[str, Row], aucs: dict[str, float], pairs: list[Pair]) -> list[dict[str, Any]]:
    """One entry per kind of evidence that at least two ranked methods have."""
    entries = []
    for test, treatment in TREATMENTS.items():
        sign = 1 if treatment.lower_is_better else -1
        if test != MAIN:
            values = {name: row.auc(test).value for name, row in rows.items()}
            entry = _beside_ranking({name: value and sign * value for name, value in values.items()}, aucs, pairs)
            own = separated(compare_pairs(rows, test))
            firm = [pair for pair in entry["reversed"] if (pair[1], pair[0]) in own]
            entries.append({"test": test, "measure": "closed_loop", **entry, "reversed_and_separated": firm})
        for measure in ("drop", "actions_changed"):
            values = {name: offline_area(row, test, measure) for name, row in rows.items()}
            entry = _beside_ranking({name: value and -sign * value for name, value in values.items()}, aucs, pairs)
            entries.append({"test": test, "measure": f"offline_{measure}", **entry, "reversed_and_separated": None})
    return [entry for entry in entries if entry["methods"] >= 2]
