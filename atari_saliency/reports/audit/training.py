"""Charts of how an agent's dependence on each part changes over its training."""

import io
from collections.abc import Mapping

import numpy as np

from atari_saliency.auditing.parts import Kind
from atari_saliency.auditing.records import AuditResult
from atari_saliency.core.statistics import Table
from atari_saliency.reports.charts import COLOURS, holding

KIND_TITLES = {
    "input": "Inputs",
    "thing": "Objects",
    "region": "Regions",
    "feature": "Features",
    "frame": "Frames",
    "memory": "Hidden state",
}
AXES = {"changes": ("change of action", (-0.03, 1.03)), "score": ("normalised return", (-0.3, 1.4))}


def checkpoint_tables(
    results: Mapping[str, AuditResult], tables: Mapping[str, Table], agent: str
) -> dict[int | None, Table]:
    """Return the tables of an agent's checkpoints, in the order of their steps."""
    steps = sorted(
        result.step for name, result in results.items() if result.step is not None and name == f"{agent}@{result.step}"
    )
    return {step: tables[f"{agent}@{step}"] for step in steps}


def training_charts(tables: Mapping[int | None, Table]) -> dict[Kind, bytes]:
    """Return an SVG file for each kind of part, if there are several checkpoints."""
    kinds = dict.fromkeys(row["kind"] for table in tables.values() for row in table.values())
    return {kind: _chart(tables, kind) for kind in kinds} if len(tables) > 1 else {}


def _chart(tables: Mapping[int | None, Table], kind: Kind) -> bytes:
    """Draw each part of this kind as a line, with its 95 % interval as a band."""
    # Matplotlib is slow to import, and few audits have checkpoints.
    from matplotlib import rc_context
    from matplotlib.figure import Figure
    from matplotlib.ticker import EngFormatter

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
        values = (table[part][figure] for table in tables.values() for part in parts if part in table)
        panel.set(xlabel="steps of training", ylabel=title, ylim=holding(limits, values))
        panel.xaxis.set_major_formatter(EngFormatter(sep=""))
        panel.spines[["top", "right"]].set_visible(False)
    legend = chart.legend(panel.lines, list(parts), loc="outside right upper", frameon=False)
    for text in legend.get_texts():
        text.set_parse_math(False)
    drawn = io.BytesIO()
    with rc_context({"svg.hashsalt": "atari-saliency"}):
        chart.savefig(drawn, format="svg", metadata={"Date": None})
    return drawn.getvalue()
