"""The HTML report: one file that works offline. Its text and tables are made here, and its script draws the rest."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from markdown_it import MarkdownIt
from markupsafe import Markup
from plotly.offline import get_plotlyjs

from atari_saliency.core.files import rounded, write_text
from atari_saliency.core.phrases import agent_and_environment, agents_and_environments
from atari_saliency.core.settings import Json
from atari_saliency.core.statistics import Table
from atari_saliency.evaluation.closed_loop.findings import ClosedLoopFindings
from atari_saliency.evaluation.metrics import Pair, main_metric
from atari_saliency.evaluation.overall import Overall, over_agents
from atari_saliency.evaluation.trust import TRUST
from atari_saliency.evaluation.verdict import METRICS, AgentVerdict, Verdict
from atari_saliency.reports import charts, paper
from atari_saliency.reports.html import rendered
from atari_saliency.reports.tables import Cells
from atari_saliency.reports.verdict import glossary, sentences, tables
from atari_saliency.reports.verdict.assessment import Answer
from atari_saliency.reports.verdict.closed_loop import (
    auc_cells,
    baselines_text,
    check_notes,
    checks_cells,
    pointing_cells,
    ratings_sentence,
)
from atari_saliency.reports.verdict.companion import Appendix, Commentary, companion
from atari_saliency.reports.verdict.curves import curve_cells, curves_chart, random_histogram
from atari_saliency.reports.verdict.twins import missed_shortcuts, twin_examples
from atari_saliency.reports.verdict.viewer import reels

ALL_AGENTS = "_all"
"""No agent's name begins with an underscore."""
ABOUT_BOTH_TESTS = (
    "Each point is a method, and a true map lies at the top right. Squares are controls, which never ask the agent. "
    "Trust joins the two axes: it is 1 at best, and 0 for a map that ignores the agent."
)
ABOUT_RANKING = "Each point is a method, with its 95 % interval. Squares are controls, which never ask the agent."
NOTE = "\0"
"""It stands where the page's script puts the notes into a LaTeX caption."""
NOT_ASSESSED = "No method was assessed on this agent. List it under assessment.agents in params.yaml."
NOT_PLAYED = (
    "No method played in closed loop on this agent, so this report does not show that the changed actions cost "
    "return. In a study, list the agent under a method's agents; in Python, call rank."
)
FOR_ONE_AGENT = "This is measured on each agent by itself. Choose one at the top."


@dataclass(frozen=True)
class View:
    """What the page says of one agent, or of all together."""

    name: str
    subject: str
    answer: Answer
    ranking: Cells
    data: Json
    """What the page's script draws."""
    incomplete: Cells | None = None
    misses: Sequence[Json] = ()
    closed_loop: Json | None = None


def _paper_data(subject: str, table: Table, note: str) -> Json:
    """Return for each metric all that the page needs to make the same LaTeX as the command."""
    found = {}
    for metric in (each for each in METRICS.values() if each.is_in(table)):
        traces = charts.ranking(dict(sorted(table.items(), key=lambda item: metric.badness(item[1]))), metric)["data"]
        rows = [
            {
                "name": trace["meta"],
                "trace": rounded({key: trace[key] for key in ("x", "error_x", "marker") if key in trace}),
                "cells": paper.latex_cells(table[trace["meta"]], metric),
                "whyNoInterval": paper.why_no_interval(table[trace["meta"]], metric),
            }
            for trace in traces
        ]
        frames = [paper.latex_frame(subject, metric, NOTE, has_long_names=each) for each in (False, True)]
        found[metric.name] = {"rows": rows, "frames": frames, "note": note}
    return found


def _table_data(subject: str, table: Table, agents: Iterable[AgentVerdict], incomplete: Table) -> Json:
    """Return what the script draws of a table. The `incomplete` rows are in its charts, but not in a paper's."""
    metric = main_metric(METRICS, table)
    every_row = {**table, **incomplete}
    drawn = {}
    if metric:
        drawn["first"] = charts.both_tests(every_row) if metric is TRUST else charts.ranking(table, metric)
        drawn["cost"] = charts.cost(every_row, metric)
    return {
        "rows": list(every_row),
        "leading": [name for name, row in table.items() if not row["control"]][:3],
        "control": next((name for name, row in table.items() if row["control"]), None),
        "measure": metric and metric.name,
        "charts": rounded(drawn),
        "aboutFirst": ABOUT_BOTH_TESTS if metric is TRUST else ABOUT_RANKING,
        "paper": _paper_data(subject, table, sentences.outdated_sentence(w for each in agents for w in each.outdated)),
    }


def _absent(view: View, has_several_agents: bool, shown: Sequence[View]) -> dict[str, str]:
    """Say why each section that has nothing to show is empty. `shown` are the views whose images it may show."""
    data = view.data
    is_overall = view.name == ALL_AGENTS
    no_twins = FOR_ONE_AGENT if is_overall else "The test with planted triggers gave no figure on this agent."
    no_closed_loop = FOR_ONE_AGENT if is_overall else NOT_PLAYED
    no_things = (
        "It takes objects that the environment can move, and at least five episodes with a method and a control."
    )
    reasons = {
        "ranking": not view.ranking.rows and NOT_ASSESSED,
        "misses": not view.misses and no_twins,
        "examples": not any(each.data.get("examples") for each in shown) and "This run has kept no maps of them.",
        "things": not view.answer.notes.get("things") and no_things,
        "viewer": not any(each.data["reels"] for each in shown) and "This run has kept no maps of this agent.",
        "compare": len(data["rows"]) < 2 and "There is only one row.",
        "over-agents": not has_several_agents and "It takes the same figure on at least two agents.",
        "cost": not data["charts"].get("cost", {}).get("data") and "No method that asks the agent has a figure here.",
        "closed-loop": not view.closed_loop and no_closed_loop,
        "paper": not data["paper"] and "No row has a figure here.",
    }
    return {section: reason for section, reason in reasons.items() if reason}


