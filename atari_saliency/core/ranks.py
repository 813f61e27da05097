"""The order of a map's pixels, which is all that most of our tests use of it."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import scipy

from atari_saliency.core.seeds import draws

TOP_PERCENT = 2
"""The share of pixels that counts as a map's top where maps are described, not deleted."""
MOST_KEPT_PIXELS = 200 * 200


def pixel_count(pixels: int, percent: float) -> int:
    """Return how many pixels make up this percentage."""
    return round(pixels * percent / 100)


def top_pixels(saliency: np.ndarray, percent: float, seed: int) -> np.ndarray:
    """Return a mask of the `percent` highest values of one map. Ties are broken by seeded chance."""
    return highest_pixels(saliency, pixel_count(saliency.size, percent), seed)


def _drawn_lots(seed: int, pixels: int) -> np.ndarray:
    return draws(seed, "ties").random(pixels)


_kept_lots = lru_cache(maxsize=128)(_drawn_lots)


def _lots(seed: int, pixels: int) -> np.ndarray:
    """Return the lots that break a state's ties. Those of large frames are not kept, as they would take 300 MB."""
    return _kept_lots(seed, pixels) if pixels <= MOST_KEPT_PIXELS else _drawn_lots(seed, pixels)


def highest_pixels(saliency: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Return a mask of the `count` highest values of one map. Ties are broken by seeded chance."""
    if count == 0:
        return np.zeros(saliency.shape, bool)
    values = saliency.ravel()
    lowest = np.partition(values, -count)[-count]
    chosen = values > lowest
    tied = np.flatnonzero(values == lowest)
    wanted = count - int(chosen.sum())
    if len(tied) > wanted:
        lots = _lots(seed, values.size)[tied]
        tied = tied[np.argpartition(lots, wanted)[:wanted]]
    chosen[tied] = True
    return chosen.reshape(saliency.shape)


def nested_tops(saliency: np.ndarray, percents: Sequence[float], seed: int) -> np.ndarray:
    """Return `top_pixels` for each percentage, from one ordering of the largest of them."""
    largest = np.flatnonzero(top_pixels(saliency, max(percents), seed))
    order = largest[np.lexsort((_lots(seed, saliency.size)[largest], -saliency.ravel()[largest]))]
    chosen = np.zeros((len(percents), saliency.size), bool)
    for mask, percent in zip(chosen, percents, strict=True):
        mask[order[: pixel_count(saliency.size, percent)]] = True
    return chosen.reshape(-1, *saliency.shape)


def unit_ranks(rows: np.ndarray) -> np.ndarray:
    """Ranks whose dot products are Spearman correlations. NaN for a constant row."""
    flat = rows.reshape(len(rows), -1)
    ranks = scipy.stats.rankdata(flat.astype(float), axis=-1) - (flat.shape[1] + 1) / 2
    length = np.linalg.norm(ranks, axis=-1, keepdims=True)
    return ranks / np.where(length > 0, length, np.nan)


def rank_correlations(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return Spearman's correlation of each pair of rows."""
    return (unit_ranks(first) * unit_ranks(second)).sum(-1)


def mean_of_known(values: np.ndarray) -> float | None:
    """The mean of the values that are not NaN, if there are any."""
    known = values[~np.isnan(values)]
    return float(known.mean()) if len(known) else None


def mean_rank_correlation(first: np.ndarray, second: np.ndarray) -> float | None:
    """The mean over the pairs of rows in which neither is constant."""
    return mean_of_known(rank_correlations(first, second))


def log_weights(percents: Sequence[float]) -> np.ndarray:
    """Return the weights that give a curve's mean over log percent, by the trapezoid rule."""
    if len(percents) == 1:
        return np.ones(1)
    widths = np.diff(np.log(percents))
    return (np.append(widths, 0) + np.append(0, widths)) / (2 * widths.sum())
