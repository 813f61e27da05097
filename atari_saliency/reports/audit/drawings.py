"""The audit's figures as SVG files. The page shows them, and a reader can save the very same ones for a paper."""

from typing import NamedTuple

import numpy as np
import scipy

from atari_saliency.auditing.records import AuditResult, Example
from atari_saliency.core.statistics import Row, Table
from atari_saliency.reports import html
from atari_saliency.reports.html import rendered
from atari_saliency.reports.tables import shown

Box = tuple[float, float, float, float]
"""The top, left, bottom and right."""
PANEL = 200
"""The width of one image, in the drawing's own units."""
MOST_OUTLINES = 6
OUTLINE_MARGIN = 2


class Region(NamedTuple):
    """One rectangle of the map of regions."""

    part: str
    box: Box
    text: str
    share: float
    """How strongly it is coloured, from 0 to 1."""


def _scaled(box: Box, shape: tuple[int, ...]) -> Box:
    top, left, bottom, right = (round(PANEL * side / shape[1], 1) for side in box)
    return top, left, bottom, right


def _height(image: np.ndarray) -> int:
    return round(PANEL * image.shape[0] / image.shape[1])


def what_moved(example: Example) -> list[Box]:
    """Return boxes around the places at which the two images differ, or one around all if they are many."""
    differs = (example.before != example.after).reshape(*example.before.shape[:2], -1).any(-1)
    grown = scipy.ndimage.binary_dilation(differs, np.ones((3, 3)), iterations=OUTLINE_MARGIN)
    labels, count = scipy.ndimage.label(grown)
    places = scipy.ndimage.find_objects(labels if count <= MOST_OUTLINES else grown.astype(int))
    return [_scaled((rows.start, columns.start, rows.stop, columns.stop), differs.shape) for rows, columns in places]


def pair_svg(result: AuditResult, part: str, example: Example) -> str:
    """Draw one state before and after a part's change, with outlines around what has changed."""
    facts = result.parts[part]
    if facts.box and (shape := result.shape_of(part)):
        outlines = [_scaled(facts.box, shape)]
    else:
        outlines = what_moved(example) if facts.kind in ("thing", "feature") else []
    panels = [
        (html.of_frames([example.before]), example.actions[0], "as it was"),
        (html.of_frames([example.after]), example.actions[1], facts.change),
    ]
    title = f"{part}: {'episode' if result.recorded else 'seed'} {example.seed}, step {example.step}"
    size = {"width": PANEL, "height": _height(example.before), "is_enlarged": example.before.shape[1] <= PANEL}
    return rendered("audit_pair.svg", title=title, panels=panels, outlines=outlines, **size)


def _cost(row: Row) -> float | None:
    return None if row["score"] is None else 1 - row["score"]


def _highest_phase(row: Row) -> float | None:
    return max((value for value in row["by_phase"].values() if value is not None), default=None)


def regions_svg(
    result: AuditResult, table: Table, entry: str | None, frame: np.ndarray, links: dict[str, str]
) -> str | None:
    """Draw `changes` and the cost of each region of one image. `links` says where a click on a region leads."""
    boxes = {
        part: _scaled(facts.box, result.shape_of(part) or frame.shape)
        for part, facts in result.parts.items()
        if facts.box and facts.entry == entry
    }
    if not boxes:
        return None

    def regions(values: dict[str, float | None], starred: list[str]) -> list[Region]:
        return [
            Region(part, boxes[part], shown(value) + ("*" if part in starred else ""), min(max(value or 0, 0), 1))
            for part, value in values.items()
        ]

    proven = [part for part in boxes if table[part]["finding"] in ("relies", "misled")]
    how = "How far" if result.is_continuous else "How often"
    panels = [(f"{how} the action changes", "#ffb000", regions({part: table[part]["changes"] for part in boxes}, []))]
    if result.recorded:
        highest = {part: _highest_phase(table[part]) for part in boxes}
        panels.append(("In the quarter where that is most", "#ffb000", regions(highest, [])))
        note = "From recordings, which show no return."
    else:
        costs = {part: _cost(table[part]) for part in boxes}
        panels.append(("Share of the return that is lost", "#ff3b30", regions(costs, proven)))
        note = "* is shown to differ from 0. At 1, the return is a random policy's."
    image = html.of_frames([frame])
    size = {"width": PANEL, "height": _height(frame)}
    return rendered("audit_regions.svg", panels=panels, image=image, links=links, note=note, **size)