def _pair(pair: Pair, places: Mapping[str, int]) -> list[float]:
    """A page has tens of thousands of pairs, so a method stands as its place among the rows, and nothing as 0."""
    better, worse = places[pair["better"]], places[pair["worse"]]
    p = float(f"{pair['p_alone']:.2g}")
    return [better, worse, pair["games"], p, int(pair["separated_alone"]), pair["more_games_alone"] or 0]


def _closed_loop_section(agent: AgentVerdict, played: ClosedLoopFindings) -> Json:
    return {
        "ranking": auc_cells(agent),
        "ratings": ratings_sentence(agent.played_rows),
        "notes": check_notes(played),
        "checks": checks_cells(agent.played_rows),
        "pointing": pointing_cells(agent.played_rows),
    }


def _agent_view(name: str, agent: AgentVerdict, commentary: Commentary | None) -> View:
    subject = agent_and_environment(name, agent.environment)
    played, shown = agent.played, agent.report_data
    if commentary:
        answer = Answer(commentary.answer, caveats=sentences.about_versions(agent))
    else:
        answer = sentences.answer(agent)
    sentences.add_limits(answer, agent)
    answer.note("method", [sentences.covers(agent)])
    data = _table_data(subject, agent.table, [agent], {})
    places = {row: place for place, row in enumerate(data["rows"])}
    data["pairs"] = {metric: [_pair(pair, places) for pair in each.pairs] for metric, each in agent.comparisons.items()}
    data["recommended"] = answer.leader
    data["reels"] = reels(shown, next(iter(agent.trust.results.values())).alike_actions if agent.trust else [])
    if agent.trust:
        data["examples"] = shown.examples and twin_examples(shown.examples)
    if played:
        answer.note("closed_loop", [baselines_text(played)])
        data["charts"]["curves"] = rounded(curves_chart(played.results))
        data["charts"]["random"] = random_histogram(shown.random_scores) if shown.random_scores else None
        data["curves"] = [[name, curve_cells(result)] for name, result in played.results.items()]
        data["agreement"] = [[pair["first"], pair["second"], pair["rank_correlation"]] for pair in shown.agreement]
    section = _closed_loop_section(agent, played) if played else None
    ranking = tables.ranking_cells(agent)
    return View(name, subject, answer, ranking, data, misses=missed_shortcuts(agent), closed_loop=section)


def _overall_view(overall: Overall, verdict: Verdict) -> View:
    subject = agents_and_environments(overall.environments)
    answer = sentences.answer_over_agents(overall, verdict)
    answer.note("ranking", sentences.overall_limits(overall))
    data = _table_data(subject, overall.table, verdict.values(), overall.incomplete)
    data["recommended"] = overall.leader
    data["rows"] = list(dict.fromkeys([*data["rows"], *(name for agent in verdict.values() for name in agent.table)]))
    ranking = tables.overall_cells(overall)
    return View(ALL_AGENTS, f"all {subject}", answer, ranking, data, tables.incomplete_cells(overall))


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
    """Render Markdown. Its links become their words, since they lead into a repository that a sent page has left."""
    parser = MarkdownIt("js-default")
    for kind in ("link_open", "link_close", "image"):
        parser.add_render_rule(kind, lambda *_: "")
    return Markup(parser.render(text))


def write_page(
    path: Path, title: str, verdict: Verdict, appendix: Appendix | None = None, verdict_file: str | None = None
) -> None:
    """Write the report. `verdict_file` is where `atari-saliency figure` finds the verdict, if not in metrics/."""
    commentary = companion().commentary(verdict)
    of_agents = [_agent_view(name, verdict[name], commentary) for name in tables.fullest_first(verdict)]
    views = list(of_agents)
    if (overall := over_agents(verdict)) and overall.table:
        views.insert(0, _overall_view(overall, verdict))
    methods = {name: result.provenance.method for agent in verdict.values() for name, result in agent.results.items()}
    descriptions = {name: glossary.about_method(method.name, method.settings) for name, method in methods.items()}
    over_agents_chart = _over_agents_chart(verdict)
    for view in views:
        view.data["absent"] = _absent(view, bool(over_agents_chart), of_agents if view.name == ALL_AGENTS else [view])
    data = {
        "views": [{"name": view.name, "subject": view.subject, **view.data} for view in views],
        "descriptions": list(descriptions.items()),
        "focus": next((agent.focus for agent in verdict.values() if agent.focus), None),
        "overAgents": over_agents_chart,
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
        of_features=all(agent.trust and agent.trust.fullest.is_vector for agent in verdict.values()),
        descriptions=descriptions,
        terms_of=glossary.terms_of,
        commentary=commentary,
        protocol=sentences.protocol_paragraph(verdict),
        data=data,
        plotly=get_plotlyjs(),
    )
    write_text(path, page)
