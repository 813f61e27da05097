"""What the report's viewer shows: states with each method's map, and what the agent got after deletion."""

from collections.abc import Mapping, Sequence

import numpy as np

from atari_saliency.core.settings import Json
from atari_saliency.environments.states import backdrop
from atari_saliency.evaluation.examples import ReportData
from atari_saliency.methods.deletion import Deleted
from atari_saliency.reports import html


def _deleted(deleted: Deleted) -> Json:
    """A strip holds one state under each percentage, and then the next, since alike neighbours compress well."""
    return {
        "chosen": html.strips_of(html.of_masks, np.concatenate(deleted.chosen.swapaxes(0, 1))),
        "seen": html.strips_of(html.of_frames, np.concatenate(deleted.seen.swapaxes(0, 1))),
        "actions": deleted.actions,
    }


def _reel(
    observations: np.ndarray, maps: Mapping[str, np.ndarray], deleted: Mapping[str, Deleted], actions: Sequence[str]
) -> Json:
    percents = next((each.percents for each in deleted.values()), ())
    by_method = {name: _deleted(each) for name, each in deleted.items() if each.percents == percents}
    return {
        "shape": observations.shape[1:3],
        "frames": html.strips_of(html.of_frames, list(map(backdrop, observations))),
        "actions": actions,
        "percents": percents,
        "methods": [
            {"name": name, "layers": html.strips_of(html.of_maps, stack), "deleted": by_method.get(name)}
            for name, stack in maps.items()
        ],
    }


def reels(report_data: ReportData, alike_actions: list[list[str]]) -> list[Json]:
    """Return the assessment's states, and the clip, which only the methods that played in closed loop have."""
    found = []
    if examples := report_data.examples:
        reel = _reel(examples.observations, examples.maps, examples.deleted, examples.actions)
        labels = [f"state {number + 1}" for number in range(len(examples.observations))]
        found.append(
            {"name": "states", "title": "states of several episodes", "labels": labels, "alike": alike_actions, **reel}
        )
    if clip := report_data.clip:
        reel = _reel(clip.observations, clip.maps, clip.deleted, clip.actions)
        screens = {"screens": html.strips_of(html.of_frames, clip.screens), "screen": clip.screens.shape[1:3]}
        labels = [f"step {step}" for step in clip.steps]
        alike = next((each.alike for each in clip.deleted.values() if each.alike), alike_actions)
        reel |= {"labels": labels, "alike": alike, **screens}
        found.append({"name": "clip", "title": "a clip of one episode", **reel})
    return found
