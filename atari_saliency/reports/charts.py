"""The verdict's charts as Plotly's data. A trace that belongs to a method carries its name as `meta`.

The report colours the traces of the methods that its reader chooses. Of the others it greys out those in the legend
group CONTEXT, and drops the rest.
"""

import html
from collections.abc import Iterable, Mapping
from typing import Any

from atari_saliency.core.settings import Json
from atari_saliency.core.statistics import Estimate, Row, Table
from atari_saliency.evaluation.decisions import DECISIONS
from atari_saliency.evaluation.metrics import Metric
from atari_saliency.evaluation.trust import TRUST
from atari_saliency.evaluation.twins.test import TWINS

COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#7B52D1", "#8C6D31", "#17A5B8")
"""The first five are Okabe and Ito's, which stay apart under colour blindness."""
CONTROL_COLOUR = "#555555"
CONTEXT = "context"
MARGIN = 0.025
COST_AXIS = "network passes per map"


def escape(name: str) -> str:
    """Plotly reads tags in labels, and knows the entities for them but not the one for quotes."""
    return html.escape(name, quote=False)


def figure(traces: list[Json], x: Json, y: Json, height: int) -> Json:
    # Without a drag mode, a swipe on a chart scrolls the page.
    layout = {"margin": {"l": 10, "r": 14, "t": 10, "b": 45}, "dragmode": False, "hovermode": "closest"}
    axes = {
        side: {"automargin": True, "fixedrange": True, **axis, "title": {"text": axis.get("title"), "standoff": 6}}
        for side, axis in (("xaxis", x), ("yaxis", y))
    }
    return {"data": traces, "layout": {**layout, **axes, "height": height, "showlegend": False}}


def in_words(estimate: Estimate) -> str:
    value, low, high = estimate
    if value is None:
        return "none"
    return f"{value:.2f} " + ("(no interval)" if low is None else f"({low:.2f} to {high:.2f})")


def hover_line(row: Row, metric: Metric) -> str:
    """Return a row's figure as a label shows it."""
    return f"{metric.name} {in_words(metric.of(row))}"


def bars(row: Row, metric: Metric) -> Json:
    value, low, high = metric.of(row)
    if value is None or low is None or high is None:
        return {}
    return {"array": [high - value], "arrayminus": [value - low], "thickness": 1.5, "width": 0}


def _only_on_some(row: Row) -> list[str]:
    return [f"over the {row['agents']} agents that allow it"] if "agents" in row else []


def point(name: str, row: Row, x: Any, y: Any, lines: list[str], **more: Any) -> Json:
    return {
        "meta": name,
        "name": escape(name),
        "legendgroup": CONTEXT,
        "x": [x],
        "y": [y],
        "mode": "markers",
        "marker": {"size": 11, "symbol": "square" if row["control"] else "circle"},
        "hovertext": "<br>".join([escape(name), *lines, *_only_on_some(row)]),
        "hoverinfo": "text",
        **{key: value for key, value in more.items() if value},
    }


def holding(view: tuple[float, float], values: Iterable[float | None]) -> list[float]:
    """Return an axis's usual range, widened as far as it takes to hold every value."""
    known = [value for value in values if value is not None]
    margin = MARGIN * (view[1] - view[0])
    return [min([view[0], *(value - margin for value in known)]), max([view[1], *(value + margin for value in known)])]


def _axis_of(metric: Metric, traces: list[Json], side: str) -> Json:
    view = metric.view and holding(metric.view, (trace[side][0] for trace in traces))
    return {"title": metric.axis_title, "range": view}


def ranking(table: Table, metric: Metric) -> Json:
    """Return a point with its interval for each row. The page, its export and the printed chart all draw these."""
    traces = [
        point(name, row, row[metric.name], escape(name), [hover_line(row, metric)], error_x=bars(row, metric))
        for name, row in table.items()
        if row.get(metric.name) is not None
    ]
    # The page draws the chosen methods last, which would otherwise move them to the end of the axis.
    y = {"autorange": "reversed", "type": "category", "categoryarray": [trace["name"] for trace in traces]}
    return figure(traces, _axis_of(metric, traces, "x"), y, 80 + 20 * len(traces))


def both_tests(table: Table) -> Json:
    """Return `twins` against `decisions`. A true map lies at the top right, and a control where twins is 0."""
    traces = []
    for name, row in table.items():
        if row["trust"] is not None:
            lines = [hover_line(row, metric) for metric in (TRUST, DECISIONS, TWINS)]
            errors = {"error_x": bars(row, DECISIONS), "error_y": bars(row, TWINS)}
            traces.append(point(name, row, row["decisions"], row["twins"], lines, text=[escape(name)], **errors))
    lowest = min([0, *(trace["y"][0] for trace in traces)])
    x = {"title": DECISIONS.axis, "range": [-0.02, 1.03]}
    return figure(traces, x, {"title": TWINS.axis, "range": [lowest - 0.06, 1.1]}, 440)


def cost_point(name: str, row: Row, metric: Metric) -> Json:
    """Return a row's figure over the network passes that one of its maps takes."""
    lines = [hover_line(row, metric), f"{row['passes']:,.0f} passes"]
    return point(name, row, row["passes"], row[metric.name], lines, error_y=bars(row, metric))


def cost(table: Table, metric: Metric) -> Json:
    """Return the figure against the cost, for the rows that ask the agent."""
    traces = [
        cost_point(name, row, metric) for name, row in table.items() if row[metric.name] is not None and row["passes"]
    ]
    return figure(traces, {"title": COST_AXIS, "type": "log", "dtick": 1}, _axis_of(metric, traces, "y"), 360)


def over_agents(tables: Mapping[str, Table], metric: Metric) -> Json:
    """Of the rows that have an interval. `tables` is by each agent's label."""
    traces = []
    for place, (agent, table) in enumerate(tables.items()):
        for name, row in table.items():
            if interval := bars(row, metric):
                lines = [escape(agent).replace("\n", " "), hover_line(row, metric)]
                traces.append({**point(name, row, row[metric.name], place, lines, error_x=interval), "legendgroup": ""})
    y = {
        "tickvals": list(range(len(tables))),
        "ticktext": [escape(label).replace("\n", "<br>") for label in tables],
        "range": [len(tables) - 0.5, -0.5],
    }
    return figure(traces, _axis_of(metric, traces, "x"), {**y, "zeroline": False}, 80 + 44 * len(tables))


def as_plotly_figure(chart: Json, table: Table) -> Any:
    """For use outside the report: every method in a colour, with a legend."""
    import plotly.graph_objects as go

    drawn = go.Figure(chart).update_layout(template="none", showlegend=True, height=520)
    for place, (name, row) in enumerate(table.items()):
        colour = CONTROL_COLOUR if row["control"] else COLOURS[place % len(COLOURS)]
        line = {"color": colour, "dash": ("solid", "dash", "dot")[place // len(COLOURS) % 3]}
        errors = {"error_x_color": colour, "error_y_color": colour}
        drawn.update_traces(
            selector={"meta": name}, marker_color=colour, fillcolor=colour, line=line, legendgroup=name, **errors
        )
    return drawn
