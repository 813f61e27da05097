"""A watched episode as a page."""

import math
from functools import partial

import numpy as np
from scipy.special import softmax

from atari_saliency.core.phrases import deleted_units
from atari_saliency.core.settings import Json
from atari_saliency.environments.layout import Layout, shrunk
from atari_saliency.environments.states import Inputs
from atari_saliency.reports import html, pictures
from atari_saliency.reports.episode import sentences
from atari_saliency.reports.html import rendered
from atari_saliency.watching.episode import MOST_SHOWN_STEPS, RecordedEpisode, Viewing, WhatIf
from atari_saliency.watching.setbacks import setback_steps


def layout_of(viewing: Viewing, row: str) -> Layout:
    """Return the layout of the entry that a row of maps explains."""
    return viewing.environment.form.forms[viewing.entries[row]].layout


def own_frame(viewing: Viewing, episode: RecordedEpisode, index: int, entry: str | None = None) -> np.ndarray:
    """Return one entry of a state as an image. By default it is the first."""
    environment, states = viewing.environment, episode.states
    entry = entry or environment.form.name
    (held,) = environment.held(Inputs(states.observations[index][None], states.memories[index][None]), entry)
    layout = environment.form.forms[entry].layout
    frame = pictures.backdrop(layout.shown(held))
    return frame if layout.is_vector else shrunk(frame)


def shown_map(layout: Layout, saliency: np.ndarray) -> np.ndarray:
    """Return a map or a mask to lay over what `own_frame` gives."""
    return layout.shown_maps(saliency.reshape(1, -1)) if layout.is_vector else saliency


def map_scales(maps: np.ndarray) -> np.ndarray:
    """Return the size that gets the full colour in each of these maps, of an image or of a vector."""
    return pictures.scales(maps) if maps.ndim == 3 else abs(maps).max(-1)


def _figures(values: np.ndarray) -> list[float]:
    return values.astype(float).round(3).tolist()


def _kept_strips(viewing: Viewing, episode: RecordedEpisode) -> set[int] | None:
    """Of a long episode, the page has the screens of the steps with maps and of the what-ifs alone."""
    if len(episode) <= MOST_SHOWN_STEPS:
        return None
    compared = [step for each in viewing.all_what_ifs for step in range(each.start, each.start + each.steps)]
    return {step // html.STRIP_LENGTH for step in (*viewing.explained.tolist(), *compared)}


def _scores(viewing: Viewing, episode: RecordedEpisode) -> np.ndarray:
    """Return each discrete action's value or probability. An action with several dimensions is shown by itself."""
    environment, scores = viewing.environment, episode.states.scores
    if environment.action_dimensions:
        return np.zeros(0)
    if viewing.samples and environment.has_action_masks:
        allowed = [environment.allowed(episode.states.memories[index]) for index in range(len(episode))]
        scores = np.where(allowed, scores, -np.inf)
    return softmax(scores, axis=-1) if viewing.samples else scores


def _actions(viewing: Viewing, actions: np.ndarray) -> list[float]:
    """Of a chunk, the page shows the first step."""
    dimensions = len(viewing.environment.action_dimensions)
    return (actions[:, :dimensions] if dimensions else actions).astype(float).round(2).tolist()


def _course(viewing: Viewing, episode: RecordedEpisode) -> Json:
    kept = _kept_strips(viewing, episode)
    return {
        "start": int(episode.steps[0]),
        "screens": html.strips(html.of_frames, episode.states.colour.__getitem__, len(episode), kept),
        "ownFrames": None
        if viewing.lines
        else html.strips(html.of_frames, partial(own_frame, viewing, episode), len(episode), kept),
        "scores": _figures(_scores(viewing, episode)),
        "values": _figures(episode.states.values),
        "rewards": _figures(episode.rewards),
        "lives": episode.lives.tolist(),
        "chosen": _actions(viewing, episode.played if viewing.is_recorded else episode.states.chosen),
        "played": _actions(viewing, viewing.own_actions(episode)),
        "setbacks": setback_steps(episode, viewing.episode),
        "isOver": episode.end == "over",
    }


def _further_entries(viewing: Viewing) -> Json:
    """Return the images of each entry that has maps, apart from the first."""
    episode = viewing.episode
    kept = _kept_strips(viewing, episode)
    return {
        entry: html.strips(html.of_frames, partial(own_frame, viewing, episode, entry=entry), len(episode), kept)
        for entry in dict.fromkeys(viewing.entries.values())
        if entry != viewing.environment.form.name
    }


def _method(viewing: Viewing, name: str) -> Json:
    maps, layout = viewing.maps[name], layout_of(viewing, name)
    scales = map_scales(maps)
    return {
        "name": name,
        "entry": viewing.entries[name],
        "isChart": layout.is_vector,
        "frame": viewing.episode.states.colour[0].shape[:2] if viewing.lines else layout.shown_shape,
        "layers": html.strips(html.of_maps, lambda index: shown_map(layout, maps[index]), len(maps)),
        "gains": _figures(scales / pictures.steady_scale(scales)),
    }


def _what_if(viewing: Viewing, what_if: WhatIf) -> Json:
    masks = [shown_map(viewing.environment.layout, mask) for mask in what_if.deleted.values()]
    return {
        **_course(viewing, what_if.episode),
        "steps": what_if.steps,
        "change": what_if.change,
        "deleted": html.strips_of(html.of_masks, masks),
    }


def _drawn_bounds(viewing: Viewing) -> list[list[float]] | None:
    """Return the ends of each dimension's bar. Where it has no bound, the episode's own extreme stands in."""
    environment = viewing.environment
    if (bounds := environment.action_bounds) is None:
        return [[0, count - 1] for count in environment.action_choices] or None
    actions = viewing.own_actions(viewing.episode)
    ends = np.where(np.isfinite(bounds), bounds, [actions.min(0), actions.max(0)])
    return ends.T[: len(environment.action_dimensions)].tolist()


def page_of(viewing: Viewing) -> str:
    episode = viewing.episode
    layout = viewing.environment.layout
    height = episode.states.colour[0].shape[0]
    top, bottom = viewing.lines or (0, height)
    rescues = {step: place for place, step in enumerate(viewing.rescues, len(viewing.what_ifs))}
    data = {
        "title": viewing.title,
        "actions": viewing.environment.action_dimensions or viewing.environment.action_names,
        "digits": 2 if viewing.environment.is_continuous else 0,
        "isChunked": len(viewing.environment.action_names) > len(viewing.environment.action_dimensions) > 0
        and viewing.environment.is_continuous,
        "leastPercent": max(2, math.ceil(100 / layout.pixels)),
        "isRecorded": viewing.is_recorded,
        "entries": _further_entries(viewing),
        "bounds": _drawn_bounds(viewing),
        "samples": viewing.samples,
        "hasValue": viewing.has_value,
        "hasLives": episode.has_lives,
        "screen": episode.states.colour[0].shape[:2],
        "frame": episode.states.colour[0].shape[:2] if viewing.lines else layout.shown_shape,
        "view": {"top": top / height, "height": (bottom - top) / height},
        "game": _course(viewing, episode),
        "explained": viewing.explained.tolist(),
        "hasAllMaps": viewing.has_all_maps,
        "withoutEffect": viewing.without_effect,
        "setbacks": [
            {**vars(each), "moment": each.moment, "rescue": rescues.get(each.step)} for each in viewing.setbacks
        ],
        "ending": sentences.ending(episode),
        "methods": [_method(viewing, name) for name in viewing.maps],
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
        units=deleted_units(layout.is_vector),
        data=data,
    )
