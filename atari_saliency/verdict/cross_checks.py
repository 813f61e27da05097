"""How far two figures order one agent's methods alike."""

from typing import NamedTuple

import numpy as np

from atari_saliency.analysis.statistics import FEWEST_METHODS
from atari_saliency.map_tests.interface import AgentVerdict
from atari_saliency.map_tests.registry import MEASURES
from atari_saliency.results.ranks import mean_rank_correlation


class CrossCheck(NamedTuple):
    correlation: float | None
    methods: int


def _merits(agent: AgentVerdict, figure: str) -> np.ndarray:
    rows = [agent.table[name] for name in agent.methods]
    if figure not in MEASURES:
        return np.array([(row["fills"] or {}).get(figure) for row in rows], float)
    return np.array([row[figure] for row in rows], float) * (1 if MEASURES[figure].higher_is_better else -1)


def cross_check(agent: AgentVerdict, first: str, second: str) -> CrossCheck:
    """Each is a measure's name, or a fill's for `decisions` under it. Controls would only inflate the correlation."""
    merits = np.stack([_merits(agent, first), _merits(agent, second)])
    both = merits[:, ~np.isnan(merits).any(0)]
    count = both.shape[1]
    return CrossCheck(mean_rank_correlation(both[:1], both[1:]) if count >= FEWEST_METHODS else None, count)
