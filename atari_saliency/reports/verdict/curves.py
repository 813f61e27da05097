"""The curves and images of closed-loop deletion, for the screen and for print.

They are outputs of `verdict`, so that a change in how they look reruns nothing else. A method's stages also write
them when they run without it, as a preview.
"""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from PIL import Image

from atari_saliency.core.files import write_csv
from atari_saliency.core.settings import Json
from atari_saliency.core.statistics import Estimate
from atari_saliency.evaluation.closed_loop.curves import CURVE_COLUMNS, RELATIVE_RANGE, curve
from atari_saliency.evaluation.closed_loop.deletion import Example
from atari_saliency.evaluation.closed_loop.records import ClosedLoopResult
from atari_saliency.evaluation.examples import Clip
from atari_saliency.reports.charts import COLOURS, CONTEXT, escape, figure, holding, in_words
from atari_saliency.reports.pictures import DELETED, Panel, as_rgb, save_image, save_maps, sheet

PERCENT_AXIS = "pixels deleted (%)"
RELATIVE_AXIS = "normalised return (0: random)"
RANDOM_AXIS = "a random policy's return in a whole episode"


def percent_ticks(results: dict[str, ClosedLoopResult]) -> list[float]:
    """The protocol's percentages, and the ends of the axis, which a result's extra percentages can move."""
    played = [percent for result in results.values() for percent in result.percents()]
    return sorted({*next(iter(results.values())).provenance.protocol.percentages, min(played), max(played)})


def relative_range(results: Iterable[ClosedLoopResult]) -> list[float]:
    """Return the axis of normalised returns. It holds every point, but not every interval."""
    return holding(RELATIVE_RANGE, (point["relative"] for result in results for point in curve(result)))


def curve_cells(result: ClosedLoopResult) -> list[tuple[float, str]]:
    return [
        (each["percent"], in_words(Estimate(each["relative"], each["low"], each["high"]))) for each in curve(result)
    ]


def curves_chart(results: dict[str, ClosedLoopResult]) -> Json:
    bands = []
    lines = []
    for name, result in results.items():
        points = curve(result)
        x, y, low, high = ([point[key] for point in points] for key in ("percent", "relative", "low", "high"))  # type: ignore[literal-required]
        if None not in low:
            shape = {"x": x + x[::-1], "y": high + low[::-1], "fill": "toself", "mode": "none"}
            bands.append({**shape, "opacity": 0.13, "hoverinfo": "skip", "showlegend": False, "meta": name})
        hover = [
            f"{escape(name)}, {percent:g} % deleted:<br>normalised return {in_words(Estimate(*figures))}"
            for percent, *figures in zip(x, y, low, high, strict=True)
        ]
        line = {"x": x, "y": y, "mode": "lines+markers", "hovertext": hover, "hoverinfo": "text"}
        lines.append({**line, "legendgroup": CONTEXT, "name": escape(name), "meta": name})
    percent_axis = {"title": PERCENT_AXIS, "type": "log", "tickvals": percent_ticks(results)}
    return figure(bands + lines, percent_axis, {"title": RELATIVE_AXIS, "range": relative_range(results.values())}, 420)


def random_histogram(scores: list[float]) -> Json:
    counts = Counter(scores)
    bars = {"type": "bar", "x": list(counts), "y": list(counts.values()), "marker": {"color": COLOURS[0]}}
    whole_points = {"dtick": 1} if max(scores) - min(scores) < 10 else {}
    return figure([bars], {"title": RANDOM_AXIS, **whole_points}, {"title": "episodes"}, 260)


def deletion_examples(title: str, examples: list[Example]) -> Image.Image:
    """A line for each of up to seven percentages: the chosen pixels, and what the agent then saw."""
    percents = sorted({example.percent for example in examples})
    lines = []
    for index in np.unique(np.linspace(0, len(percents) - 1, 7).astype(int)):
        line: list[Panel] = []
        for example in [item for item in examples if item.percent == percents[index]][-3:]:
            marked = as_rgb(example.clean)
            marked[example.chosen] = DELETED
            line.append((f"{example.percent:g} %, step {example.step}: chosen", marked))
            line.append(("what the agent saw", as_rgb(example.seen)))
        lines.append(line)
    return sheet(lines, title, "Pink: the deleted pixels. Only the newest frame of each stack is shown.")


def draw_overlays(folder: Path, agent: str, method: str, clip: Clip) -> None:
    """Draw one method's maps over the recorded clip."""
    maps = {method: clip.maps[method]}
    save_maps(folder / agent / method, f"{method} on {agent}", clip.observations, clip.screens, clip.steps, maps)


def draw_deleted(folder: Path, agent: str, method: str, examples: list[Example]) -> None:
    save_image(folder / agent / f"{method}.png", deletion_examples(f"{method} on {agent}", examples))


def write_curve(folder: Path, agent: str, method: str, result: ClosedLoopResult) -> None:
    write_csv(folder / agent / f"{method}.csv", CURVE_COLUMNS, curve(result))
