"""The HTML report: one file that works offline. Its text and tables are made here, and its script draws the rest."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from markdown_it import MarkdownIt
from markupsafe import Markup
from plotly.offline import get_plotlyjs

from atari_saliency.core.files import rounded, write_text
from atari_saliency.core.phrases import agent_and_environment, agents_and_environments
from atari_saliency.core.settings import Json
from atari_saliency.core.statistics import Table
from atari_saliency.environments.states import backdrop
from atari_saliency.evaluation.closed_loop.findings import ClosedLoopFindings
from atari_saliency.evaluation.examples import ReportData
from atari_saliency.evaluation.metrics import Pair, main_metric
from atari_saliency.evaluation.overall import Overall, over_agents
from atari_saliency.evaluation.trust import TRUST
from atari_saliency.evaluation.verdict import METRICS, AgentVerdict, Verdict
from atari_saliency.methods.deletion import Deleted
from atari_saliency.reports import charts, html, paper
from atari_saliency.reports.html import rendered
from atari_saliency.reports.tables import Cells
from atari_saliency.reports.verdict import glossary, sentences, tables
from atari_saliency.reports.verdict.closed_loop import (
    auc_cells,
    baselines_text,
    check_notes,
    checks_cells,
    pointing_cells,
)
from atari_saliency.reports.verdict.companion import Appendix, Commentary, companion
from atari_saliency.reports.verdict.curves import curve_cells, curves_chart, random_histogram
from atari_saliency.reports.verdict.twins import missed_shortcuts, twin_examples

ALL_AGENTS = "_all"
"""No agent's name begins with an underscore."""
INTRODUCTIONS = {
    "trust": f"{TRUST.sentence} A plant is one of five kinds of cause that we wire into copies of the agent, so that "
    "we know what a true map must show.",
    "auc": "The auc is what is left of the agent's lead over random play when it plays without what the map marks.",
}
ABOUT_BOTH_TESTS = (
    "Each point is a method, and a true map lies at the top right. Across: the chance that deleting what it marks "
    "changes the action. Up: how well it finds a cause that we planted in a copy of the agent. Squares are "
    "controls that ignore the agent. Trust joins the two."
)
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
    misses: Sequence[Json] = ()
    closed_loop: Json | None = None

    @property
    def introduction(self) -> str:
        return " ".join(text for metric, text in INTRODUCTIONS.items() if metric in self.data["paper"])


def _paper_data(subject: str, table: Table) -> Json:
    """By measure, all that the page needs to make the same LaTeX as the command."""
    found = {}
    for metric in (each for each in METRICS.values() if each.is_in(table)):
        traces = charts.ranking(dict(sorted(table.items(), key=lambda item: metric.badness(item[1]))), metric)["data"]
        rows = [
            {"name": trace["meta"], "trace": rounded(trace), "cells": paper.latex_cells(table[trace["meta"]], metric)}
            for trace in traces
        ]
        frames = [paper.latex_frame(subject, metric, has_long_names=each) for each in (False, True)]
        found[metric.name] = {"rows": rows, "frames": frames}
    return found


def _table_data(subject: str, table: Table, more_charts: Json) -> Json:
    metric = main_metric(METRICS, table)
    drawn = dict(more_charts)
    if metric:
        drawn["first"] = charts.both_tests(table) if metric is TRUST else charts.ranking(table, metric)
        drawn["cost"] = charts.cost(table, metric)
    return {
        "rows": list(table),
        "leading": [name for name, row in table.items() if not row["control"]][:3],
        "control": next((name for name, row in table.items() if row["control"]), None),
        "measure": metric and metric.name,
        "charts": rounded({name: chart for name, chart in drawn.items() if chart}),
        "aboutFirst": ABOUT_BOTH_TESTS if metric is TRUST else ABOUT_RANKING,
        "paper": _paper_data(subject, table),
    }


def _pair(pair: Pair) -> list[object]:
    p = float(f"{pair['p_alone']:.2g}")
    return [pair["better"], pair["worse"], pair["games"], p, pair["separated_alone"], pair["more_games_alone"]]


def _closed_loop_section(agent: AgentVerdict, played: ClosedLoopFindings) -> Json:
    return {
        "ranking": auc_cells(agent),
        "baselines": baselines_text(played),
        "notes": check_notes(played),
        "checks": checks_cells(agent.played_rows),
        "pointing": pointing_cells(agent.played_rows),
    }


def _agent_view(name: str, agent: AgentVerdict, commentary: Commentary | None) -> View:
    subject = agent_and_environment(name, agent.environment)
    played, shown = agent.played, agent.report_data
    histogram = shown.random_scores and random_histogram(shown.random_scores)
    data = _table_data(
        subject, agent.table, {"curves": curves_chart(played.results), "random": histogram} if played else {}
    )
    data["pairs"] = {metric: list(map(_pair, each.pairs)) for metric, each in agent.comparisons.items()}
    if agent.trust:
        data["examples"] = shown.examples and twin_examples(shown.examples)
    if played:
        data["curves"] = [[name, curve_cells(result)] for name, result in played.results.items()]
        data["agreement"] = [[pair["first"], pair["second"], pair["rank_correlation"]] for pair in shown.agreement]
    answer = [*commentary.answer, *sentences.about_versions(agent)] if commentary else sentences.answer(agent)[:-1]
    data |= {"reels": reels(agent.report_data), "recommended": None if commentary else sentences.leader(agent)}
    section = _closed_loop_section(agent, played) if played else None
    ranking = tables.ranking_cells(agent)
    return View(
        name,
        subject,
        answer,
        sentences.limits(agent),
        ranking,
        data,
        sentences.covers(agent),
        missed_shortcuts(agent),
        section,
    )


def _overall_view(overall: Overall, verdict: Verdict) -> View:
    subject = agents_and_environments(overall.environments)
    answer = sentences.answer_over_agents(overall, verdict)
    data = _table_data(subject, overall.table, {}) | {"recommended": overall.leader}
    return View(
        ALL_AGENTS, f"all {subject}", answer, sentences.overall_limits(overall), tables.overall_cells(overall), data
    )


def _over_agents_chart(verdict: Verdict) -> Json | None:
    by_environment = sorted(verdict.items(), key=lambda item: item[1].environment)
    for metric in (each for each in METRICS.values() if each.leads):
        measured = {
            agent_and_environment(name, agent.environment).replace(" (", "\n("): agent.table
            for name, agent in by_environment
            if metric.is_in(agent.table)
        }
        if len(measured) > 1:
            return rounded(charts.over_agents(measured, metric))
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
        "axes": {name: metric.axis_title for name, metric in METRICS.items()},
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
            {"name": name, "layers": _strip(html.of_maps, stack), "deleted": alike.get(name)}
            for name, stack in maps.items()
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
