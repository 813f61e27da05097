"""Each method's own pictures and curve.

They are outputs of `verdict`, so that a change in how they look reruns nothing else. A method's stages also write
them when they run without it, as a preview.
"""

from pathlib import Path

import numpy as np
from PIL import Image

from atari_saliency.core.files import write_csv
from atari_saliency.environments.interface import Layout
from atari_saliency.map_tests.closed_loop.curves import CURVE_COLUMNS, curve
from atari_saliency.map_tests.closed_loop.examples import Example
from atari_saliency.map_tests.closed_loop.recording import Maps, Recording
from atari_saliency.map_tests.closed_loop.records import ClosedLoopResult
from atari_saliency.presentation.pictures import DELETED, Panel, as_rgb, save_maps, save_picture, sheet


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


def draw_overlays(folder: Path, agent: str, method: str, layout: Layout, recording: Recording, maps: Maps) -> None:
    clip = recording.clip
    shown = layout.shown(recording.observations[clip]), recording.colour[clip], recording.steps[clip]
    save_maps(folder / agent / method, f"{method} on {agent}", *shown, {method: maps.at(clip)})


def draw_deleted(folder: Path, agent: str, method: str, examples: list[Example]) -> None:
    save_picture(folder / agent / f"{method}.png", deletion_examples(f"{method} on {agent}", examples))


def write_curve(folder: Path, agent: str, method: str, result: ClosedLoopResult) -> None:
    write_csv(folder / agent / f"{method}.csv", CURVE_COLUMNS, curve(result))
