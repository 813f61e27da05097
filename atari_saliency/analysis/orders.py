"""How far two figures order the same methods alike."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from atari_saliency.analysis.statistics import FEWEST_METHODS
from atari_saliency.results.ranks import mean_rank_correlation


class CrossCheck(NamedTuple):
    correlation: float | None
    methods: int


def order_agreement(first: ArrayLike, second: ArrayLike) -> CrossCheck:
    """Spearman's correlation over the methods that have both figures, if there are enough of them."""
    figures = np.array([first, second], float)
    both = figures[:, ~np.isnan(figures).any(0)]
    count = both.shape[1]
    return CrossCheck(mean_rank_correlation(both[:1], both[1:]) if count >= FEWEST_METHODS else None, count)
