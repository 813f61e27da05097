"""The verdict's charts as SVG files, drawn at a paper's column width with type of 6.5 points or more."""

from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from atari_saliency.analysis.deletion import curve
from atari_saliency.analysis.verdict import Summary, Table
from atari_saliency.report import charts
from atari_saliency.report.charts import COLOURS, CONTROL_COLOUR
from atari_saliency.results.rows import Row

COLUMN_INCHES = 3.4
STYLE: Any = {
    "font.size": 7,
    "axes.titlesize": 6.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.6,
    "text.parse_math": False,
    "svg.hashsalt": "atari-saliency",
}


def _figure(inches: float) -> Figure:
    return Figure((COLUMN_INCHES, inches), layout="constrained")


def _point(axes: Any, row: Summary, x: float | None, y: float | None, direction: str) -> None:
    colour = CONTROL_COLOUR if row["control"] else COLOURS[0]
    low, auc, high = np.array([row["auc_low"], row["auc"], row["auc_high"]], float)
    bars = {} if row["indicative"] else {direction: [[auc - low], [high - auc]]}
    face = "white" if row["indicative"] else colour
    axes.errorbar(x, y, **bars, fmt="s" if row["control"] else "o", color=colour, mfc=face, ms=3.5, lw=0.9, capsize=1.5)


def ranking(table: Table) -> Figure:
    figure = _figure(0.65 + 0.15 * len(table))
    axes = figure.subplots()
    for level in (0, 1):
        axes.axvline(level, color="#bbb", lw=0.6)
    for place, row in enumerate(table.values()):
        _point(axes, row, row["auc"], place, "xerr")
    axes.set_yticks(range(len(table)), list(table))
    axes.set(ylim=(len(table) - 0.4, -0.6), xlabel=charts.AUC_AXIS)
    axes.grid(axis="y", color="#eee", lw=0.5)
    figure.supxlabel("Bars: 95 % intervals. Hollow: too few games. Grey: controls.", fontsize=6.5)
    return figure


def curves(table: Table, rows: dict[str, Row]) -> Figure:
    """One small panel per method: twenty curves with bands cannot share a column."""
    across = min(len(table), 3 if max(map(len, table)) <= 17 else 2)
    down = -(-len(table) // across)
    figure = _figure(max(2.1, 0.5 + 0.8 * down))
    panels = figure.subplots(down, across, sharex=True, sharey=True, squeeze=False).ravel()
    for axes, (name, row) in zip(panels, table.items(), strict=False):
        colour = CONTROL_COLOUR if row["control"] else COLOURS[0]
        x, y, low, high = np.array(
            [[p["percent"], p["relative"], p["low"], p["high"]] for p in curve(rows[name])], float
        ).T
        axes.hlines([0, 1], x[0], x[-1], color="#bbb", lw=0.5)
        axes.fill_between(x, low, high, color=colour, alpha=0.25, lw=0)
        axes.plot(x, y, "o-", color=colour, ms=2, lw=0.9)
        axes.set(title=name, xscale="log")
    percents = charts.percent_ticks(rows)
    ticks = sorted({percents[0], percents[(len(percents) - 1) // 2], percents[-1]})
    panels[0].set_xticks(ticks, [f"{tick:g}" for tick in ticks])
    panels[0].xaxis.set_minor_locator(NullLocator())
    for spare in range(len(table), len(panels)):
        panels[spare].set_visible(False)
        panels[spare - across].tick_params(labelbottom=True)
    figure.supxlabel(charts.PERCENT_AXIS, fontsize=7)
    figure.supylabel(charts.RELATIVE_AXIS, fontsize=7)
    return figure


def cost(table: Table) -> Figure:
    """Names stand in rank order at the right, each tied to its point, so that none can overlap."""
    figure = _figure(max(2.2, 0.5 + 0.125 * len(table)))
    axes = figure.subplots()
    for place, (name, row) in enumerate(table.items()):
        _point(axes, row, row["passes"], row["auc"], "yerr")
        tie = {"arrowstyle": "-", "color": "#ccc", "lw": 0.4, "relpos": (0, 0.5)}
        spot = 1.06, (place + 0.5) / len(table)
        axes.annotate(
            name,
            (row["passes"], row["auc"] or 0.0),
            spot,
            textcoords="axes fraction",
            va="center",
            size=6.5,
            arrowprops=tie,
            zorder=0,
        )
    axes.set_xscale("symlog", linthresh=1, linscale=0.5)
    most = max(1, *(row["passes"] for row in table.values()))
    ticks = [0, *(10**power for power in range(int(np.log10(most)) + 1))]
    axes.set_xticks(ticks, map(str, ticks))
    axes.set(xlim=(-0.4, 2 * most), xlabel=charts.COST_AXIS, ylabel=charts.AUC_AXIS)
    return figure


def histogram(scores: list[float]) -> Figure:
    figure = _figure(1.6)
    axes = figure.subplots()
    whole = np.arange(min(scores) - 0.5, max(scores) + 1) if np.ptp(scores) < 40 else 20
    axes.hist(scores, whole, color=COLOURS[0], rwidth=0.85)  # type: ignore[arg-type]
    axes.set(xlabel=charts.RANDOM_AXIS, ylabel="games")
    axes.locator_params(integer=True)
    return figure


def save_charts(folder: Path, table: Table, rows: dict[str, Row], random_scores: list[float]) -> None:
    ranked = {name: row for name, row in table.items() if row["auc"] is not None}
    with matplotlib.rc_context(STYLE):
        figures = {"curves": curves(table, rows)}
        if ranked:
            figures |= {"ranking": ranking(ranked), "cost": cost(ranked)}
        if random_scores:
            figures["random_player"] = histogram(random_scores)
        folder.mkdir(parents=True, exist_ok=True)
        for name, figure in figures.items():
            figure.savefig(folder / f"{name}.svg", metadata={"Date": None, "Creator": None})
