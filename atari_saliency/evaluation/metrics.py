"""A metric is one figure that a test gives each method. Tables, charts and comparisons all follow from it."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import chain, combinations
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from typing_extensions import TypedDict

from atari_saliency.core.files import rounded
from atari_saliency.core.ranks import mean_rank_correlation
from atari_saliency.core.settings import Json
from atari_saliency.core.statistics import ALPHA, FEWEST_METHODS, Difference, Estimate, Jackknifed, Row, Table, holm
from atari_saliency.evaluation.results import MethodResult

Lead = Callable[[str, str], Difference | None]
"""A lead says by how much the first row is better than the second on their common episodes, if they have enough."""


class Pair(TypedDict):
    """The comparison of two rows."""

    better: str
    worse: str
    games: int
    difference: float
    p: float
    """Corrected for all pairs."""
    separated: bool
    p_alone: float
    """Uncorrected: for this pair as the one question."""
    separated_alone: bool
    more_games_alone: int | None
    more_games: int | None
    """About how many would settle it, for one method against all others. 0 if it is settled; None if too many."""


def compare_pairs(names: Sequence[str], lead: Lead) -> list[Pair]:
    """Compare every pair of rows, with a correction for their number."""
    pairs = []
    for first, second in combinations(names, 2):
        if (difference := lead(first, second)) is None:
            continue
        better, worse = (first, second) if difference.value >= 0 else (second, first)
        pair = Pair(
            better=better,
            worse=worse,
            games=difference.games,
            difference=abs(difference.value),
            p=1.0,
            separated=False,
            p_alone=difference.p,
            separated_alone=difference.p <= ALPHA,
            more_games_alone=difference.more_games(ALPHA),
            more_games=difference.more_games(ALPHA / (len(names) - 1)),
        )
        pairs.append(pair)
    return _corrected(pairs)


def _corrected(pairs: list[Pair]) -> list[Pair]:
    corrected = holm([pair["p_alone"] for pair in pairs])
    return [{**pair, "p": p, "separated": p <= ALPHA} for pair, p in zip(pairs, corrected, strict=True)]


def separated(pairs: list[Pair]) -> set[tuple[str, str]]:
    """Return (better, worse) for each pair that is separated."""
    return {(pair["better"], pair["worse"]) for pair in pairs if pair["separated"]}


def significant(p_values: dict[str, float]) -> list[str]:
    """Return the names whose p-values stand when all are corrected together."""
    return [name for name, p in zip(p_values, holm(list(p_values.values())), strict=True) if p <= ALPHA]


@dataclass(frozen=True)
class Comparisons:
    """All pairs of a table's rows, compared by one metric."""

    pairs: list[Pair]

    def between(self, first: str, second: str) -> Pair | None:
        """Return the comparison of two rows, if they have one."""
        return next((pair for pair in self.pairs if {pair["better"], pair["worse"]} == {first, second}), None)

    def p_better(self, first: str, second: str) -> float:
        """Return the two-sided, uncorrected p-value, or 1 unless the first is ahead."""
        pair = self.between(first, second)
        return pair["p_alone"] if pair and pair["better"] == first else 1.0

    def against(self, name: str, others: Collection[str]) -> list[Pair]:
        """Return one row's comparisons with some others, corrected as one family."""
        return _corrected([pair for other in others if other != name and (pair := self.between(name, other))])

    def beating_all(self, methods: Sequence[str], controls: Collection[str]) -> list[str]:
        """Return the methods that beat each of the controls. Each makes one claim, as strong as its weakest part."""
        return significant({name: max(self.p_better(name, control) for control in controls) for name in methods})

    def could_be_best(self, methods: Sequence[str]) -> list[str]:
        """Return the methods that may be the best, by multiple comparisons (Hsu, 1984) with Bonferroni's bound.

        A method is ruled out only if another beats it in a one-sided test that is corrected for all its rivals. So the
        truly best one stays with 95 % confidence, whichever came first here.
        """
        rivals = len(methods) - 1
        return [
            name
            for name in methods
            if not any(rivals * self.p_better(other, name) / 2 <= ALPHA for other in methods if other != name)
        ]


