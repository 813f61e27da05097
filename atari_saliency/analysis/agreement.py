"""How alike the methods' maps of the same states are."""

from itertools import combinations

import numpy as np

from atari_saliency.results.ranks import TOP_PERCENT, mean_of_known, top_pixels, unit_ranks
from atari_saliency.results.report_data import Agreement


def agreements(maps: dict[str, np.ndarray]) -> list[Agreement]:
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
