"""The curves of relative scores and the random player's histogram, for print."""

import textwrap
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from atari_saliency.evaluation.closed_loop.curves import AUC, RELATIVE_RANGE, curve
from atari_saliency.evaluation.closed_loop.records import ClosedLoopResult
from atari_saliency.evaluation.metrics import Table
from atari_saliency.reports.charts import COLOURS, CONTROL_COLOUR
from atari_saliency.reports.paper import LEADING_ROWS, leading_rows
from atari_saliency.reports.print_charts import column_figure, cost, save
from atari_saliency.reports.verdict.curves import PERCENT_AXIS, RANDOM_AXIS, RELATIVE_AXIS, percent_ticks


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
            ylim=RELATIVE_RANGE,
        )
    percents = percent_ticks(results)
    ticks = sorted({percents[0], percents[(len(percents) - 1) // 2], percents[-1]})
    panels[0].set_xticks(ticks, [f"{tick:g}" for tick in ticks])
    panels[0].xaxis.set_minor_locator(NullLocator())
    for spare in range(len(table), len(panels)):
        panels[spare].set_visible(False)
        panels[spare - across].tick_params(labelbottom=True)
    figure.supxlabel(PERCENT_AXIS, fontsize=7)
    figure.supylabel(RELATIVE_AXIS, fontsize=7)
    return figure


def histogram(scores: list[float]) -> Figure:
    figure = column_figure(1.6)
    axes = figure.subplots()
    whole = np.arange(min(scores) - 0.5, max(scores) + 1) if np.ptp(scores) < 40 else 20
    axes.hist(scores, whole, color=COLOURS[0], rwidth=0.85)  # type: ignore[arg-type]
    axes.set(xlabel=RANDOM_AXIS, ylabel="games")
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
