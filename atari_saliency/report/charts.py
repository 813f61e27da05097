"""The verdict's charts as Plotly figures. A trace that belongs to one method carries its name as `meta`."""

import html
from collections import Counter
from typing import Any

import plotly.graph_objects as go

from atari_saliency.analysis.deletion import curve
from atari_saliency.analysis.verdict import Summary, Table
from atari_saliency.core.settings import Json
from atari_saliency.results.rows import Row

COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
"""Okabe and Ito's colour-blind-safe palette. Markers and dashes tell apart what colour cannot."""
CONTROL_COLOUR = "#555555"
MARKERS = ("circle", "square", "diamond", "triangle-up", "triangle-down", "x", "star")
AUC_AXIS = "auc (lower is better)"
PERCENT_AXIS, RELATIVE_AXIS = "pixels deleted (%)", "relative score (1: undeleted, 0: chance)"
COST_AXIS, RANDOM_AXIS = "network passes per map", "random player's score in a whole game"


def escape(name: str) -> str:
    """Plotly reads tags in labels, and knows the entities for them but not the one for quotes."""
    return html.escape(name, quote=False)


def _styles(table: Table) -> dict[str, tuple[str, str, str]]:
    return {
        name: (
            CONTROL_COLOUR if row["control"] else COLOURS[index % len(COLOURS)],
            MARKERS[index % len(MARKERS)],
            "dot" if row["control"] else ("solid", "dash", "dashdot")[index // len(COLOURS) % 3],
        )
        for index, (name, row) in enumerate(table.items())
    }


def _figure(traces: list[Any], x: Json, y: Json, **layout: Any) -> go.Figure:
    axis = {"gridcolor": "#e6e6e6", "zerolinecolor": "#bbb", "automargin": True, "fixedrange": True}
    plain = {
        "template": "none",
        "margin": {"l": 10, "r": 14, "t": 10, "b": 45},
        "font": {"family": "system-ui, sans-serif", "size": 13},
        "legend": {"orientation": "h", "yanchor": "bottom", "y": 1.02, "itemclick": False, "itemdoubleclick": False},
    }
    return go.Figure(traces, {**plain, "xaxis": {**axis, **x}, "yaxis": {**axis, **y}, **layout})


def _auc_point(name: str, row: Summary, colour: str, symbol: str, across: bool, other: Any) -> go.Scatter:
    auc = row["auc"] or 0.0
    sides = ("x", "y") if across else ("y", "x")
    bars = {}
    if row["auc_low"] is not None and row["auc_high"] is not None:
        spans = {"array": [row["auc_high"] - auc], "arrayminus": [auc - row["auc_low"]]}
        bars[f"error_{sides[0]}"] = {**spans, "color": colour, "thickness": 1.5, "width": 3}
    marker = {"color": colour, "size": 10, "symbol": symbol + ("-open" if row["indicative"] else "")}
    hover = f"{escape(name)}: auc {auc:.2f}, {row['games']} games<extra></extra>"
    places = {sides[0]: [auc], sides[1]: [other]}
    return go.Scatter(
        **places, **bars, name=escape(name), meta=name, mode="markers", marker=marker, hovertemplate=hover
    )


def ranking(table: Table) -> go.Figure:
    traces = [
        _auc_point(
            name,
            row,
            CONTROL_COLOUR if row["control"] else COLOURS[0],
            "square" if row["control"] else "circle",
            True,
            escape(name),
        )
        for name, row in table.items()
        if row["auc"] is not None
    ]
    y = {"autorange": "reversed", "type": "category"}
    return _figure(traces, {"title": AUC_AXIS}, y, showlegend=False, height=90 + 28 * len(traces))


def percent_ticks(rows: dict[str, Row]) -> list[float]:
    """The protocol's percentages, and the ends of the axis, which a row's extra percentages can move."""
    played = [percent for row in rows.values() for percent in row.percents()]
    return sorted({*next(iter(rows.values())).provenance.protocol.percentages, min(played), max(played)})


def curves(table: Table, rows: dict[str, Row]) -> go.Figure:
    bands, lines = [], []
    for name, (colour, symbol, dash) in _styles(table).items():
        points = curve(rows[name])
        x = [point["percent"] for point in points]
        y = [point["relative"] for point in points]
        low = [point["low"] for point in points]
        high = [point["high"] for point in points]
        if None not in low:
            shape = {"x": x + x[::-1], "y": high + low[::-1], "fill": "toself", "fillcolor": colour, "mode": "none"}
            bands.append(go.Scatter(**shape, opacity=0.08, hoverinfo="skip", showlegend=False, meta=name))
        style = {"line": {"color": colour, "dash": dash}, "marker": {"symbol": symbol, "size": 8}}
        lines.append(go.Scatter(x=x, y=y, **style, mode="lines+markers", name=escape(name), meta=name))
    percent_axis = {"title": PERCENT_AXIS, "type": "log", "tickvals": percent_ticks(rows)}
    return _figure(bands + lines, percent_axis, {"title": RELATIVE_AXIS}, height=520)


def cost(table: Table) -> go.Figure:
    """Controls cost no passes, so they are levels, not points."""
    ranked = {name: row for name, row in table.items() if row["auc"] is not None}
    ends, styles, traces = [0.7, 1.5 * max([1, *(row["passes"] for row in ranked.values())])], _styles(table), []
    for name, row in ranked.items():
        colour, symbol, _ = styles[name]
        if row["passes"]:
            traces.append(_auc_point(name, row, colour, symbol, False, row["passes"]))
        else:
            level = {
                "x": ends,
                "y": [row["auc"]] * 2,
                "line": {"color": colour, "dash": "dot"},
                "text": ["", escape(name)],
            }
            traces.append(go.Scatter(**level, mode="lines+text", textposition="top left", showlegend=False, meta=name))
    return _figure(traces, {"title": COST_AXIS, "type": "log", "dtick": 1}, {"title": AUC_AXIS}, height=460)


def twins_against_decisions(table: Table) -> go.Figure:
    """A true map lies at the top right. Blind maps lie on the line where twins is 0."""
    traces = []
    for name, (colour, symbol, _) in _styles(table).items():
        row = table[name]
        if row["trust"] is not None:
            hover = f"{escape(name)}: trust {row['trust']:.2f}, decisions %{{x:.2f}}, twins %{{y:.2f}}<extra></extra>"
            marker = {"color": colour, "symbol": symbol, "size": 10}
            point = {"x": [row["decisions"]], "y": [row["twins"]], "marker": marker, "hovertemplate": hover}
            traces.append(go.Scatter(**point, mode="markers", name=escape(name), meta=name))
    return _figure(traces, {"title": "decisions", "range": [0, 1.02]}, {"title": "twins"}, height=460)


def histogram(scores: list[float]) -> go.Figure:
    counts = Counter(scores)
    bars = go.Bar(x=list(counts), y=list(counts.values()), marker={"color": COLOURS[0]})
    return _figure([bars], {"title": RANDOM_AXIS}, {"title": "games"}, height=260)
