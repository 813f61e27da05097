"""Where maps point: their focus, and their share on each kind of object."""

from dataclasses import dataclass

import numpy as np

from atari_saliency.agents.spec import AgentSpec
from atari_saliency.map_tests.closed_loop.pointing_records import ObjectSums, PerGame, PointingSums
from atari_saliency.map_tests.closed_loop.recording import Recording
from atari_saliency.methods.batch import Batch
from atari_saliency.results.ranks import TOP_PERCENT, top_pixels


@dataclass(frozen=True)
class SpreadStates:
    """A recording's `spread`, with all that the offline figures need of the recording."""

    indices: np.ndarray
    batch: Batch
    games: np.ndarray
    """Each state's game, counted from 0."""
    objects: dict[str, np.ndarray]
    """By kind, masks (states, pixels)."""

    @classmethod
    def of(cls, spec: AgentSpec, recording: Recording) -> "SpreadStates":
        found = []
        for index in recording.spread:
            stack = np.arange(max(0, index - spec.game.layout.frames + 1), index + 1)
            stack = stack[recording.seeds[stack] == recording.seeds[index]]
            found.append(spec.game.object_masks(recording.colour[stack], recording.ram[stack]))
        objects = {kind: np.stack([masks[kind].ravel() for masks in found]) for kind in found[0]}
        _, games = np.unique(recording.seeds[recording.spread], return_inverse=True)
        return cls(recording.spread, recording.batch(spec, recording.spread), games, objects)


def mass(maps: np.ndarray) -> np.ndarray:
    """Each map's positive part, flat and summing to 1: what deletion goes for. NaN where nothing is positive."""
    positive = np.maximum(maps, 0).reshape(len(maps), -1).astype(float)
    total = positive.sum(-1, keepdims=True)
    return positive / np.where(total > 0, total, np.nan)


def focus(maps: np.ndarray) -> np.ndarray:
    """The share of pixels that holds half of each map's mass: 0.5 for a flat map."""
    held = np.cumsum(-np.sort(-mass(maps), -1), -1)
    return np.where(np.isnan(held[:, 0]), np.nan, ((held < 0.5 - 1e-9).sum(-1) + 1) / held.shape[1])


def measure_pointing(states: SpreadStates, maps: np.ndarray) -> PointingSums:
    shares = mass(maps)
    has_mass = ~np.isnan(shares[:, 0])
    tops = np.stack([top_pixels(item, TOP_PERCENT, seed).ravel() for seed, item in enumerate(maps)])

    def per_game(values: np.ndarray) -> PerGame:
        return tuple(np.bincount(states.games, np.where(has_mass, values, 0)).tolist())

    objects = {
        kind: ObjectSums(
            mass=per_game((shares * masks).sum(-1)),
            top=per_game((tops & masks).sum(-1) / tops.sum(-1).clip(1)),
            screen=per_game(masks.mean(-1)),
        )
        for kind, masks in states.objects.items()
    }
    counts = tuple(map(int, per_game(has_mass)))
    return PointingSums(states=len(maps), maps=counts, focus=per_game(focus(maps)), objects=objects)
