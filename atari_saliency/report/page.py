"""The HTML report: one file that works offline. Its text and tables are made here, and its script draws the rest."""

from dataclasses import dataclass, field
from pathlib import Path

from plotly.offline import get_plotlyjs

from atari_saliency.analysis.overall import Overall, over_agents
from atari_saliency.analysis.pairs import Pair
from atari_saliency.analysis.verdict import AgentVerdict, Verdict
from atari_saliency.core.files import rounded, write_text
from atari_saliency.core.settings import Json
from atari_saliency.report import charts, glossary, paper, sentences, tables
from atari_saliency.report.charts import Figures
from atari_saliency.report.contents import Contents
from atari_saliency.report.evidence_tables import checks_cells, pointing_cells
from atari_saliency.report.limits import limits, overall_limits
from atari_saliency.report.papers import ratings
from atari_saliency.report.phrases import agent_and_game, agents_and_games
from atari_saliency.report.tables import Cells
from atari_saliency.report.templates import rendered
from atari_saliency.report.viewer import clip_data, examples_data
from atari_saliency.results.assessment import Assessment
from atari_saliency.results.rows import Row

ALL_AGENTS = "_all"
"""No agent's name begins with an underscore."""


@dataclass(frozen=True)
class View:
    """What the page says of one agent, or of all together."""

    name: str
    subject: str
    answer: list[str]
    limits: list[str]
    ranking: Cells
    data: Json
    """For the script."""
    covers: str = ""
    closed_loop: Cells | None = None
    notes: list[str] = field(default_factory=list)
    checks: Cells | None = None
    pointing: Cells | None = None


def _paper_data(subject: str, table: Figures) -> Json:
    """By measure, all that the page needs to make the same LaTeX as the command."""
    found = {}
    for measure in paper.CAPTIONS:
        rows = [
            {
                "name": name,
                "control": row["control"],
                "figures": [row.get(f"{measure}{end}") for end in ("", "_low", "_high")],
                "cells": paper.latex_cells(row, measure),
            }
            for name, row in table.items()
            if row.get(measure) is not None
        ]
        if rows:
            rows.sort(key=lambda row: row["figures"][0] * (1 if measure == "auc" else -1))
            found[measure] = {
                "rows": rows,
                "usual": paper.leading_rows(table, measure),
                "frame": paper.latex_frame(subject, measure),
            }
    return found


def _best_control(table: Figures) -> str | None:
    return next((name for name, row in table.items() if row["control"]), None)


def _pair(pair: Pair) -> list[object]:
    return [
        pair["better"],
        pair["worse"],
        pair["games"],
        float(f"{pair['p']:.2g}"),
        pair["separated"],
        pair["more_games"],
    ]


def _agent_charts(agent: AgentVerdict, random_scores: list[float]) -> Json:
    measure = paper.main_measure(agent.table)
    found = {}
    if agent.deletion:
        found["curves"] = charts.curves(agent.rows)
    if measure:
        found["first"] = (
            charts.twins_against_decisions(agent.table) if agent.has_trust else charts.ranking(agent.table, measure)
        )
        found["cost"] = charts.cost(agent.table, measure)
    if random_scores:
        found["random"] = charts.histogram(random_scores)
    return rounded(found)


def _agent_view(name: str, contents: Contents) -> View:
    agent = contents.verdict[name]
    subject = agent_and_game(name, agent.game)
    clip = contents.clips.get(name)
    examples = contents.examples.get(name)
    data = {
        "rows": list(agent.table),
        "leading": agent.methods[:3],
        "control": _best_control(agent.table),
        "charts": _agent_charts(agent, contents.random_scores.get(name, [])),
        "pairs": {measure: list(map(_pair, each.pairs)) for measure, each in agent.comparisons.items()},
        "agreement": [[pair["first"], pair["second"], pair["rank_correlation"]] for pair in agent.agreement],
        "paper": _paper_data(subject, agent.table),
        "clip": clip_data(clip, agent.deletion.protocol.percentages) if clip and agent.deletion else None,
        "examples": examples and examples_data(examples),
    }
    of_the_thesis = ratings.follows_the_thesis(contents.verdict)
    return View(
        name=name,
        subject=subject,
        answer=ratings.answer(contents.verdict) if of_the_thesis else sentences.answer(agent)[:-1],
        limits=limits(agent),
        ranking=tables.trust_cells(agent),
        data=data,
        covers=" ".join([sentences.covers(agent), tables.baselines_text(agent.deletion) if agent.deletion else ""]),
        closed_loop=tables.deletion_cells(agent),
        notes=sentences.check_notes(agent),
        checks=checks_cells(agent.played),
        pointing=pointing_cells(agent.played),
    )


def _overall_view(overall: Overall, verdict: Verdict) -> View:
    subject = agents_and_games(overall.games)
    data = {
        "rows": list(overall.table),
        "leading": [name for name, row in overall.table.items() if not row["control"]][:3],
        "control": _best_control(overall.table),
        "charts": {"first": charts.twins_against_decisions(overall.table), "cost": charts.cost(overall.table, "trust")},
        "paper": _paper_data(subject, overall.table),
    }
    answer = [*sentences.overall_answer(overall), *sentences.untuned_answer(verdict)]
    return View(ALL_AGENTS, f"all {subject}", answer, overall_limits(overall), tables.overall_cells(overall), data)


def _descriptions(verdict: Verdict) -> dict[str, str]:
    found = {}
    for agent in verdict.values():
        results: dict[str, Row | Assessment] = {**(agent.trust.assessments if agent.trust else {}), **agent.rows}
        for name, result in results.items():
            found[name] = glossary.about_method(result.provenance.method.name, result.provenance.method.settings)
    return found


def _over_agents_chart(verdict: Verdict) -> Json | None:
    measure = "trust" if sum(agent.has_trust for agent in verdict.values()) > 1 else "auc"
    by_game = sorted(verdict.items(), key=lambda item: item[1].game)
    measured = {
        agent_and_game(name, agent.game).replace(" (", "\n("): agent.table
        for name, agent in by_game
        if any(row.get(measure) is not None for row in agent.table.values())
    }
    return rounded(charts.over_agents(measured, measure)) if len(measured) > 1 else None


def write_page(path: Path, contents: Contents) -> None:
    verdict = contents.verdict
    views = [_agent_view(name, contents) for name in tables.fullest_first(verdict)]
    if (overall := over_agents(verdict)) and overall.table:
        views.insert(0, _overall_view(overall, verdict))
    descriptions = _descriptions(verdict)
    data = {
        "views": [{"name": view.name, "subject": view.subject, **view.data} for view in views],
        "descriptions": list(descriptions.items()),
        "focus": next((agent.focus for agent in verdict.values() if agent.focus), None),
        "overAgents": _over_agents_chart(verdict),
        "colours": charts.COLOURS,
        "axes": charts.AXES,
        "plants": glossary.PLANTS,
        "latex": paper.LATEX,
        "verdictFile": contents.verdict_file,
    }
    page = rendered(
        "report.html",
        title=contents.title,
        links=contents.links,
        views=views,
        descriptions=descriptions,
        terms_of=glossary.terms_of,
        ratings=ratings.rating_cells(verdict) if ratings.follows_the_thesis(verdict) else None,
        protocol=sentences.protocol_paragraph(verdict),
        data=data,
        plotly=get_plotlyjs(),
    )
    write_text(path, page)
