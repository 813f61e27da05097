"""The verdict's charts as SVG or PDF files, drawn at a paper's column width with type of 6.5 points or more."""

import textwrap
from collections.abc import Callable
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from atari_saliency.core.files import replacing
from atari_saliency.core.settings import Json
from atari_saliency.core.statistics import Table
from atari_saliency.evaluation.metrics import Metric
from atari_saliency.reports import charts
from atari_saliency.reports.charts import COLOURS, CONTROL_COLOUR
from atari_saliency.reports.paper import Excerpt, name_lines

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


def column_figure(inches: float) -> Figure:
    return Figure((COLUMN_INCHES, inches), layout="constrained")


def _draw_point(axes: Any, trace: Json, x: float, y: float, colour: str | None = None) -> None:
    """Draw one of the points that charts.py describes. One without an interval is hollow."""
    is_control = trace["marker"]["symbol"] == "square"
    colour = colour or (CONTROL_COLOUR if is_control else COLOURS[0])
    errors = {f"{side}err": [bar["arrayminus"], bar["array"]] for side in "xy" if (bar := trace.get(f"error_{side}"))}
    style = {"fmt": "s" if is_control else "o", "color": colour, "mfc": colour if errors else "white"}
    axes.errorbar(x, y, **errors, **style, ms=3.5, lw=0.9, capsize=1.5)


def ranking(excerpt: Excerpt) -> Figure:
    labels = list(map(name_lines, excerpt.names.values()))
    note = textwrap.wrap(excerpt.notes, 64)
    figure = column_figure(0.65 + 0.11 * len(note) + (0.04 + 0.11 * max(map(len, labels))) * len(labels))
    axes = figure.subplots()
    for level in (0, 1):
        axes.axvline(level, color="#bbb", lw=0.6)
    chart = charts.ranking({name: excerpt.table[name] for name in excerpt.names}, excerpt.metric)
    for place, trace in enumerate(chart["data"]):
        _draw_point(axes, trace, trace["x"][0], place, COLOURS[1] if trace["meta"] == excerpt.highlight else None)
    axes.set_yticks(range(len(excerpt.names)), list(map("\n".join, labels)))
    for name, label in zip(excerpt.names, axes.get_yticklabels(), strict=True):
        label.set_fontweight("bold" if name == excerpt.highlight else "normal")
    axes.set(ylim=(len(excerpt.names) - 0.4, -0.6), xlabel=excerpt.metric.axis_title.partition(":")[0])
    axes.grid(axis="y", color="#eee", lw=0.5)
    key = ["Bars: 95 % intervals. Hollow: no interval. Squares: controls.", *note]
    figure.supxlabel("\n".join(key), fontsize=6.5)
    return figure


def cost(table: Table, metric: Metric) -> Figure:
    """Names stand in rank order at the right, each tied to its point, so that none can overlap."""
    figure = column_figure(max(2.2, 0.5 + 0.125 * len(table)))
    axes = figure.subplots()
    for place, (name, row) in enumerate(table.items()):
        _draw_point(axes, charts.cost_point(name, row, metric), row["passes"], row[metric.name])
        tie = {"arrowstyle": "-", "color": "#ccc", "lw": 0.4, "relpos": (0, 0.5)}
        spot = 1.06, (place + 0.5) / len(table)
        axes.annotate(
            name,
            (row["passes"], row[metric.name]),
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
    axes.set(xlim=(-0.4, 2 * most), xlabel=charts.COST_AXIS, ylabel=metric.axis_title)
    return figure


def save(draw: Callable[[], Figure], path: Path, creator: str | None = None) -> None:
    undated = {"CreationDate": None, "Producer": None} if path.suffix.lower() == ".pdf" else {"Date": None}
    with matplotlib.rc_context(STYLE), replacing(path) as scratch:
        draw().savefig(scratch, metadata={"Creator": creator, **undated})