@dataclass(frozen=True)
class Metric:
    """A figure that a test declares. Tables, statistics and charts are made from this description."""

    name: str
    description: str
    """It follows the name and a colon, as in a glossary."""
    computed: Callable[[Any], Jackknifed | None] | None = None
    """Computes it from a result. By default it is the mean of the episodes' values under its name."""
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
        """The title of its axis in a chart."""
        return self.axis or f"{self.name} ({'higher' if self.higher_is_better else 'lower'} is better)"

    @property
    def sentence(self) -> str:
        """A sentence that explains it under a figure."""
        return self.caption or f"{self.name.capitalize()}: {self.description}."

    @property
    def keys(self) -> tuple[str, str, str]:
        """The keys of its value and of its interval's ends in a table's row."""
        return self.name, f"{self.name}_low", f"{self.name}_high"

    def of(self, row: Row) -> Estimate:
        """Return its estimate in a table's row."""
        return Estimate(*map(row.get, self.keys))

    def is_in(self, table: Table) -> bool:
        """Say whether any row of the table has it."""
        return any(row.get(self.name) is not None for row in table.values())

    def badness(self, row: Row) -> float:
        """Return a key that sorts the best row first, and those without a figure last."""
        value = row.get(self.name)
        return np.inf if value is None else -value if self.higher_is_better else value

    def figure(self, result: Any) -> Jackknifed | None:
        """Return one result's figure with all that its interval needs, or None if the result has none."""
        if self.computed:
            return self.computed(result)
        return result.mean([getattr(episode, self.name, None) for episode in result.games])

    def estimate(self, result: MethodResult) -> Estimate:
        """Compute it from a result, with its interval."""
        figure = self.figure(result)
        return figure.estimate(*self.range) if figure else Estimate(None)

    def lead(self, one: Jackknifed, other: Jackknifed) -> Difference | None:
        """Return by how much the first result is better, on the same episodes."""
        return one.against(other) if self.higher_is_better else other.against(one)

    def compare(self, results: Mapping[str, MethodResult]) -> Comparisons:
        """Compare every pair of results, on the episodes that both have."""
        seeds = {name: frozenset(result.seeds()) for name, result in results.items()}

        @cache
        def figure(name: str, common: frozenset[int]) -> Jackknifed | None:
            return self.figure(results[name].on_seeds(common))

        def lead(first: str, second: str) -> Difference | None:
            one, other = (figure(name, seeds[first] & seeds[second]) for name in (first, second))
            return self.lead(one, other) if one and other else None

        return Comparisons(rounded(compare_pairs(list(results), lead)))


def main_metric(metrics: Mapping[str, Metric], table: Table) -> Metric | None:
    """Return the metric that orders the table."""
    present = [metric for metric in metrics.values() if metric.is_in(table)]
    return next((metric for metric in present if metric.leads), present[0] if present else None)


class CrossCheck(NamedTuple):
    """The rank correlation of two metrics, and the number of methods behind it."""

    correlation: float | None
    methods: int


def order_agreement(first: ArrayLike, second: ArrayLike) -> CrossCheck:
    """Return Spearman's correlation over the methods that have both figures, if there are enough of them."""
    figures = np.array([first, second], float)
    both = figures[:, ~np.isnan(figures).any(0)]
    count = both.shape[1]
    return CrossCheck(mean_rank_correlation(both[:1], both[1:]) if count >= FEWEST_METHODS else None, count)


@dataclass(frozen=True)
class Findings:
    """What one test found on one agent. Its results and its table are by the rows' names."""

    results: dict[str, Any]
    table: dict[str, Json]
    comparisons: dict[str, Comparisons]
    """The pairs of rows, by metric."""
    refusal: str | None
    """Why the test has no figures for this agent, or None if it has."""

    @property
    def fullest(self) -> Any:
        """The assessment with the most states, which tells what holds for the whole test."""
        return max(self.results.values(), key=lambda result: result.states)


def findings_of(
    metrics: Sequence[Metric], results: dict[str, Any], refusal: str | None, further: Callable[[Any], Json]
) -> Findings:
    """Estimate each metric for each result, add its `further` figures, and compare all pairs that have intervals."""
    table: dict[str, Json] = {name: {} for name in results}
    for name, result in results.items() if not refusal else ():
        estimates = (zip(metric.keys, metric.estimate(result), strict=True) for metric in metrics)
        table[name] = rounded(dict(chain(*estimates)) | further(result))
    comparisons = {
        metric.name: metric.compare({name: results[name] for name in table if metric.of(table[name]).low is not None})
        for metric in metrics
    }
    return Findings(results, table, comparisons, refusal)
