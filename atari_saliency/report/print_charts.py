"""The verdict's charts as SVG or PDF files, drawn at a paper's column width with type of 6.5 points or more."""

import textwrap
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from atari_saliency.analysis.deletion import curve
from atari_saliency.analysis.verdict import Table
from atari_saliency.core.files import replacing
from atari_saliency.report import charts
from atari_saliency.report.charts import COLOURS, CONTROL_COLOUR
from atari_saliency.report.paper import LEADING_ROWS, Excerpt, leading_rows
from atari_saliency.results.rows import Row

COLUMN_INCHES = 3.4
STYLE: Any = {
    "font.size": 7,
    "axes.titlesize": 6.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.6,
    "text.parse_math": False,
    "pdf.fonttype": 42,  # journals refuse the default, Type 3
    "svg.hashsalt": "atari-saliency",
}


def _figure(inches: float) -> Figure:
    return Figure((COLUMN_INCHES, inches), layout="constrained")


def _point(
    axes: Any, row: Mapping[str, Any], measure: str, other: float, across: bool, colour: str | None = None
) -> None:
    colour = colour or (CONTROL_COLOUR if row["control"] else COLOURS[0])
    value = row[measure]
    low = row.get(f"{measure}_low")
    bars = {} if low is None else {"xerr" if across else "yerr": [[value - low], [row[f"{measure}_high"] - value]]}
    style = {"fmt": "s" if row["control"] else "o", "color": colour, "mfc": "white" if low is None else colour}
    axes.errorbar(*((value, other) if across else (other, value)), **bars, **style, ms=3.5, lw=0.9, capsize=1.5)


def ranking(excerpt: Excerpt) -> Figure:
    figure = _figure(0.65 + 0.15 * len(excerpt.names))
    axes = figure.subplots()
    for level in (0, 1):
        axes.axvline(level, color="#bbb", lw=0.6)
    for place, name in enumerate(excerpt.names):
        _point(
            axes, excerpt.table[name], excerpt.measure, place, True, COLOURS[1] if name == excerpt.highlight else None
        )
    axes.set_yticks(range(len(excerpt.names)), list(excerpt.names.values()))
    for name, label in zip(excerpt.names, axes.get_yticklabels(), strict=True):
        label.set_fontweight("bold" if name == excerpt.highlight else "normal")
    axes.set(ylim=(len(excerpt.names) - 0.4, -0.6), xlabel=charts.AXES[excerpt.measure].partition(":")[0])
    axes.grid(axis="y", color="#eee", lw=0.5)
    figure.supxlabel("Bars: 95 % intervals. Hollow: no interval. Squares: controls.", fontsize=6.5)
    return figure


def curves(table: Table, rows: dict[str, Row]) -> Figure:
    """One small panel per method: twenty curves with bands cannot share a column."""
    across = min(len(table), 3)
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
        axes.set(
            title="\n".join(textwrap.wrap(name.replace("_", "_ "), 17)).replace("_ ", "_"),
            xscale="log",
            ylim=charts.RELATIVE_RANGE,
        )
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
        _point(axes, row, "auc", row["passes"], across=False)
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
    axes.set(xlim=(-0.4, 2 * most), xlabel=charts.COST_AXIS, ylabel=charts.AXES["auc"])
    return figure


def histogram(scores: list[float]) -> Figure:
    figure = _figure(1.6)
    axes = figure.subplots()
    whole = np.arange(min(scores) - 0.5, max(scores) + 1) if np.ptp(scores) < 40 else 20
    axes.hist(scores, whole, color=COLOURS[0], rwidth=0.85)  # type: ignore[arg-type]
    axes.set(xlabel=charts.RANDOM_AXIS, ylabel="games")
    axes.locator_params(integer=True)
    return figure


def _save(figure: Figure, path: Path) -> None:
    undated = {"CreationDate": None, "Producer": None} if path.suffix == ".pdf" else {"Date": None}
    with replacing(path) as scratch:
        figure.savefig(scratch, metadata={"Creator": None, **undated})


def save_excerpt(paths: list[Path], excerpt: Excerpt) -> None:
    with matplotlib.rc_context(STYLE):
        for path in paths:
            _save(ranking(excerpt), path)


def save_charts(folder: Path, table: Table, rows: dict[str, Row], random_scores: list[float]) -> None:
    """Of closed-loop deletion, for the leading rows."""
    ranked = {name: table[name] for name in leading_rows(table, "auc")}
    with matplotlib.rc_context(STYLE):
        _save(curves(ranked or dict(list(table.items())[: LEADING_ROWS + 1]), rows), folder / "curves.svg")
        if ranked:
            _save(cost(ranked), folder / "cost.svg")
        if random_scores:
            _save(histogram(random_scores), folder / "random_player.svg")
