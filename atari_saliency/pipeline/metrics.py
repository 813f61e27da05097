"""The verdict's files for git, `dvc metrics` and `dvc plots`."""

from collections import Counter
from collections.abc import Callable
from pathlib import Path

import numpy as np

from atari_saliency.analysis.deletion import CURVE_COLUMNS, curve
from atari_saliency.analysis.verdict import Summary, Verdict
from atari_saliency.core.files import replacing, write_csv, write_json
from atari_saliency.pipeline import paths
from atari_saliency.report.tables import flat_rows
from atari_saliency.results.assessment import Assessments
from atari_saliency.results.protocol import MAIN
from atari_saliency.results.rows import Study


def _short(value: float | None) -> float | None:
    return value and round(value, 3)


def _write_by_method(
    folder: Path, verdict: Verdict, wanted: Callable[[Summary], object], figures: Callable[[Summary], object]
) -> None:
    """One file per method, which makes `dvc metrics show` a table of methods by agents."""
    by_method: dict[str, dict[str, object]] = {}
    for name, agent in verdict.items():
        for method, row in agent.table.items():
            if wanted(row):
                by_method.setdefault(method, {})[name] = figures(row)
    with replacing(folder) as scratch:
        for method, values in by_method.items():
            write_json(scratch / f"{method}.json", values)


def write_games(folder: Path, results: Study | Assessments) -> None:
    with replacing(folder) as scratch:
        for agent, own in results.items():
            for method, result in own.items():
                result.write(paths.row(agent, method, scratch))


def write_deletion_metrics(verdict: Verdict, scores: dict[str, list[float]]) -> None:
    _write_by_method(paths.AUCS, verdict, lambda row: row["games"], lambda row: _short(row["auc"]))
    rows = [
        ({"agent": name, "method": method}, agent.rows[method])
        for name, agent in verdict.items()
        for method in agent.played
    ]
    ranking = [{**verdict[names["agent"]].table[names["method"]], **names} for names, _ in rows]
    curves = [{**names, **point} for names, row in rows for point in curve(row)]
    offline = [{**names, **point.model_dump()} for names, row in rows for point in row.offline.curves[MAIN]]
    counts = [
        {"agent": agent, "score": score, "games": games}
        for agent in verdict
        for score, games in sorted(Counter(scores.get(agent, [])).items())
    ]
    write_csv(paths.OVERVIEWS["ranking"], ("agent", "method", "auc", "auc_low", "auc_high", "games"), ranking)
    write_csv(paths.OVERVIEWS["curves"], ("agent", "method", *CURVE_COLUMNS[:6]), curves)
    write_csv(paths.OVERVIEWS["offline"], ("agent", "method", "percent", "drop", "actions_changed"), offline)
    write_csv(paths.OVERVIEWS["random_player"], ("agent", "score", "games"), counts)


def write_trust_metrics(verdict: Verdict) -> None:
    def figures(row: Summary) -> object:
        return {"trust": _short(row["trust"]), "decisions": _short(row["decisions"]), "twins": _short(row["twins"])}

    _write_by_method(paths.TRUST, verdict, lambda row: row["assessed_games"], figures)
    rows = [{**row, "method": row["name"]} for row in flat_rows(verdict) if row["assessed_games"]]
    curves = [
        {"agent": name, "method": method, "percent": percent, "changed": changed}
        for name, agent in verdict.items()
        if agent.trust
        for method, assessment in agent.trust.assessments.items()
        for percent, changed in zip(
            agent.trust.plan.percentages, np.mean([game.changed for game in assessment.games], 0), strict=True
        )
    ]
    write_csv(paths.TRUST_OVERVIEWS["trust"], ("agent", "method", "trust", "trust_low", "trust_high"), rows)
    write_csv(paths.TRUST_OVERVIEWS["twins_and_decisions"], ("agent", "method", "decisions", "twins"), rows)
    write_csv(paths.TRUST_OVERVIEWS["decisions"], ("agent", "method", "percent", "changed"), curves)
