"""The verdict's charts as Plotly's data. A trace that belongs to a method carries its name as `meta`.

The report colours the traces of the methods that its reader chooses. Of the others it greys out those in the legend
group CONTEXT, and drops the rest.
"""

import html
from collections import Counter
from collections.abc import Mapping
from typing import Any

from atari_saliency.analysis.deletion import curve
from atari_saliency.core.settings import Json
from atari_saliency.results.rows import Row

COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#7B52D1", "#8C6D31", "#17A5B8")
"""The first five are Okabe and Ito's, which stay apart under colour blindness."""
CONTROL_COLOUR = "#555555"
CONTEXT = "context"
AXES = {
    "trust": "trust (1 is best)",
    "decisions": "decisions: deleting it changes the action",
    "twins": "twins: it finds a planted cause",
    "auc": "auc (lower is better)",
}
PERCENT_AXIS = "pixels deleted (%)"
RELATIVE_AXIS = "relative score (1: undeleted, 0: chance)"
COST_AXIS = "network passes per map"
RANDOM_AXIS = "random player's score in a whole game"
RELATIVE_RANGE = (-0.3, 1.5)
"""Intervals from a few games can be twenty times as wide, and would squeeze all else into a line."""
Figures = Mapping[str, Mapping[str, Any]]
"""By row, the keys of a verdict's table or of the table over agents."""


def escape(name: str) -> str:
    """Plotly reads tags in labels, and knows the entities for them but not the one for quotes."""
    return html.escape(name, quote=False)


def _figure(traces: list[Json], x: Json, y: Json, height: int) -> Json:
    # Without a drag mode, a swipe on a chart scrolls the page.
    layout = {"margin": {"l": 10, "r": 14, "t": 10, "b": 45}, "dragmode": False, "hovermode": "closest"}
    axes = {
        side: {"automargin": True, "fixedrange": True, **axis, "title": {"text": axis.get("title"), "standoff": 6}}
        for side, axis in (("xaxis", x), ("yaxis", y))
    }
    return {"data": traces, "layout": {**layout, **axes, "height": height, "showlegend": False}}


def _with_interval(value: float | None, low: float | None, high: float | None) -> str:
    if value is None:
        return "none"
    return f"{value:.2f} " + ("(too few games for an interval)" if low is None else f"({low:.2f} to {high:.2f})")


def _in_words(row: Mapping[str, Any], measure: str) -> str:
    if f"{measure}_low" not in row:
        return f"{measure} {row[measure]:.2f}"
    return f"{measure} {_with_interval(row[measure], row[f'{measure}_low'], row[f'{measure}_high'])}"


def _bars(row: Mapping[str, Any], measure: str) -> Json:
    if row.get(f"{measure}_low") is None:
        return {}
    above = row[f"{measure}_high"] - row[measure]
    return {"array": [above], "arrayminus": [row[measure] - row[f"{measure}_low"]], "thickness": 1.5, "width": 0}


def _point(name: str, row: Mapping[str, Any], x: Any, y: Any, lines: list[str], **more: Any) -> Json:
    return {
        "meta": name,
        "name": escape(name),
        "legendgroup": CONTEXT,
        "x": [x],
        "y": [y],
        "mode": "markers",
        "marker": {"size": 11, "symbol": "square" if row["control"] else "circle"},
        "hovertext": "<br>".join([escape(name), *lines]),
        "hoverinfo": "text",
        **{key: value for key, value in more.items() if value},
    }


def twins_against_decisions(table: Figures) -> Json:
    """A true map lies at the top right. Blind maps lie on the line where twins is 0."""
    traces = []
    for name, row in table.items():
        if row["trust"] is not None:
            lines = [_in_words(row, measure) for measure in ("trust", "decisions", "twins")]
            bars = {"error_x": _bars(row, "decisions"), "error_y": _bars(row, "twins")}
            traces.append(_point(name, row, row["decisions"], row["twins"], lines, text=[escape(name)], **bars))
    lowest = min([0, *(trace["y"][0] for trace in traces)])
    x = {"title": AXES["decisions"], "range": [0, 1.03]}
    return _figure(traces, x, {"title": AXES["twins"], "range": [lowest - 0.06, 1.1]}, 440)


def _axis_of(measure: str) -> Json:
    return {"title": AXES[measure], "range": list(RELATIVE_RANGE) if measure == "auc" else [-0.03, 1.03]}


