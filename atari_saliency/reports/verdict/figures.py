"""Everything for a paper, in one folder: SVG charts, tables and side-by-side images."""

import textwrap
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from atari_saliency.core.files import write_csv
from atari_saliency.core.phrases import agent_and_environment, agents_and_environments
from atari_saliency.core.statistics import Table
from atari_saliency.evaluation.closed_loop.curves import AUC, curve
from atari_saliency.evaluation.closed_loop.findings import ClosedLoopFindings
from atari_saliency.evaluation.closed_loop.records import ClosedLoopResult
from atari_saliency.evaluation.examples import Clip
from atari_saliency.evaluation.metrics import main_metric
from atari_saliency.evaluation.overall import over_agents
from atari_saliency.evaluation.verdict import METRICS, AgentVerdict, Verdict, flat_rows
from atari_saliency.reports import paper, print_charts
from atari_saliency.reports.charts import COLOURS, CONTROL_COLOUR
from atari_saliency.reports.paper import LEADING_ROWS, leading_rows
from atari_saliency.reports.pictures import save_maps
from atari_saliency.reports.print_charts import column_figure, cost, save
from atari_saliency.reports.verdict.companion import companion
from atari_saliency.reports.verdict.curves import (
    PERCENT_AXIS,
    RANDOM_AXIS,
    RELATIVE_AXIS,
    percent_ticks,
    relative_range,
)
from atari_saliency.reports.verdict.sentences import outdated_sentence
from atari_saliency.reports.verdict.twins import save_twins_figure


def _write_ranking(folder: Path, subject: str, table: Table, agents: Iterable[AgentVerdict]) -> None:
    if metric := main_metric(METRICS, table):
        names = {name: name for name in paper.leading_rows(table, metric)}
        excerpt = paper.Excerpt(
            subject, metric, table, names, note=outdated_sentence(why for each in agents for why in each.outdated)
        )
        paper.write_latex(folder / "ranking.tex", excerpt)
        print_charts.save(lambda: print_charts.ranking(excerpt), folder / "ranking.svg")


def write_figures(folder: Path, verdict: Verdict) -> None:
    rows = flat_rows(verdict)
    write_csv(folder / "ranking.csv", [key for key, value in rows[0].items() if not isinstance(value, dict)], rows)
    if overall := over_agents(verdict):
        _write_ranking(folder, agents_and_environments(overall.environments), overall.table, verdict.values())
    for name, agent in verdict.items():
        _write_ranking(folder / name, agent_and_environment(name, agent.environment), agent.table, [agent])
        save_twins_figure(folder / name / "twins.png", name, agent)
        if agent.played:
            save_charts(folder / name, agent.played_rows, agent.played.results, agent.report_data.random_scores)
        if agent.played and (clip := agent.report_data.clip):
            _save_clips(folder / name, name, clip, agent.played)


def _save_clips(folder: Path, name: str, clip: Clip, played: ClosedLoopFindings) -> None:
    """Draw all methods side by side, the groups that the published study names, and the best beside the worst."""
    drawn = [method for method in played.table if method in clip.maps]
    ranked = [method for method in played.methods if method in drawn]
    extremes = {"extremes": [*ranked[:2], *ranked[-2:]]} if len(ranked) >= 4 else {}
    for group, methods in {"methods": drawn, **companion().image_groups, **extremes}.items():
        if set(methods) <= set(drawn):
            maps = {method: clip.maps[method] for method in methods}
            save_maps(folder / group, name, clip.observations, clip.screens, clip.steps, maps)


def curves(table: Table, results: dict[str, ClosedLoopResult]) -> Figure:
    """One small panel per method: twenty curves with bands cannot share a column."""
    across = min(len(table), 3)
    down = -(-len(table) // across)
    figure = column_figure(max(2.1, 0.5 + 0.8 * down))
    panels = figure.subplots(down, across, sharex=True, sharey=True, squeeze=False).ravel()
    for axes, (name, row) in zip(panels, table.items(), strict=False):
        colour = CONTROL_COLOUR if row["control"] else COLOURS[0]
        x, y, low, high = np.array(
            [[p["percent"], p["relative"], p["low"], p["high"]] for p in curve(results[name])], float
        ).T
        axes.hlines([0, 1], x[0], x[-1], color="#bbb", lw=0.5)
        axes.fill_between(x, low, high, color=colour, alpha=0.25, lw=0)
        axes.plot(x, y, "o-", color=colour, ms=2, lw=0.9)
        axes.set(
            title="\n".join(textwrap.wrap(name.replace("_", "_ "), 17)).replace("_ ", "_"),
            xscale="log",
            ylim=relative_range(results[name] for name in table),
        )
    percents = percent_ticks(results)
    ticks = sorted({percents[0], percents[(len(percents) - 1) // 2], percents[-1]})
    panels[0].set_xticks(ticks, [f"{tick:g}" for tick in ticks])
    panels[0].xaxis.set_minor_locator(NullLocator())
    for spare in range(len(table), len(panels)):
        panels[spare].set_visible(False)
        panels[spare - across].tick_params(labelbottom=True)
    note = textwrap.wrap(paper.about_intervals(table.values(), AUC), 64)
    figure.supxlabel("\n".join([PERCENT_AXIS, *note]), fontsize=7)
    figure.supylabel(RELATIVE_AXIS, fontsize=7)
    return figure


def histogram(scores: list[float]) -> Figure:
    figure = column_figure(1.6)
    axes = figure.subplots()
    whole = np.arange(min(scores) - 0.5, max(scores) + 1) if np.ptp(scores) < 40 else 20
    axes.hist(scores, whole, color=COLOURS[0], rwidth=0.85)  # type: ignore[arg-type]
    axes.set(xlabel=RANDOM_AXIS, ylabel="episodes")
    axes.locator_params(integer=True)
    return figure


def save_charts(folder: Path, table: Table, results: dict[str, ClosedLoopResult], random_scores: list[float]) -> None:
    """For the leading results."""
    ranked = {name: table[name] for name in leading_rows(table, AUC)}
    save(lambda: curves(ranked or dict(list(table.items())[: LEADING_ROWS + 1]), results), folder / "curves.svg")
    if ranked:
        save(lambda: cost(ranked, AUC), folder / "cost.svg")
    if random_scores:
        save(lambda: histogram(random_scores), folder / "random_player.svg")
