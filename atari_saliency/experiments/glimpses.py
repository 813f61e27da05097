"""Observations in which the environment itself has drawn one thing elsewhere."""

from collections import defaultdict
from collections.abc import Hashable, Mapping
from typing import NamedTuple

import numpy as np

from atari_saliency.environments.interface import Edit, Environment


class Move(NamedTuple):
    edit: Edit
    largest: float
    """The share of a frame that it may change."""


class Glimpser:
    """For one game. It keeps the frames that its last steps would have shown under each of some moves."""

    def __init__(self, game: Environment) -> None:
        self._game = game
        self._asked: Mapping[Hashable, Move] = {}
        self._frames: dict[Hashable, list[np.ndarray]] = defaultdict(list)

    def look(self) -> None:
        """After each step."""
        game = self._game
        kept = {}
        for (key, move), glimpse in zip(self._asked.items(), game.glimpses, strict=False):
            changed = np.atleast_3d(glimpse != game.frames[-1]).any(-1).mean()
            frame = glimpse if changed <= move.largest else game.frames[-1]
            kept[key] = [*self._frames[key], frame][1 - len(game.frames) :]
        self._frames = defaultdict(list, kept)

    def ask(self, moves: Mapping[Hashable, Move]) -> None:
        """For the next step."""
        self._asked = moves
        self._game.edits = [move.edit for move in moves.values()]

    def observation(self, key: Hashable) -> np.ndarray:
        """Frames from before the move was asked for are the true ones."""
        own = self._frames[key]
        return np.dstack([*self._game.frames[1 : len(self._game.frames) - len(own)], *own])