def ranking(table: Figures, measure: str) -> Json:
    traces = [
        _point(name, row, row[measure], escape(name), [_in_words(row, measure)], error_x=_bars(row, measure))
        for name, row in table.items()
        if row[measure] is not None
    ]
    # The page draws the chosen methods last, which would otherwise move them to the end of the axis.
    y = {"autorange": "reversed", "type": "category", "categoryarray": [trace["name"] for trace in traces]}
    return _figure(traces, _axis_of(measure), y, 80 + 20 * len(traces))


def cost(table: Figures, measure: str) -> Json:
    """Of the rows that ask the agent."""
    traces = []
    for name, row in table.items():
        if row[measure] is not None and row["passes"]:
            lines = [_in_words(row, measure), f"{row['passes']:,.0f} passes"]
            traces.append(_point(name, row, row["passes"], row[measure], lines, error_y=_bars(row, measure)))
    return _figure(traces, {"title": COST_AXIS, "type": "log", "dtick": 1}, _axis_of(measure), 360)


def over_agents(tables: Mapping[str, Figures], measure: str) -> Json:
    """Of the rows that have an interval. `tables` is by each agent's label."""
    traces = []
    for place, (agent, table) in enumerate(tables.items()):
        for name, row in table.items():
            if row[f"{measure}_low"] is not None:
                lines = [escape(agent).replace("\n", " "), _in_words(row, measure)]
                point = _point(name, row, row[measure], place, lines, error_x=_bars(row, measure))
                traces.append({**point, "legendgroup": ""})
    y = {
        "tickvals": list(range(len(tables))),
        "ticktext": [escape(label).replace("\n", "<br>") for label in tables],
        "range": [len(tables) - 0.5, -0.5],
    }
    return _figure(traces, _axis_of(measure), {**y, "zeroline": False}, 80 + 44 * len(tables))


def percent_ticks(rows: dict[str, Row]) -> list[float]:
    """The protocol's percentages, and the ends of the axis, which a row's extra percentages can move."""
    played = [percent for row in rows.values() for percent in row.percents()]
    return sorted({*next(iter(rows.values())).provenance.protocol.percentages, min(played), max(played)})


def curves(rows: dict[str, Row]) -> Json:
    bands = []
    lines = []
    for name, row in rows.items():
        points = curve(row)
        x, y, low, high = ([point[key] for point in points] for key in ("percent", "relative", "low", "high"))  # type: ignore[literal-required]
        if None not in low:
            shape = {"x": x + x[::-1], "y": high + low[::-1], "fill": "toself", "mode": "none"}
            bands.append({**shape, "opacity": 0.13, "hoverinfo": "skip", "showlegend": False, "meta": name})
        hover = [
            f"{escape(name)}<br>{percent:g} % deleted<br>relative score {_with_interval(*figures)}"
            for percent, *figures in zip(x, y, low, high, strict=True)
        ]
        line = {"x": x, "y": y, "mode": "lines+markers", "hovertext": hover, "hoverinfo": "text"}
        lines.append({**line, "legendgroup": CONTEXT, "name": escape(name), "meta": name})
    percent_axis = {"title": PERCENT_AXIS, "type": "log", "tickvals": percent_ticks(rows)}
    return _figure(bands + lines, percent_axis, {"title": RELATIVE_AXIS, "range": list(RELATIVE_RANGE)}, 420)


def histogram(scores: list[float]) -> Json:
    counts = Counter(scores)
    bars = {"type": "bar", "x": list(counts), "y": list(counts.values()), "marker": {"color": COLOURS[0]}}
    whole_points = {"dtick": 1} if max(scores) - min(scores) < 10 else {}
    return _figure([bars], {"title": RANDOM_AXIS, **whole_points}, {"title": "games"}, 260)


def as_plotly_figure(chart: Json, table: Figures) -> Any:
    """For use outside the report: every method in a colour, with a legend."""
    import plotly.graph_objects as go

    figure = go.Figure(chart).update_layout(template="none", showlegend=True, height=520)
    for place, (name, row) in enumerate(table.items()):
        colour = CONTROL_COLOUR if row["control"] else COLOURS[place % len(COLOURS)]
        line = {"color": colour, "dash": ("solid", "dash", "dot")[place // len(COLOURS) % 3]}
        bars = {"error_x_color": colour, "error_y_color": colour}
        figure.update_traces(
            selector={"meta": name}, marker_color=colour, fillcolor=colour, line=line, legendgroup=name, **bars
        )
    return figure
