"""Each row's own pictures and curve.

They are outputs of `verdict`, so that a change in how they look reruns nothing else. A row's stages also write
them when they run without it, as a preview.
"""

from pathlib import Path

from atari_saliency.analysis.deletion import CURVE_COLUMNS, curve
from atari_saliency.core.files import write_csv
from atari_saliency.report.pictures import deletion_examples, save_maps, save_picture
from atari_saliency.results.examples import Example
from atari_saliency.results.recording import Maps, Recording
from atari_saliency.results.rows import Row


def draw_overlays(folder: Path, agent: str, method: str, recording: Recording, maps: Maps) -> None:
    clip = recording.clip
    shown = recording.observations[clip], recording.colour[clip], recording.steps[clip]
    save_maps(folder / agent / method, f"{method} on {agent}", *shown, {method: maps.at(clip)})


def draw_deleted(folder: Path, agent: str, method: str, examples: list[Example]) -> None:
    save_picture(folder / agent / f"{method}.png", deletion_examples(f"{method} on {agent}", examples))


def write_curve(folder: Path, agent: str, method: str, row: Row) -> None:
    write_csv(folder / agent / f"{method}.csv", CURVE_COLUMNS, curve(row))
