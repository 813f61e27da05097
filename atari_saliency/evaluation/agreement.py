"""How alike the methods' maps of the same states are."""

from itertools import combinations
from typing import Any

import numpy as np

from atari_saliency.evaluation.trials.pointing import TOP_PERCENT
from atari_saliency.evaluation.trials.statistics import mean_interval, unit_ranks
from atari_saliency.evaluation.trials.treatments import top_pixels


def agreements(maps: dict[str, np.ndarray]) -> list[dict[str, Any]]:
    """For each pair of methods: the mean rank correlation, and the share of their top 2 % of pixels in common."""
    ranks, tops = {name: unit_ranks(stack).astype(np.float32) for name, stack in maps.items()}, {}
    for number, (name, stack) in enumerate(maps.items()):
        # Each method breaks its ties with other seeds, or two empty maps would agree.
        tops[name] = np.stack([top_pixels(item, TOP_PERCENT, number * len(stack) + i) for i, item in enumerate(stack)])
    return [
        {
            "first": first,
            "second": second,
            "rank_correlation": mean_interval((ranks[first] * ranks[second]).sum(-1))["mean"],
            "top_overlap": float((tops[first] & tops[second]).sum() / max(1, tops[first].sum())),
        }
        for first, second in combinations(maps, 2)
    ]
