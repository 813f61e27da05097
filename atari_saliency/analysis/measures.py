"""A measure: one figure that a test gives each method. Tables, charts, files and comparisons all follow from this."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from atari_saliency.analysis.jackknife import Jackknifed
from atari_saliency.analysis.pairs import Comparisons, compare_pairs
from atari_saliency.analysis.statistics import Difference, Estimate
from atari_saliency.core.files import rounded
from atari_saliency.results.result_files import MethodResult

Row = Mapping[str, Any]
"""One method's line in a verdict's table. docs/verdict.md explains each key."""
Table = Mapping[str, Row]
"""By the rows' names, best first."""


@dataclass(frozen=True)
class Measure:
    name: str
    description: str
    """It follows the name and a colon, as in a glossary."""
    figure: Callable[[Any], Jackknifed | None]
    """Of one result, as its test sees it. None if that has no such figure."""
    higher_is_better: bool = True
    range: tuple[float, float] = (0.0, 1.0)
    """The values that it can take. Intervals are cut to it."""
    axis: str = ""
    caption: str = ""
    """A sentence for a table in a paper. Without them, both are made from the description."""
    leads: bool = False
    """It can order a verdict by itself."""
    brief: bool = False
    """Where it does not lead, tables leave its interval out."""
    marks: tuple[str, ...] = ()
    """Keys of a row that follow its name where they hold, in a table that this measure leads."""
    view: tuple[float, float] | None = (-0.03, 1.03)
    """The part of it that a chart shows. None shows whatever the figures need."""

    @property
    def axis_title(self) -> str:
        return self.axis or f"{self.name} ({'higher' if self.higher_is_better else 'lower'} is better)"

    @property
    def sentence(self) -> str:
        return self.caption or f"{self.name.capitalize()}: {self.description}."

    @property
    def keys(self) -> tuple[str, str, str]:
        return self.name, f"{self.name}_low", f"{self.name}_high"

    def of(self, row: Row) -> Estimate:
        return Estimate(*map(row.get, self.keys))

    def is_in(self, table: Table) -> bool:
        return any(row.get(self.name) is not None for row in table.values())

    def badness(self, row: Row) -> float:
        """A key that sorts the best row first, and those without a figure last."""
        value = row.get(self.name)
        return np.inf if value is None else -value if self.higher_is_better else value

    def estimate(self, result: MethodResult) -> Estimate:
        figure = self.figure(result)
        return figure.estimate(*self.range) if figure else Estimate(None)

    def lead(self, own: Jackknifed, other: Jackknifed) -> Difference | None:
        """By how much the first is better, on the same games."""
        return own.against(other) if self.higher_is_better else other.against(own)

    def compare(self, results: Mapping[str, MethodResult]) -> Comparisons:
        """Every pair, on the games that both have."""
        seeds = {name: frozenset(result.seeds()) for name, result in results.items()}

        @cache
        def figure(name: str, common: frozenset[int]) -> Jackknifed | None:
            return self.figure(results[name].on_seeds(common))

        def lead(first: str, second: str) -> Difference | None:
            own, other = (figure(name, seeds[first] & seeds[second]) for name in (first, second))
            return self.lead(own, other) if own and other else None

        return Comparisons(rounded(compare_pairs(list(results), lead)))


def main_measure(measures: Mapping[str, Measure], table: Table) -> Measure | None:
    """The one that orders the table."""
    present = [measure for measure in measures.values() if measure.is_in(table)]
    return next((measure for measure in present if measure.leads), present[0] if present else None)
