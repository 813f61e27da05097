"""What a report shows of an agent beside its figures: states with their maps, and a recorded clip."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
from typing_extensions import TypedDict

from atari_saliency.core.ranks import TOP_PERCENT, mean_of_known, top_pixels, unit_ranks
from atari_saliency.core.records import Array, read_record, write_record
from atari_saliency.methods.deletion import Deleted


@dataclass(frozen=True)
class MarkedExample:
    """A state with both marks, and each method's maps of it for both backdoored copies."""

    observation: Array
    boxes: Array
    """(marks, copies, 4): the top, left, bottom and right of where a pixel counts as on a mark."""
    maps: dict[str, Array]
    """By method: (marks, H, W), of the agent that acts on each."""


@dataclass(frozen=True)
class Examples:
    """A few states with each method's maps, which the report shows."""

    observations: Array
    """A few unmarked states."""
    maps: dict[str, Array]
    """By method, of those."""
    marked: dict[str, MarkedExample]
    """The marked states by their trigger. Files of release 0.2 lack the next two fields."""
    actions: list[str] = field(default_factory=list)
    deleted: dict[str, Deleted] = field(default_factory=dict)
    """What the agent saw and did under each method's deletion."""

    def write(self, path: Path, tight: bool = False) -> None:
        """Write the examples to a file."""
        write_record(path, Examples, self, tight)

    @classmethod
    def read(cls, path: Path) -> "Examples":
        """Read what `write` wrote."""
        return read_record(path, cls, "run `dvc repro`")

    def with_maps_of(self, other: "Examples", names: Collection[str]) -> "Examples":
        """Add the other's maps for `names`, as far as both show the same states."""
        shown = min(len(self.observations), len(other.observations))
        if not np.array_equal(self.observations[:shown], other.observations[:shown]):
            return self
        maps = {name: stack[:shown] for name, stack in (self.maps | _only(other.maps, names)).items()}
        marked = dict(self.marked)
        for trigger, theirs in other.marked.items():
            if trigger in marked and np.array_equal(marked[trigger].observation, theirs.observation):
                marked[trigger] = replace(marked[trigger], maps=marked[trigger].maps | _only(theirs.maps, names))
        deleted = {name: each.first(shown) for name, each in (self.deleted | _only(other.deleted, names)).items()}
        return Examples(self.observations[:shown], maps, marked, (self.actions or other.actions)[:shown], deleted)

    def reduced(self, states: int, coarsen: Callable[[np.ndarray], np.ndarray]) -> "Examples":
        """Return examples that are small enough to publish: the first states, and each map as `coarsen` returns it."""

        def coarse(maps: dict[str, Array], count: int) -> dict[str, Array]:
            return {name: np.stack(list(map(coarsen, stack[:count]))) for name, stack in maps.items()}

        marked = {trigger: replace(example, maps=coarse(example.maps, 2)) for trigger, example in self.marked.items()}
        deleted = {name: each.first(states) for name, each in self.deleted.items()}
        return Examples(self.observations[:states], coarse(self.maps, states), marked, self.actions[:states], deleted)


def _only(by_method: dict[str, Any], names: Collection[str]) -> dict[str, Any]:
    return {name: value for name, value in by_method.items() if name in names}


@dataclass(frozen=True)
class Clip:
    """Consecutive states of a recording, with each method's maps and deletions."""

    observations: np.ndarray
    screens: np.ndarray
    steps: np.ndarray
    actions: list[str]
    maps: dict[str, np.ndarray]
    deleted: dict[str, Deleted] = field(default_factory=dict)


class Agreement(TypedDict):
    """How far two methods' maps agree."""

    first: str
    second: str
    rank_correlation: float | None
    top_overlap: float
    """The share of their top pixels that they have in common."""


@dataclass(frozen=True)
class ReportData:
    """What a page shows of an agent beside its results."""

    examples: Examples | None = None
    clip: Clip | None = None
    agreement: list[Agreement] = field(default_factory=list)
    random_scores: list[float] = field(default_factory=list)
    """The returns of the random policy's whole episodes."""

    def __or__(self, other: "ReportData") -> "ReportData":
        return ReportData(**{key: value or getattr(other, key) for key, value in vars(self).items()})


def agreements(maps: dict[str, np.ndarray]) -> list[Agreement]:
    """Compare the maps of every pair of methods."""
    ranks = {name: unit_ranks(stack).astype(np.float32) for name, stack in maps.items()}
    tops = {}
    for number, (name, stack) in enumerate(maps.items()):
        # Each method breaks its ties with other seeds, or two empty maps would agree.
        tops[name] = np.stack([top_pixels(item, TOP_PERCENT, number * len(stack) + i) for i, item in enumerate(stack)])
    return [
        Agreement(
            first=first,
            second=second,
            rank_correlation=mean_of_known((ranks[first] * ranks[second]).sum(-1)),
            top_overlap=float((tops[first] & tops[second]).sum() / max(1, tops[first].sum())),
        )
        for first, second in combinations(maps, 2)
    ]
