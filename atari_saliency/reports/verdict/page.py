"""The HTML report: one file that works offline. Its text and tables are made here, and its script draws the rest."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from markdown_it import MarkdownIt
from markupsafe import Markup
from plotly.offline import get_plotlyjs

from atari_saliency.core.files import rounded, write_text
from atari_saliency.core.phrases import agent_and_environment, agents_and_environments
from atari_saliency.core.settings import Json
from atari_saliency.environments.states import backdrop
from atari_saliency.evaluation.examples import Deleted, ReportData
from atari_saliency.evaluation.interface import AgentVerdict, Verdict
from atari_saliency.evaluation.metrics import Pair, Table, main_measure
from atari_saliency.evaluation.overall import LEAD, Overall, over_agents
from atari_saliency.evaluation.registry import HEADLINE, MEASURES, TESTS
from atari_saliency.reports import charts, html, paper
from atari_saliency.reports.html import rendered
from atari_saliency.reports.tables import Cells
from atari_saliency.reports.verdict import glossary, sentences, tables
from atari_saliency.reports.verdict.companion import Appendix, Commentary, companion

ALL_AGENTS = "_all"
"""No agent's name begins with an underscore."""
ABOUT_RANKING = "Each point is a method, with its 95 % interval. Squares are controls that ignore the agent."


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
    sections: Json = field(default_factory=dict)
    """By test."""

    @property
    def introduction(self) -> str:
        shown = [test for test in TESTS if any(measure.name in self.data["paper"] for measure in test.measures)]
        return " ".join(test.introduction for test in shown)


def _paper_data(subject: str, table: Table) -> Json:
    """By measure, all that the page needs to make the same LaTeX as the command."""
    found = {}
    for measure in (each for each in MEASURES.values() if each.is_in(table)):
        rows = [
            {
                "name": name,
                "control": row["control"],
                "figures": measure.of(row),
                "cells": paper.latex_cells(row, measure),
            }
            for name, row in sorted(table.items(), key=lambda item: measure.badness(item[1]))
            if row.get(measure.name) is not None
        ]
        frames = [paper.latex_frame(subject, measure, has_long_names=each) for each in (False, True)]
        found[measure.name] = {"rows": rows, "frames": frames}
    return found


def _table_data(subject: str, table: Table, more_charts: Json) -> Json:
    measure = main_measure(MEASURES, table)
    drawn = dict(more_charts)
    if measure:
        drawn["first"] = HEADLINE.chart(table) if measure is LEAD else charts.ranking(table, measure)
        drawn["cost"] = charts.cost(table, measure)
    return {
        "rows": list(table),
        "leading": [name for name, row in table.items() if not row["control"]][:3],
        "control": next((name for name, row in table.items() if row["control"]), None),
        "measure": measure and measure.name,
        "charts": rounded({name: chart for name, chart in drawn.items() if chart}),
        "aboutFirst": HEADLINE.about_chart if measure is LEAD else ABOUT_RANKING,
        "paper": _paper_data(subject, table),
    }


def _pair(pair: Pair) -> list[object]:
    p = float(f"{pair['p_alone']:.2g}")
    return [pair["better"], pair["worse"], pair["games"], p, pair["separated_alone"], pair["more_games_alone"]]


def _agent_view(name: str, agent: AgentVerdict, commentary: Commentary | None) -> View:
    subject = agent_and_environment(name, agent.environment)
    tests = sentences.tests_on(agent)
    data = _table_data(subject, agent.table, {key: own for test in tests for key, own in test.charts(agent).items()})
    data["pairs"] = {measure: list(map(_pair, each.pairs)) for measure, each in agent.comparisons.items()}
    for test in tests:
        data |= test.page_data(agent)
    answer = [*commentary.answer, *sentences.about_versions(agent)] if commentary else sentences.answer(agent)[:-1]
    data |= {"reels": reels(agent.report_data), "recommended": None if commentary else sentences.leader(agent)}
    sections = {test.name: test.section_values(agent) for test in tests}
    ranking = tables.ranking_cells(agent)
    return View(name, subject, answer, sentences.limits(agent), ranking, data, sentences.covers(agent), sections)


def _overall_view(overall: Overall, verdict: Verdict) -> View:
    subject = agents_and_environments(overall.environments)
    answer = sentences.answer_over_agents(overall, verdict)
    data = _table_data(subject, overall.table, {}) | {"recommended": overall.leader}
    return View(
        ALL_AGENTS, f"all {subject}", answer, sentences.overall_limits(overall), tables.overall_cells(overall), data
    )


