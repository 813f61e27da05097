"""The HTML report: one file that works offline."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined
from plotly.offline import get_plotlyjs

from atari_saliency.analysis.checks import CHECKS
from atari_saliency.analysis.verdict import AgentVerdict, Table, Verdict
from atari_saliency.core.files import write_text
from atari_saliency.core.settings import Json
from atari_saliency.report import charts, sentences, tables
from atari_saliency.report.deletion_sentences import TEST_NAMES
from atari_saliency.report.tables import shown
from atari_saliency.report.viewer import Clip, viewer_data


class PageTable(NamedTuple):
    headings: Sequence[str]
    rows: list[tuple[str, Sequence[str]]]
    """(method, cells); the page's filter hides rows by that name."""


def _of_cells(cells: tables.Cells) -> PageTable:
    return PageTable(cells.headings, list(cells.rows.items()))


def _percent(share: float | None) -> str:
    return shown(share and 100 * share, ".1f", " %")


def _checks_table(table: Table) -> PageTable:
    rows = table.values()
    columns = {
        "offline drop in output": [row["offline_drop"] for row in rows],
        "offline actions changed": [row["offline_actions_changed"] for row in rows],
    }
    for test in CHECKS:
        name = TEST_NAMES[test]
        columns[f"{name}: auc"] = [row["checks"][test]["auc"] for row in rows]
        columns[f"{name}: offline actions changed"] = [row["checks"][test]["offline_actions_changed"] for row in rows]
    columns["left after randomising"] = [row["randomisation"] for row in rows]
    columns["left after noise"] = [row["stability"] for row in rows]
    columns = {title: values for title, values in columns.items() if any(value is not None for value in values)}
    return PageTable(
        ["method", *columns],
        [(name, [name, *(shown(values[i]) for values in columns.values())]) for i, name in enumerate(table)],
    )


def _pointing_table(table: Table) -> PageTable:
    kinds = next((row["objects"] for row in table.values()), {})
    rows: list[tuple[str, Sequence[str]]] = [
        (name, [name, _percent(row["focus"]["mean"]), *(_percent(row["objects"][kind]["mean"]) for kind in kinds)])
        for name, row in table.items()
    ]
    if kinds:
        fullest = min(table.values(), key=lambda row: row["empty"] or 0)
        screen = [fullest["objects"][kind]["screen"] for kind in kinds]
        rows.append(("", ["share of the screen", "", *map(_percent, screen)]))
    return PageTable(["method", "focus", *(kind.replace("_", " ") for kind in kinds)], rows)


def _agreement_table(agent: AgentVerdict) -> PageTable:
    cells = {frozenset((pair["first"], pair["second"])): pair["rank_correlation"] for pair in agent.agreement}
    names = [name for name in agent.table if any(name in pair for pair in cells)]
    return PageTable(
        ["method", *(f"{number}." for number in range(1, len(names) + 1))],
        [
            (name, [f"{number}. {name}", *(shown(cells.get(frozenset((name, other)))) for other in names)])
            for number, name in enumerate(names, 1)
        ],
    )


def _section(name: str, agent: AgentVerdict) -> Json:
    return {
        "name": name,
        "answer": sentences.answer(agent),
        "covers": f"{sentences.covers(agent)} {tables.baselines_text(agent.deletion) if agent.deletion else ''}",
        "trust": _of_cells(tables.trust_cells(agent)),
        "ranking": _of_cells(tables.deletion_cells(agent)),
        "notes": sentences.check_notes(agent),
        "checks": _checks_table(agent.played),
        "pointing": _pointing_table(agent.played),
        "agreement": _agreement_table(agent),
    }


def _script_data(name: str, agent: AgentVerdict, random_scores: list[float], clip: Clip | None) -> Json:
    figures = {"curves": charts.curves(agent.played, agent.rows)} if agent.deletion else {}
    if agent.has_trust:
        figures["trust"] = charts.twins_against_decisions(agent.table)
    if any(row["auc"] is not None for row in agent.table.values()):
        figures |= {"ranking": charts.ranking(agent.played), "cost": charts.cost(agent.played)}
    if random_scores:
        figures["random"] = charts.histogram(random_scores)
    return {
        "name": name,
        "percents": agent.deletion.protocol.percentages if agent.deletion else [],
        "methods": [{"name": method, "control": row["control"]} for method, row in agent.table.items()],
        "figures": {key: figure.to_plotly_json() for key, figure in figures.items()},
        "viewer": viewer_data(clip, agent.deletion.protocol.percentages) if clip and agent.deletion else None,
    }


def write_page(path: Path, verdict: Verdict, random_scores: dict[str, list[float]], clips: dict[str, Clip]) -> None:
    names = tables.fullest_first(verdict)
    data = {
        "agents": [_script_data(name, verdict[name], random_scores.get(name, []), clips.get(name)) for name in names],
    }
    templates = Environment(
        loader=PackageLoader("atari_saliency.report", "assets"), autoescape=True, undefined=StrictUndefined
    )
    templates.policies["json.dumps_kwargs"] = {}
    page = templates.get_template("report.html").render(
        sections=[_section(name, verdict[name]) for name in names],
        legend=tables.LEGEND,
        trust_legend=tables.TRUST_LEGEND,
        protocol=sentences.protocol_paragraph(verdict),
        data=data,
        plotly=get_plotlyjs(),
    )
    write_text(path, page)
