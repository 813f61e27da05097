"""The HTML report: one file that works offline."""

import json
from collections.abc import Iterable, Sequence
from html import escape
from pathlib import Path
from string import Template
from typing import Any

from plotly.offline import get_plotlyjs

from atari_saliency.evaluation.evidence import CHECKS
from atari_saliency.evaluation.trials.rows import Row
from atari_saliency.evaluation.verdict import META, Study, Verdict, agents_of
from atari_saliency.evaluation.wording import TEST_NAMES
from atari_saliency.files import write_text
from atari_saliency.report import charts, tables
from atari_saliency.report.charts import Table
from atari_saliency.report.tables import shown
from atari_saliency.report.viewer import Clip, viewer_data

ASSETS = Path(__file__).parent / "assets"


def _asset(name: str) -> str:
    return (ASSETS / name).read_text("utf-8")


def _table(headings: Sequence[str], rows: Iterable[tuple[str, Sequence[str]]]) -> str:
    """Rows are (method, cells); the method filter hides them by that name."""
    head = "".join(f'<th scope="col">{escape(heading)}</th>' for heading in headings)
    body = "".join(
        f'<tr data-method="{escape(name)}"><th scope="row">{escape(first)}</th>'
        + "".join(f"<td>{escape(cell)}</td>" for cell in cells)
        + "</tr>"
        for name, (first, *cells) in rows
    )
    return f'<div class="scroll" tabindex="0"><table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table></div>'


def _items(sentences: Iterable[str]) -> str:
    return "".join(f"<li>{escape(sentence)}</li>" for sentence in sentences)


def _percent(share: float | None) -> str:
    return shown(share and 100 * share, ".1f", " %")


def _evidence_table(table: Table) -> str:
    columns = {
        "offline drop in output": [row["offline_drop"] for row in table.values()],
        "offline actions changed": [row["offline_actions_changed"] for row in table.values()],
    }
    for test in CHECKS:
        for key, title in (("auc", "auc"), ("offline_actions_changed", "offline actions changed")):
            columns[f"{TEST_NAMES[test]}: {title}"] = [row["checks"][test][key] for row in table.values()]
    for key, title in (("randomisation", "left after randomising"), ("stability", "left after noise")):
        columns[title] = [row[key] for row in table.values()]
    columns = {title: values for title, values in columns.items() if any(value is not None for value in values)}
    rows = [(name, [name, *(shown(values[i]) for values in columns.values())]) for i, name in enumerate(table)]
    return _table(["method", *columns], rows)


def _pointing_table(table: Table) -> str:
    kinds = next(iter(table.values()))["objects"]
    rows = [
        (name, [name, _percent(row["focus"]["mean"]), *(_percent(row["objects"][kind]["mean"]) for kind in kinds)])
        for name, row in table.items()
    ]
    if kinds:
        fullest = min(table.values(), key=lambda row: row["empty"])
        screen = [fullest["objects"][kind]["screen"] for kind in kinds]
        rows.append(("", ["share of the screen", "", *map(_percent, screen)]))
    return _table(["method", "focus", *(kind.replace("_", " ") for kind in kinds)], rows)


def _agreement_table(table: Table, agreement: list[dict[str, Any]]) -> str:
    cells = {frozenset((pair["first"], pair["second"])): pair["rank_correlation"] for pair in agreement}
    names = [name for name in table if any(name in pair for pair in cells)]
    rows = [
        (name, [f"{number}. {name}", *(shown(cells.get(frozenset((name, other)))) for other in names)])
        for number, name in enumerate(names, 1)
    ]
    return _table(["method", *(f"{number}." for number in range(1, len(names) + 1))], rows) if names else ""


def _section(agent: str, verdict: Verdict) -> str:
    table, facts = verdict[agent], verdict[META]["agents"][agent]
    headline, *reasons = facts["answer"]
    return Template(_asset("agent.html")).substitute(
        agent=escape(agent),
        headline=escape(headline),
        reasons=_items(reasons),
        covers=escape(f"{facts['covers']} {tables.baselines_text(facts)}"),
        ranking=_table(tables.HEADINGS, [(name, tables.ranking_cells(name, row)) for name, row in table.items()]),
        legend=escape(tables.LEGEND),
        evidence_notes=_items(facts["evidence_notes"]),
        evidence=_evidence_table(table),
        pointing=_pointing_table(table),
        agreement=_agreement_table(table, facts["agreement"]),
    )


def _agent_data(
    table: Table, rows: dict[str, Row], random_scores: list[float], clip: Clip | None, percents: list[float]
) -> Any:
    figures = {"curves": charts.curves(table, rows)}
    if any(row["auc"] is not None for row in table.values()):
        figures |= {"ranking": charts.ranking(table), "cost": charts.cost(table)}
    if random_scores:
        figures["random"] = charts.histogram(random_scores)
    return {
        "methods": [{"name": name, "control": row["control"]} for name, row in table.items()],
        "figures": {name: figure.to_plotly_json() for name, figure in figures.items()},
        "viewer": viewer_data(clip, percents) if clip else None,
    }


def write_page(
    path: Path, verdict: Verdict, study: Study, random_scores: dict[str, list[float]], clips: dict[str, Clip]
) -> None:
    agents, percents = (
        sorted(agents_of(verdict), key=lambda agent: -len(verdict[agent])),
        verdict[META]["protocol"]["percentages"],
    )
    data = [
        {
            "name": agent,
            **_agent_data(verdict[agent], study[agent], random_scores.get(agent, []), clips.get(agent), percents),
        }
        for agent in agents
    ]
    page = Template(_asset("report.html")).substitute(
        style=_asset("report.css"),
        sections="".join(_section(agent, verdict) for agent in agents),
        protocol=escape(verdict[META]["protocol_text"]),
        data=json.dumps({"agents": data, "percents": percents}).replace("<", "\\u003c"),
        plotly=get_plotlyjs(),
        script=_asset("report.js"),
    )
    write_text(path, page)
