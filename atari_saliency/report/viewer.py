"""The report's viewer: states with each method's map, and what the agent got and did after deletion."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from atari_saliency.core.settings import Json
from atari_saliency.environments.pictures import backdrop
from atari_saliency.presentation import strips
from atari_saliency.results.report_data import Deleted, ReportData


def _strip(encode: Callable[[Any], str], images: Any) -> Json:
    return strips.whole(encode(images), len(images))


def _deleted(deleted: Deleted) -> list[Json]:
    return [
        {"chosen": _strip(strips.of_masks, chosen), "seen": _strip(strips.of_frames, seen), "actions": actions}
        for chosen, seen, actions in zip(deleted.chosen, deleted.seen, deleted.actions, strict=True)
    ]


def _reel(
    observations: np.ndarray, maps: Mapping[str, np.ndarray], deleted: Mapping[str, Deleted], actions: Sequence[str]
) -> Json:
    percents = next((each.percents for each in deleted.values()), ())
    alike = {name: _deleted(each) for name, each in deleted.items() if each.percents == percents}
    return {
        "shape": observations.shape[1:3],
        "frames": _strip(strips.of_frames, list(map(backdrop, observations))),
        "actions": actions,
        "percents": percents,
        "methods": [
            {"name": name, "layers": _strip(strips.of_maps, own), "deleted": alike.get(name)}
            for name, own in maps.items()
        ],
    }


def reels(report_data: ReportData) -> list[Json]:
    """Every assessed method has the first, and only those that played in closed loop have the second."""
    found = []
    if examples := report_data.examples:
        reel = _reel(examples.observations, examples.maps, examples.deleted, examples.actions)
        labels = [f"state {number + 1}" for number in range(len(examples.observations))]
        found.append({"name": "states", "title": "states of several games", "labels": labels, **reel})
    if clip := report_data.clip:
        reel = _reel(clip.observations, clip.maps, clip.deleted, clip.actions)
        screens = {"screens": _strip(strips.of_frames, clip.screens), "screen": clip.screens.shape[1:3]}
        labels = [f"step {step}" for step in clip.steps]
        found.append({"name": "clip", "title": "a clip of one game", "labels": labels, **screens, **reel})
    return found
