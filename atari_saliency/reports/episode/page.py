"""A watched episode as a page."""

from collections.abc import Callable, Container, Iterable, Sequence
from functools import partial

import numpy as np
from scipy.special import softmax

from atari_saliency.core.settings import Json
from atari_saliency.reports import html, pictures
from atari_saliency.reports.episode import sentences
from atari_saliency.reports.html import rendered
from atari_saliency.watching.episode import MOST_SHOWN_STEPS, RecordedEpisode, Viewing, WhatIf
from atari_saliency.watching.setbacks import setback_steps

STRIP_LENGTH = 32


def own_frame(viewing: Viewing, episode: RecordedEpisode, index: int) -> np.ndarray:
    return pictures.backdrop(viewing.environment.layout.shown(episode.states.observations[index]))


def _strips(
    encode: Callable[[Iterable[np.ndarray]], str],
    image: Callable[[int], np.ndarray],
    count: int,
    kept: Container[int] | None = None,
) -> Json:
    """Browsers cannot show one image as tall as a whole episode. `kept` holds the numbers of the strips to make."""
    parts: Sequence[range] = [range(start, min(start + STRIP_LENGTH, count)) for start in range(0, count, STRIP_LENGTH)]
    addresses = [
        encode(map(image, part)) if kept is None or number in kept else None for number, part in enumerate(parts)
    ]
    return {"count": count, "length": STRIP_LENGTH, "addresses": addresses}


def _figures(values: np.ndarray) -> list[float]:
    return values.astype(float).round(3).tolist()


def _kept_strips(viewing: Viewing, episode: RecordedEpisode) -> set[int] | None:
    """Of a long episode, the page has the screens of the steps with maps and of the what-ifs alone."""
    if len(episode) <= MOST_SHOWN_STEPS:
        return None
    compared = [step for each in viewing.all_what_ifs for step in range(each.start, each.start + each.steps)]
    return {step // STRIP_LENGTH for step in (*viewing.explained.tolist(), *compared)}


def _probabilities(viewing: Viewing, episode: RecordedEpisode) -> np.ndarray:
    return softmax(
        np.where(viewing.environment.allowed(episode.states.memories), episode.states.scores, -np.inf), axis=-1
    )


def _course(viewing: Viewing, episode: RecordedEpisode) -> Json:
    kept = _kept_strips(viewing, episode)
    return {
        "start": int(episode.steps[0]),
        "screens": _strips(html.of_frames, episode.states.colour.__getitem__, len(episode), kept),
        "ownFrames": None
        if viewing.lines
        else _strips(html.of_frames, partial(own_frame, viewing, episode), len(episode), kept),
        "scores": _figures(_probabilities(viewing, episode) if viewing.samples else episode.states.scores),
        "values": _figures(episode.states.values),
        "rewards": _figures(episode.rewards),
        "lives": episode.lives.tolist(),
        "chosen": episode.states.chosen.astype(float).round(2).tolist(),
        "played": episode.played.astype(float).round(2).tolist(),
        "setbacks": setback_steps(episode, viewing.episode),
        "isOver": episode.end == "over",
    }


def _method(name: str, maps: np.ndarray) -> Json:
    scales = pictures.scales(maps)
    return {
        "name": name,
        "layers": _strips(html.of_maps, maps.__getitem__, len(maps)),
        "gains": _figures(scales / pictures.steady_scale(scales)),
    }


def _what_if(viewing: Viewing, what_if: WhatIf) -> Json:
    masks = list(what_if.deleted.values())
    return {
        **_course(viewing, what_if.episode),
        "steps": what_if.steps,
        "change": what_if.change,
        "deleted": _strips(html.of_masks, masks.__getitem__, len(masks)),
    }


def _drawn_bounds(viewing: Viewing) -> list[list[float]] | None:
    """For the bars of continuous actions. Where one has no bound, the episode's own extreme stands in."""
    if (bounds := viewing.environment.action_bounds) is None:
        return None
    played = viewing.episode.played
    return np.where(np.isfinite(bounds), bounds, [played.min(0), played.max(0)]).T.tolist()


def page_of(viewing: Viewing) -> str:
    episode = viewing.episode
    layout = viewing.environment.layout
    height = episode.states.colour[0].shape[0]
    top, bottom = viewing.lines or (0, height)
    rescues = {step: place for place, step in enumerate(viewing.rescues, len(viewing.what_ifs))}
    data = {
        "title": viewing.title,
        "actions": viewing.environment.action_names,
        "bounds": _drawn_bounds(viewing),
        "samples": viewing.samples,
        "hasValue": viewing.has_value,
        "hasLives": episode.has_lives,
        "screen": episode.states.colour[0].shape[:2],
        "frame": episode.states.colour[0].shape[:2] if viewing.lines else layout.frame_shape,
        "view": {"top": top / height, "height": (bottom - top) / height},
        "game": _course(viewing, episode),
        "explained": viewing.explained.tolist(),
        "hasAllMaps": viewing.has_all_maps,
        "withoutEffect": viewing.without_effect,
        "setbacks": [
            {**vars(each), "moment": each.moment, "rescue": rescues.get(each.step)} for each in viewing.setbacks
        ],
        "ending": sentences.ending(episode),
        "methods": [_method(name, maps) for name, maps in viewing.maps.items()],
        "whatIfs": [_what_if(viewing, each) for each in viewing.all_what_ifs],
        "askedWhatIfs": len(viewing.what_ifs),
    }
    return rendered(
        "watch.html",
        viewing=viewing,
        game=sentences.episode_sentence(viewing),
        setbacks={each: sentences.setback_sentence(viewing, each) for each in viewing.setbacks},
        rescues=rescues,
        what_ifs=[sentences.what_if_sentence(viewing, each) for each in viewing.all_what_ifs],
        frames=layout.frames,
        data=data,
    )
