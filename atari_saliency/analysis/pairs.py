"""Which methods are separated. Each question is its own family of tests, corrected by Holm's method."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from itertools import combinations

from typing_extensions import TypedDict

from atari_saliency.analysis.statistics import ALPHA, Difference, holm

Lead = Callable[[str, str], Difference | None]
"""By how much the first row is better than the second on their common games; None if there are too few."""


class Pair(TypedDict):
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
    """(better, worse) for each separated pair."""
    return {(pair["better"], pair["worse"]) for pair in pairs if pair["separated"]}


def significant(p_values: dict[str, float]) -> list[str]:
    """Those that stand when all are corrected together."""
    return [name for name, p in zip(p_values, holm(list(p_values.values())), strict=True) if p <= ALPHA]


@dataclass(frozen=True)
class Comparisons:
    pairs: list[Pair]

    def between(self, first: str, second: str) -> Pair | None:
        return next((pair for pair in self.pairs if {pair["better"], pair["worse"]} == {first, second}), None)

    def p_better(self, first: str, second: str) -> float:
        """Two-sided and uncorrected; 1 unless the first is ahead."""
        pair = self.between(first, second)
        return pair["p_alone"] if pair and pair["better"] == first else 1.0

    def against(self, name: str, others: Collection[str]) -> list[Pair]:
        """The family of one row against some others."""
        return _corrected([pair for other in others if other != name and (pair := self.between(name, other))])

    def beating_all(self, methods: Sequence[str], controls: Collection[str]) -> list[str]:
        """The methods that beat each of the controls. Each makes one claim, as strong as its weakest part."""
        return significant({name: max(self.p_better(name, control) for control in controls) for name in methods})

    def could_be_best(self, methods: Sequence[str]) -> list[str]:
        """Multiple comparisons with the best (Hsu, 1984), with Bonferroni's bound.

        A method is ruled out only if another beats it in a one-sided test that is corrected for all its rivals. So
        the truly best one stays with 95 % confidence, whichever came first here.
        """
        rivals = len(methods) - 1
        return [
            name
            for name in methods
            if not any(rivals * self.p_better(other, name) / 2 <= ALPHA for other in methods if other != name)
        ]
