"""What `trust` finds on an agent, and how well it agrees with the closed loop."""

from dataclasses import dataclass

import numpy as np
from typing_extensions import TypedDict

from atari_saliency.core.files import rounded
from atari_saliency.core.ranks import mean_rank_correlation
from atari_saliency.core.statistics import FEWEST_METHODS
from atari_saliency.evaluation.closed_loop.findings import played_on
from atari_saliency.evaluation.interface import AgentVerdict, Findings
from atari_saliency.evaluation.metrics import separated


@dataclass(frozen=True)
class TrustFindings(Findings):
    """The differences in its pairs are those of the square of `trust`."""

    above_blind: list[str]
    """The methods whose `trust` is shown to be above 0."""
    games_needed: int | None
    """If none is: about how many games would show it for the likeliest. None if no practical number would."""


class AgainstAuc(TypedDict):
    """How well the quick tests agree with the closed loop, over the rows that have an interval in both."""

    methods: int
    decisions_correlation: float | None
    trust_correlation: float | None
    reversed: list[list[str]]
    """The pairs that `auc` separates, better first, and that `decisions` orders the other way."""


def against_auc(agent: AgentVerdict) -> AgainstAuc | None:
    if not (played := played_on(agent)):
        return None
    table = agent.table
    both = {name: row for name, row in table.items() if row["auc_low"] is not None and row["decisions_low"] is not None}

    def correlation(figures: list[float | None]) -> float | None:
        if len(both) < FEWEST_METHODS or None in figures:
            return None
        return mean_rank_correlation(np.array([figures]), -np.array([[row["auc"] for row in both.values()]]))

    changed = {name: row["decisions"] or 0.0 for name, row in both.items()}
    found = AgainstAuc(
        methods=len(both),
        decisions_correlation=correlation([row["decisions"] for row in both.values()]),
        trust_correlation=correlation([row["trust"] for row in both.values()]),
        reversed=[
            [better, worse]
            for better, worse in sorted(separated(played.by_auc.pairs))
            if better in both and worse in both and changed[better] < changed[worse]
        ],
    )
    return rounded(found)
