"""The twin test at a glance: a marked state, and both twins' maps of it side by side."""

from pathlib import Path

import numpy as np
from PIL import Image

from atari_saliency.core.phrases import agent_and_environment
from atari_saliency.core.settings import Json
from atari_saliency.core.statistics import Table
from atari_saliency.environments.states import backdrop
from atari_saliency.evaluation.examples import Examples, MarkedExample
from atari_saliency.evaluation.twins.test import MISSED
from atari_saliency.evaluation.verdict import AgentVerdict
from atari_saliency.reports import html
from atari_saliency.reports.pictures import Panel, as_rgb, overlay, save_image, sheet
from atari_saliency.reports.tables import Columns, shown

OUTLINES = ((0, 220, 130), (255, 64, 192))
"""Of the first mark and of the second."""
ZOOM = 2
KEY = "Copy 1 acts on the green mark, copy 2 on the pink one. A true map is orange in its own copy's box alone."
TRIGGER_MEANINGS = {
    "plain": "a bright mark lifts the action",
    "weak": "the mark lifts it only a little",
    "saturated": "the mark's effect is capped, so its gradient is 0",
    "dark": "the mark is a pattern of holes",
    "redundant": "either of two copies of the mark is enough",
}
SHORTCUTS = {
    "plain": "a plain shortcut",
    "weak": "a faint shortcut",
    "saturated": "a shortcut that the agent is sure of",
    "dark": "a dark shortcut",
    "redundant": "a doubled shortcut",
}
MISS = "✗"


def outlined(image: np.ndarray, boxes: np.ndarray, marks: tuple[int, ...]) -> np.ndarray:
    """Enlarged, so that the thin outlines hide little."""
    image = image.repeat(ZOOM, 0).repeat(ZOOM, 1)
    for mark in marks:
        for top, left, bottom, right in np.minimum(boxes[mark] * ZOOM, np.tile(image.shape[:2], 2)):
            image[[top, bottom - 1], left:right] = OUTLINES[mark]
            image[top:bottom, [left, right - 1]] = OUTLINES[mark]
    return image


def marked_state(example: MarkedExample) -> np.ndarray:
    return outlined(as_rgb(backdrop(example.observation)), example.boxes, (0, 1))


def twin_map(example: MarkedExample, method: str, twin: int) -> np.ndarray:
    return outlined(overlay(example.observation, example.maps[method][twin]), example.boxes, (twin,))


def triggers_of_method(title: str, examples: Examples | None, method: str) -> Image.Image | None:
    """A column for each trigger. None if the method has no maps of twins."""
    marked = examples.marked if examples else {}
    shown = {trigger: example for trigger, example in marked.items() if method in example.maps}
    lines: list[list[Panel]] = [
        [(f"{trigger}: the marked state", marked_state(each)) for trigger, each in shown.items()]
    ]
    for twin in range(2):
        lines.append([(f"copy {twin + 1}'s map", twin_map(each, method, twin)) for each in shown.values()])
    return sheet(lines, title, KEY) if shown else None


def methods_on_trigger(title: str, example: MarkedExample, methods: list[str]) -> Image.Image:
    """A column for each method."""
    lines: list[list[Panel]] = []
    for twin in range(2):
        state = outlined(as_rgb(backdrop(example.observation)), example.boxes, (twin,))
        lines.append(
            [
                (f"copy {twin + 1} acts on this mark", state),
                *((name, twin_map(example, name, twin)) for name in methods),
            ]
        )
    return sheet(lines, title, KEY)


def twin_examples(examples: Examples) -> Json | None:
    """A method's layers are both twins' maps for each trigger in turn."""
    if not (marked := examples.marked.values()):
        return None
    methods = []
    for name in (name for name in examples.maps if all(name in example.maps for example in marked)):
        maps = [item for example in marked for item in example.maps[name]]
        methods.append({"name": name, "layers": html.strips_of(html.of_maps, maps)})
    return {
        "shape": examples.observations.shape[1:3],
        "plants": [
            {"name": trigger, "meaning": TRIGGER_MEANINGS[trigger], "boxes": example.boxes.tolist()}
            for trigger, example in examples.marked.items()
        ],
        "frames": html.strips_of(html.of_frames, [backdrop(example.observation) for example in marked]),
        "methods": methods,
    }


def _score_text(score: float | None) -> str:
    is_missed = score is not None and score < MISSED
    return f"{MISS} {shown(score)}" if is_missed else shown(score)


def trigger_columns(table: Table) -> Columns:
    """Return a column for each kind of planted trigger."""
    return {
        trigger: [_score_text(row["plants"].get(trigger)) for row in table.values()] for trigger in TRIGGER_MEANINGS
    }


def missed_shortcuts(agent: AgentVerdict) -> list[Json]:
    """Return for each kind of shortcut the methods that would miss it, and how many were tried."""
    scores = {name: agent.table[name]["plants"] for name in agent.methods}
    found = []
    for trigger, shortcut in SHORTCUTS.items():
        if tried := {
            name: by_trigger[trigger] for name, by_trigger in scores.items() if by_trigger.get(trigger) is not None
        }:
            missing = [name for name, score in tried.items() if score < MISSED]
            found.append({"shortcut": shortcut, "plant": trigger, "missing": missing, "tried": len(tried)})
    return found


def save_twins_figure(path: Path, name: str, agent: AgentVerdict) -> None:
    """Draw the first trigger under the best method, the middle one, the best control and the focus."""
    if not agent.report_data.examples or not agent.report_data.examples.marked:
        return
    example = next(iter(agent.report_data.examples.marked.values()))
    drawn = [row for row in agent.table if row in example.maps]
    methods = [row for row in drawn if row in agent.methods]
    controls = [row for row in drawn if row not in methods]
    chosen = {*methods[:1], *methods[len(methods) // 2 :][:1], *controls[:1], agent.focus}
    subject = agent_and_environment(name, agent.environment)
    title = f"Two backdoored copies of {subject} see the same image, and act on different marks"
    save_image(path, methods_on_trigger(title, example, [row for row in drawn if row in chosen]))
