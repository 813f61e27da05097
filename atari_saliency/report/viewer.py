"""Pictures for the report: a recorded clip with every method's maps, and the twins' maps."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from atari_saliency.core.settings import Json
from atari_saliency.report import strips
from atari_saliency.report.pictures import backdrop
from atari_saliency.results.ranks import top_pixels
from atari_saliency.results.twin_examples import AssessmentExamples


@dataclass(frozen=True)
class Clip:
    observations: np.ndarray
    screens: np.ndarray
    steps: np.ndarray
    seeds: np.ndarray
    actions: list[str]
    fill: int
    maps: dict[str, np.ndarray]


def _whole(address: str, count: int) -> Json:
    return {"count": count, "length": count, "addresses": [address]}


def clip_data(clip: Clip, percents: Sequence[float]) -> Json:
    count = len(clip.steps)
    methods = []
    for name, maps in clip.maps.items():
        chosen = [strips.of_masks(map(top_pixels, maps, [percent] * count, clip.seeds)) for percent in percents]
        layers = _whole(strips.of_maps(maps), count)
        methods.append({"name": name, "layers": layers, "chosen": [_whole(address, count) for address in chosen]})
    return {
        "steps": clip.steps.tolist(),
        "actions": clip.actions,
        "percents": percents,
        "shape": clip.observations.shape[1:3],
        "screens": _whole(strips.of_frames(clip.screens), count),
        "frames": _whole(strips.of_frames(map(backdrop, clip.observations)), count),
        "methods": methods,
    }


def examples_data(examples: AssessmentExamples) -> Json:
    """A method's layers are those of the unmarked states, and then both twins' for each plant that it has."""
    states = [*examples.observations, *(example.observation for example in examples.twins.values())]
    methods = []
    for name, unmarked in examples.maps.items():
        of_twins = [example.maps[name] for example in examples.twins.values() if name in example.maps]
        has_twins = len(of_twins) == len(examples.twins)
        maps = [*unmarked, *(item for both in of_twins if has_twins for item in both)]
        methods.append({"name": name, "hasTwins": has_twins, "layers": _whole(strips.of_maps(maps), len(maps))})
    return {
        "unmarked": len(examples.observations),
        "shape": examples.observations.shape[1:3],
        "plants": [{"name": plant, "boxes": example.boxes.tolist()} for plant, example in examples.twins.items()],
        "frames": _whole(strips.of_frames(map(backdrop, states)), len(states)),
        "methods": methods,
    }
