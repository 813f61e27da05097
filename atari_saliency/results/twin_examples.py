"""One marked state for each plant, with every method's maps of it for both twins."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from atari_saliency.results.assessment import Plant
from atari_saliency.results.records import Array, read_record, write_record


@dataclass(frozen=True)
class TwinExample:
    observation: Array
    boxes: Array
    """(marks, copies, 4): the top, left, bottom and right of where a pixel counts as on a mark."""
    maps: dict[str, Array]
    """By method: (twins, H, W)."""


@dataclass(frozen=True)
class AssessmentExamples:
    observations: Array
    """A few unmarked states."""
    maps: dict[str, Array]
    """By method, of those."""
    twins: dict[Plant, TwinExample]

    def write(self, path: Path) -> None:
        write_record(path, AssessmentExamples, self)

    @classmethod
    def read(cls, path: Path) -> "AssessmentExamples":
        return read_record(path, cls, "run `dvc repro`")

    def with_maps_of(self, other: "AssessmentExamples", names: Collection[str]) -> "AssessmentExamples":
        """With the other's maps for `names` too, as far as both show the same states."""
        shown = min(len(self.observations), len(other.observations))
        if not np.array_equal(self.observations[:shown], other.observations[:shown]):
            return self
        maps = {name: stack[:shown] for name, stack in (self.maps | _only(other.maps, names)).items()}
        twins = dict(self.twins)
        for plant, theirs in other.twins.items():
            if plant in twins and np.array_equal(twins[plant].observation, theirs.observation):
                twins[plant] = replace(twins[plant], maps=twins[plant].maps | _only(theirs.maps, names))
        return AssessmentExamples(self.observations[:shown], maps, twins)

    def reduced(self, states: int, coarsen: Callable[[np.ndarray], np.ndarray]) -> "AssessmentExamples":
        """Small enough to publish: the first states, and each map as `coarsen` returns it."""

        def coarse(maps: dict[str, Array], count: int) -> dict[str, Array]:
            return {name: np.stack(list(map(coarsen, stack[:count]))) for name, stack in maps.items()}

        twins = {plant: replace(example, maps=coarse(example.maps, 2)) for plant, example in self.twins.items()}
        return AssessmentExamples(self.observations[:states], coarse(self.maps, states), twins)


def _only(maps: dict[str, Array], names: Collection[str]) -> dict[str, Array]:
    return {name: stack for name, stack in maps.items() if name in names}
