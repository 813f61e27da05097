"""The curves of relative scores and the random player's histogram, for the screen."""

from collections import Counter

from atari_saliency.analysis.statistics import Estimate
from atari_saliency.core.settings import Json
from atari_saliency.map_tests.closed_loop.curves import RELATIVE_RANGE, curve
from atari_saliency.map_tests.closed_loop.records import ClosedLoopResult
from atari_saliency.presentation.charts import COLOURS, CONTEXT, escape, figure, in_words

PERCENT_AXIS = "pixels deleted (%)"
RELATIVE_AXIS = "relative score (1: undeleted, 0: chance)"
RANDOM_AXIS = "random player's score in a whole game"


def percent_ticks(results: dict[str, ClosedLoopResult]) -> list[float]:
    """The protocol's percentages, and the ends of the axis, which a result's extra percentages can move."""
    played = [percent for result in results.values() for percent in result.percents()]
    return sorted({*next(iter(results.values())).provenance.protocol.percentages, min(played), max(played)})


def curve_cells(result: ClosedLoopResult) -> list[tuple[float, str]]:
    return [
        (each["percent"], in_words(Estimate(each["relative"], each["low"], each["high"]))) for each in curve(result)
    ]


def curves(results: dict[str, ClosedLoopResult]) -> Json:
    bands = []
    lines = []
    for name, result in results.items():
        points = curve(result)
        x, y, low, high = ([point[key] for point in points] for key in ("percent", "relative", "low", "high"))  # type: ignore[literal-required]
        if None not in low:
            shape = {"x": x + x[::-1], "y": high + low[::-1], "fill": "toself", "mode": "none"}
            bands.append({**shape, "opacity": 0.13, "hoverinfo": "skip", "showlegend": False, "meta": name})
        hover = [
            f"{escape(name)}, {percent:g} % deleted:<br>relative score {in_words(Estimate(*figures))}"
            for percent, *figures in zip(x, y, low, high, strict=True)
        ]
        line = {"x": x, "y": y, "mode": "lines+markers", "hovertext": hover, "hoverinfo": "text"}
        lines.append({**line, "legendgroup": CONTEXT, "name": escape(name), "meta": name})
    percent_axis = {"title": PERCENT_AXIS, "type": "log", "tickvals": percent_ticks(results)}
    chart = figure(bands + lines, percent_axis, {"title": RELATIVE_AXIS, "range": list(RELATIVE_RANGE)}, 420)
    # Curves cross, so pointing gives every chosen one's value at that percentage.
    chart["layout"]["hovermode"] = "x"
    return chart


def histogram(scores: list[float]) -> Json:
    counts = Counter(scores)
    bars = {"type": "bar", "x": list(counts), "y": list(counts.values()), "marker": {"color": COLOURS[0]}}
    whole_points = {"dtick": 1} if max(scores) - min(scores) < 10 else {}
    return figure([bars], {"title": RANDOM_AXIS, **whole_points}, {"title": "games"}, 260)
