"""From rows of games to the ranking, and to what may and may not be said about it."""

from typing import Any

import numpy as np

from atari_saliency.evaluation import wording
from atari_saliency.evaluation.evidence import row_evidence, weigh_evidence
from atari_saliency.evaluation.pairs import Pair, compare_pairs, separated
from atari_saliency.evaluation.trials import thresholds
from atari_saliency.evaluation.trials.protocol import MAIN
from atari_saliency.evaluation.trials.rows import Row, share_cut
from atari_saliency.evaluation.trials.statistics import ALPHA, Estimate, paired_p
from atari_saliency.files import rounded
from atari_saliency.methods.registry import CONTROLS

FORMAT = 1
META = "_meta"
Study = dict[str, dict[str, Row]]
"""Rows by agent and method."""
Verdict = dict[str, Any]


def refusal(baselines: Row) -> str | None:
    """Why these baselines cannot carry a ranking, or None if they can."""
    games, seeds = baselines.of("undeleted"), baselines.seeds("undeleted")
    distinct, (undeleted, chance) = len({game["course"] for game in games}), baselines.baselines(seeds)
    if len(games) == 1:
        return "one undeleted game cannot show that the agent beats chance; raise protocol.games"
    reasons = []
    if undeleted.mean() <= chance.mean() or paired_p(undeleted - chance) > ALPHA:
        reasons.append(
            f"the agent does not clearly beat chance (clipped score {undeleted.mean():.1f} against {chance.mean():.1f} "
            f"over {len(games)} games), so deletion has no score to take away; train it further, or "
            "play more or longer games"
        )
    if distinct <= len(games) / 2:
        reasons.append(
            f"its undeleted games mostly repeat ({distinct} distinct among {len(games)}), so an "
            "interval would describe "
            "a handful of trajectories; raise protocol.random_share or protocol.step_limit"
        )
    return "; and ".join(reasons) or None


def _row_summary(row: Row, ranked: bool) -> dict[str, Any]:
    curve, games, seeds = row.curve(), row.of(MAIN), row.seeds()
    undeleted, chance = (float(scores.mean()) for scores in row.baselines(seeds))
    auc = row.auc() if ranked else Estimate(None)
    half, consistent = thresholds.half_score(curve) if ranked else (None, None)
    threshold = thresholds.threshold_percent(curve, undeleted)
    return {
        "rank": None,
        "auc": auc.value,
        "auc_low": auc.low,
        "auc_high": auc.high,
        "indicative": auc.value is not None and auc.low is None,
        "recommended": False,
        "half_score_percent": half,
        "consistent": consistent,
        "threshold_percent": threshold,
        "rating": thresholds.rating(row.percents(), threshold) if undeleted > 0 else None,
        "chance_above_threshold": chance > thresholds.THRESHOLD * undeleted,
        "games": len(seeds),
        "samples": row.about["samples"],
        "passes": row.about["passes"],
        "cut": share_cut(games),
        "effective": float(np.mean([game["effective"] for game in games])),
        "method": row.about["method"],
        "control": row.about["method"] in CONTROLS,
        "borrowed": row.about.get("borrowed", False),
        **row_evidence(row, ranked),
        **row.about["pointing"],
    }


def _ranked(rows: dict[str, Row], pairs: list[Pair], ranked: bool) -> dict[str, dict[str, Any]]:
    table = {name: _row_summary(row, ranked) for name, row in rows.items()}
    aucs = [summary["auc"] for summary in table.values() if summary["auc"] is not None]
    for name, summary in table.items():
        if summary["auc"] is not None:
            summary["rank"] = 1 + sum(other < summary["auc"] - 1e-12 for other in aucs)
        beaten = {table[worse]["method"] for better, worse in separated(pairs) if better == name}
        summary["recommended"] = not summary["control"] and {"random", "random_foreground"} <= beaten
    return dict(sorted(table.items(), key=lambda item: item[1]["rank"] or len(table) + 1))


def _agent_facts(baselines: Row) -> dict[str, Any]:
    undeleted, chance = baselines.of("undeleted"), baselines.of("chance")
    means = {
        test: {key: float(np.mean([game[key] for game in games])) for key in ("score", "clipped")}
        for test, games in (("undeleted", undeleted), ("chance", chance))
    }
    counts = {"games": len(undeleted), "distinct_games": len({game["course"] for game in undeleted})}
    return {"checksum": baselines.about["agent_checksum"], "game": baselines.about["game"], **counts, **means}


def _has_extra_percentages(row: Row) -> bool:
    return not set(row.percents()) <= set(row.about["protocol"]["percentages"])


def judge(study: Study, agreements: dict[str, Any] | None = None) -> Verdict:
    """All rows must share one protocol."""
    verdict: Verdict = {}
    protocol = next(row for rows in study.values() for row in rows.values()).about["protocol"]
    meta: dict[str, Any] = {"format": FORMAT, "protocol": protocol, "agents": {}, "pairs": {}, "refusals": {}}
    for agent, rows in study.items():
        baselines = max(rows.values(), key=lambda row: len(row.of("undeleted")))
        if reason := refusal(baselines):
            meta["refusals"][agent] = reason
        meta["pairs"][agent] = pairs = [] if reason else compare_pairs(rows)
        verdict[agent] = table = _ranked(rows, pairs, not reason)
        aucs = {name: summary["auc"] for name, summary in table.items() if summary["auc"] is not None}
        facts, evidence = _agent_facts(baselines), weigh_evidence(rows, aucs, pairs)
        meta["agents"][agent] = {
            **facts,
            "answer": wording.answer(table, pairs, reason, facts["checksum"]),
            "covers": wording.covers(protocol, table),
            "evidence": evidence,
            "evidence_notes": wording.evidence_notes(table, evidence),
            "agreement": (agreements or {}).get(agent, []),
        }
    finer = {name: None for rows in study.values() for name, row in rows.items() if _has_extra_percentages(row)}
    return rounded({**verdict, META: {**meta, "protocol_text": wording.protocol_paragraph(protocol, list(finer))}})


def agents_of(verdict: Verdict) -> list[str]:
    return [name for name in verdict if name != META]
