"""Where maps point: their focus, their agreement, and their share on each kind of object."""

from typing import Any

import numpy as np

from atari_saliency.evaluation.trials.recording import Recording
from atari_saliency.evaluation.trials.statistics import mean_interval, rank_correlations
from atari_saliency.evaluation.trials.treatments import top_pixels
from atari_saliency.games.objects import object_masks
from atari_saliency.games.spec import GameSpec

TOP_PERCENT = 2


def mass(maps: np.ndarray) -> np.ndarray:
    """Each map's positive part, flat and summing to 1: what deletion goes for. NaN where nothing is positive."""
    positive = np.maximum(maps, 0).reshape(len(maps), -1).astype(float)
    total = positive.sum(-1, keepdims=True)
    return positive / np.where(total > 0, total, np.nan)


def focus(maps: np.ndarray) -> np.ndarray:
    """The share of pixels that holds half of each map's mass: 0.5 for a flat map."""
    held = np.cumsum(-np.sort(-mass(maps), -1), -1)
    return np.where(np.isnan(held[:, 0]), np.nan, ((held < 0.5 - 1e-9).sum(-1) + 1) / held.shape[1])


def agreement(first: np.ndarray, second: np.ndarray) -> float | None:
    """The mean rank correlation of two methods' maps of the same states."""
    return mean_interval(rank_correlations(first, second))["mean"]


def pointing(spec: GameSpec, recording: Recording, maps: np.ndarray) -> dict[str, Any]:
    """Figures for the maps of the recording's `spread`. Intervals take the game as the unit."""
    indices, games = recording.spread, recording.seeds[recording.spread]
    per_state = []
    for index in indices:
        stack = np.arange(max(0, index - spec.stack + 1), index + 1)
        stack = stack[recording.seeds[stack] == recording.seeds[index]]
        per_state.append(object_masks(spec, recording.colour[stack], recording.ram[stack]))
    shares, objects = mass(maps), {}
    tops = np.stack([top_pixels(item, TOP_PERCENT, seed).ravel() for seed, item in enumerate(maps)])
    empty = np.isnan(shares[:, 0])
    for kind in per_state[0]:
        masks = np.stack([found[kind].ravel() for found in per_state])
        screen, top = np.where(empty, np.nan, [masks.mean(-1), (tops & masks).sum(-1) / tops.sum(-1).clip(1)])
        objects[kind] = {
            **mean_interval((shares * masks).sum(-1), games),
            "top": mean_interval(top, games),
            "screen": mean_interval(screen)["mean"],
        }
    return {"focus": mean_interval(focus(maps), games), "empty": float(empty.mean()), "objects": objects}