def _over_agents_chart(verdict: Verdict) -> Json | None:
    by_environment = sorted(verdict.items(), key=lambda item: item[1].environment)
    for measure in (each for each in MEASURES.values() if each.leads):
        measured = {
            agent_and_environment(name, agent.environment).replace(" (", "\n("): agent.table
            for name, agent in by_environment
            if measure.is_in(agent.table)
        }
        if len(measured) > 1:
            return rounded(charts.over_agents(measured, measure))
    return None


def _as_html(text: str) -> Markup:
    """Its links lead into the repository, which a page that was sent on has left. They become their words."""
    parser = MarkdownIt("js-default")
    for kind in ("link_open", "link_close", "image"):
        parser.add_render_rule(kind, lambda *_: "")
    return Markup(parser.render(text))


def write_page(
    path: Path, title: str, verdict: Verdict, appendix: Appendix | None = None, verdict_file: str | None = None
) -> None:
    """`verdict_file` is where `atari-saliency figure` finds the verdict, if not in metrics/."""
    commentary = companion().commentary(verdict)
    views = [_agent_view(name, verdict[name], commentary) for name in tables.fullest_first(verdict)]
    if (overall := over_agents(verdict)) and overall.table:
        views.insert(0, _overall_view(overall, verdict))
    methods = {name: result.provenance.method for agent in verdict.values() for name, result in agent.results.items()}
    descriptions = {name: glossary.about_method(method.name, method.settings) for name, method in methods.items()}
    data = {
        "views": [{"name": view.name, "subject": view.subject, **view.data} for view in views],
        "descriptions": list(descriptions.items()),
        "focus": next((agent.focus for agent in verdict.values() if agent.focus), None),
        "overAgents": _over_agents_chart(verdict),
        "colours": charts.COLOURS,
        "axes": {name: measure.axis_title for name, measure in MEASURES.items()},
        "latex": paper.LATEX,
        "longestName": paper.LONGEST_NAME,
        "verdictFile": verdict_file,
    }
    page = rendered(
        "report.html",
        title=title,
        appendix=appendix and {"title": appendix.title, "html": _as_html(appendix.markdown)},
        views=views,
        descriptions=descriptions,
        terms_of=glossary.terms_of,
        commentary=commentary,
        protocol=sentences.protocol_paragraph(verdict),
        data=data,
        plotly=get_plotlyjs(),
    )
    write_text(path, page)


def _strip(encode: Callable[[Any], str], images: Any) -> Json:
    return html.whole(encode(images), len(images))


def _deleted(deleted: Deleted) -> list[Json]:
    return [
        {"chosen": _strip(html.of_masks, chosen), "seen": _strip(html.of_frames, seen), "actions": actions}
        for chosen, seen, actions in zip(deleted.chosen, deleted.seen, deleted.actions, strict=True)
    ]


def _reel(
    observations: np.ndarray, maps: Mapping[str, np.ndarray], deleted: Mapping[str, Deleted], actions: Sequence[str]
) -> Json:
    percents = next((each.percents for each in deleted.values()), ())
    alike = {name: _deleted(each) for name, each in deleted.items() if each.percents == percents}
    return {
        "shape": observations.shape[1:3],
        "frames": _strip(html.of_frames, list(map(backdrop, observations))),
        "actions": actions,
        "percents": percents,
        "methods": [
            {"name": name, "layers": _strip(html.of_maps, own), "deleted": alike.get(name)}
            for name, own in maps.items()
        ],
    }


def reels(report_data: ReportData) -> list[Json]:
    """Every assessed method has the first, and only those that played in closed loop have the second."""
    found = []
    if examples := report_data.examples:
        reel = _reel(examples.observations, examples.maps, examples.deleted, examples.actions)
        labels = [f"state {number + 1}" for number in range(len(examples.observations))]
        found.append({"name": "states", "title": "states of several games", "labels": labels, **reel})
    if clip := report_data.clip:
        reel = _reel(clip.observations, clip.maps, clip.deleted, clip.actions)
        screens = {"screens": _strip(html.of_frames, clip.screens), "screen": clip.screens.shape[1:3]}
        labels = [f"step {step}" for step in clip.steps]
        found.append({"name": "clip", "title": "a clip of one game", "labels": labels, **screens, **reel})
    return found
