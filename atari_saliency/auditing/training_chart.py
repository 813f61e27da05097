"""Each part's figures over the checkpoints of one training."""

import io
from collections.abc import Mapping

import numpy as np

from atari_saliency.analysis.measures import Table
from atari_saliency.auditing.parts import Kind
from atari_saliency.auditing.records import AuditResult
from atari_saliency.presentation.charts import COLOURS

AXES = {"changes": ("changes", (-0.03, 1.03)), "score": ("score (1: unharmed, 0: chance)", (-0.3, 1.4))}


def checkpoint_tables(
    results: Mapping[str, AuditResult], tables: Mapping[str, Table], agent: str
) -> dict[int | None, Table]:
    """By step, in order."""
    steps = sorted(own.step for name, own in results.items() if own.step is not None and name == f"{agent}@{own.step}")
    return {step: tables[f"{agent}@{step}"] for step in steps}


def training_charts(tables: Mapping[int | None, Table]) -> dict[Kind, bytes]:
    """An SVG file for each kind of part, if there are several checkpoints."""
    kinds = dict.fromkeys(row["kind"] for table in tables.values() for row in table.values())
    return {kind: _chart(tables, kind) for kind in kinds} if len(tables) > 1 else {}


def _chart(tables: Mapping[int | None, Table], kind: Kind) -> bytes:
    """Bands are 95 % intervals."""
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
        panel.set(xlabel="steps of training", ylabel=title, ylim=limits)
        panel.xaxis.set_major_formatter(EngFormatter(sep=""))
        panel.spines[["top", "right"]].set_visible(False)
    legend = chart.legend(panel.lines, list(parts), loc="outside right upper", frameon=False)
    for text in legend.get_texts():
        text.set_parse_math(False)
    drawn = io.BytesIO()
    with rc_context({"svg.hashsalt": "atari-saliency"}):
        chart.savefig(drawn, format="svg", metadata={"Date": None})
    return drawn.getvalue()
