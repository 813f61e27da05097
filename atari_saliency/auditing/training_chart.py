"""Each part's figures over the checkpoints of one training."""

from collections.abc import Mapping

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from atari_saliency.analysis.measures import Table
from atari_saliency.presentation.charts import COLOURS

AXES = {"changes": ("changes", (-0.03, 1.03)), "score": ("score (1: unharmed, 0: chance)", (-0.3, 1.4))}
matplotlib.rcParams["svg.hashsalt"] = "atari-saliency"


def training_chart(tables: Mapping[int | None, Table], kind: str) -> Figure:
    """`tables` are by step. Bands are 95 % intervals."""
    chart = Figure((8, 2.9), layout="constrained")
    parts = dict.fromkeys(part for table in tables.values() for part, row in table.items() if row["kind"] == kind)
    for panel, (figure, (title, limits)) in zip(chart.subplots(1, 2), AXES.items(), strict=True):
        for place, part in enumerate(parts):
            rows = [table.get(part, {}) for table in tables.values()]
            value, low, high = (
                np.array([row.get(figure + end) for row in rows], float) for end in ("", "_low", "_high")
            )
            colour = COLOURS[place % len(COLOURS)]
            style = "-" if place < len(COLOURS) else "--"
            panel.plot(list(tables), value, f"o{style}", color=colour, markersize=3)
            panel.fill_between(list(tables), low, high, color=colour, alpha=0.12, linewidth=0)
        panel.set(xlabel="steps of training", ylabel=title, ylim=limits)
        panel.xaxis.set_major_formatter(EngFormatter(sep=""))
        panel.spines[["top", "right"]].set_visible(False)
    legend = chart.legend(panel.lines, list(parts), loc="outside right upper", frameon=False)
    for text in legend.get_texts():
        text.set_parse_math(False)
    return chart
