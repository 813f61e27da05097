"""A watched episode as an animation or a video."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from textwrap import fill
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageOps

from atari_saliency.core.files import replacing
from atari_saliency.reports import pictures
from atari_saliency.reports.episode.page import layout_of, map_scales, own_frame, shown_map
from atari_saliency.reports.episode.sentences import what_if_sentence
from atari_saliency.watching.episode import RecordedEpisode, Viewing, WhatIf

CODECS = {".mp4": "libx264", ".webm": "libvpx"}
OPTIONS = {"libx264": {"crf": "18", "preset": "veryfast"}, "libvpx": {"b": "2M", "deadline": "realtime"}}
SUFFIXES = (".gif", *CODECS)
STEPS_PER_SECOND = 15
PANEL_WIDTH = 320
GAP, LINE = 8, 20
ACROSS = 4


def _panel(
    viewing: Viewing,
    episode: RecordedEpisode,
    index: int,
    layer: np.ndarray | None = None,
    dim: float = 1,
    entry: str | None = None,
) -> Image.Image:
    """`layer` is RGBA, in the pixels of this entry of the agent's observation."""
    is_screen = layer is None or viewing.lines
    screen = episode.states.colour[index] if is_screen else pictures.as_rgb(own_frame(viewing, episode, index, entry))
    is_chart = not is_screen and viewing.environment.form.forms[entry or viewing.environment.form.name].features
    height, width = (episode.states.colour[0] if is_screen else screen).shape[:2]
    # A video needs even sides, and all of its frames the same.
    size = PANEL_WIDTH, 2 * round(PANEL_WIDTH * height / width / 2)
    resampling = Image.Resampling.LANCZOS if is_chart else Image.Resampling.NEAREST
    image = Image.fromarray(screen if is_chart else (screen * dim).astype(np.uint8)).resize(size, resampling)
    if layer is not None:
        top, bottom = (round(line * image.height / len(screen)) for line in viewing.lines or (0, len(screen)))
        scaled = Image.fromarray(layer).resize((PANEL_WIDTH, bottom - top), Image.Resampling.NEAREST)
        image.paste(scaled, (0, top), scaled)
    return image


def _caption(viewing: Viewing, episode: RecordedEpisode, index: int) -> str:
    value = f", value {episode.states.values[index]:.2f}" if viewing.has_value else ""
    lives = f", lives {episode.lives[index]}" if viewing.episode.has_lives else ""
    action = viewing.environment.action_text(viewing.own_actions(episode)[index])
    return f"step {episode.steps[index]}{value}{lives}\n{action}"


def _frame(title: str, panels: list[tuple[str, Image.Image]], note: str, places: int) -> Image.Image:
    across = max(2, min(places, ACROSS))
    cell = PANEL_WIDTH + GAP, max(panel.height for _, panel in panels) + 2 * LINE
    image = Image.new("RGB", (across * cell[0] + GAP, -(-places // across) * cell[1] + 4 * LINE), "white")
    draw = ImageDraw.Draw(image)
    draw.text((GAP, 3), title, "black", pictures.font())
    draw.multiline_text((GAP, image.height - 3 * LINE + 3), fill(note, image.width // 7), "#444", pictures.font())
    for place, (caption, panel) in enumerate(panels):
        left, top = GAP + place % across * cell[0], LINE + place // across * cell[1]
        draw.multiline_text((left, top + 3), caption, "black", pictures.font())
        image.paste(panel, (left, top + 2 * LINE))
    return image


def _explained_frames(viewing: Viewing) -> Iterator[Image.Image]:
    episode = viewing.episode
    scales = {name: pictures.steady_scale(map_scales(maps)) for name, maps in viewing.maps.items()}
    for index, step in enumerate(viewing.explained):
        panels = [(_caption(viewing, episode, step), _panel(viewing, episode, step))]
        for name, maps in viewing.maps.items():
            layout = layout_of(viewing, name)
            layer = pictures.tint(
                pictures.strength(shown_map(layout, maps[index]), None if layout.is_vector else scales[name])
            )
            panels.append((name, _panel(viewing, episode, step, layer, pictures.DIM, viewing.entries[name])))
        scaling = (
            "Each chart has its own scale"
            if any(maps.ndim == 2 for maps in viewing.maps.values())
            else "Each method keeps one scale throughout"
        )
        note = f"{scaling}: orange speaks for the action, and blue against it."
        yield _frame(viewing.title, panels, note, 1 + len(viewing.maps))


def _what_if_frames(viewing: Viewing, what_if: WhatIf) -> Iterator[Image.Image]:
    original, other = viewing.episode, what_if.episode
    for offset in range(min(what_if.steps, max(len(other), len(original) - what_if.start))):
        before = min(what_if.start + offset, len(original) - 1)
        after = min(offset, len(other) - 1)
        deleted = what_if.deleted.get(what_if.start + offset)
        pink = np.array([*pictures.DELETED, 255], np.uint8)
        layer = None if deleted is None else shown_map(viewing.environment.layout, deleted)[..., None] * pink
        panels = [
            (f"as played, {_caption(viewing, original, before)}", _panel(viewing, original, before)),
            (f"what if, {_caption(viewing, other, after)}", _panel(viewing, other, after, layer)),
        ]
        yield _frame(viewing.title, panels, what_if_sentence(viewing, what_if), 1 + len(viewing.maps))


def _save_video(path: Path, codec: str, first: Image.Image, rest: Iterator[Image.Image]) -> None:
    import av  # slow to import

    with av.open(path, "w") as container:
        stream: Any = container.add_stream(codec, STEPS_PER_SECOND, options=OPTIONS[codec])
        stream.width, stream.height = first.size
        stream.pix_fmt = "yuv420p"
        for frame in chain([first], rest):
            container.mux(stream.encode(av.VideoFrame.from_image(frame)))
        container.mux(stream.encode())


def save_film(path: Path, viewing: Viewing) -> None:
    """The steps that have maps, and then each what-if and rescue beside the original."""
    frames = chain(_explained_frames(viewing), *(_what_if_frames(viewing, each) for each in viewing.all_what_ifs))
    first = next(frames)
    # A what-if's panels may be lower than those of the maps, and all frames of a film have one size.
    rest = (ImageOps.pad(frame, first.size, color="white") if frame.size != first.size else frame for frame in frames)
    with replacing(path) as scratch:
        if path.suffix.lower() in CODECS:
            _save_video(scratch, CODECS[path.suffix.lower()], first, rest)
        else:
            pictures.save_animation(scratch, chain([first], rest), 1000 // STEPS_PER_SECOND)
