"""All that one method earned on one agent in closed loop, in one file that stands on its own."""

from collections.abc import Sequence

import numpy as np

from atari_saliency.core.settings import Json
from atari_saliency.map_tests.closed_loop.migrations import from_format_1, from_format_2
from atari_saliency.map_tests.closed_loop.pointing_records import PointingSummary, PointingSums
from atari_saliency.map_tests.closed_loop.protocol import MAIN, DeletionPlan, Protocol
from atari_saliency.results.provenance import AgentIdentity, Provenance
from atari_saliency.results.records import Record
from atari_saliency.results.result_files import MethodResult, ResultFile

UNDELETED = "undeleted"
CHANCE = "chance"
RANDOM_WHOLE = "random_whole"
"""The random player's whole games, for its histogram."""
BASELINES = (UNDELETED, CHANCE)


class PlayedGame(Record):
    test: str
    """A baseline's name, or what was done to the observations."""
    percent: float | None = None
    seed: int
    score: float
    clipped: int | float
    steps: int
    end: str
    course: str
    effective: float | None = None
    """The share of the chosen pixels that the fill really changed."""


class OfflinePoint(Record):
    percent: float
    drop: float
    """The mean drop in the explained action's score."""
    actions_changed: float


class Randomised(Record):
    down_to: str
    """The lowest layer whose weights were drawn anew."""
    correlation: float | None


class Stability(Record):
    states: int
    correlation: float | None


class Offline(Record):
    """Measured on recorded states."""

    states: int | None = None
    curves: dict[str, list[OfflinePoint]]
    randomisation: list[Randomised] = []
    stability: Stability | None = None


class _Games(ResultFile):
    FORMAT = 3

    games: list[PlayedGame]
    off_background: float = 0.0
    """The share of the undeleted games' steps whose background is no longer the fill."""
    clips_rewards: bool = True
    """Only in Atari. Elsewhere a game's `clipped` is its score."""

    @classmethod
    def migrated(cls, stored: Json) -> Json:
        stored = from_format_1(stored) if stored["format"] == 1 else stored
        return from_format_2(stored) if stored["format"] == 2 else stored

    def of(self, test: str, percent: float | None = None) -> list[PlayedGame]:
        return [game for game in self.games if game.test == test and percent in (None, game.percent)]

    def seeds(self, test: str = MAIN) -> list[int]:
        return sorted({game.seed for game in self.of(test)})

    def scores(self, test: str, seeds: Sequence[int], percent: float | None = None) -> np.ndarray:
        """Clipped scores in the order of `seeds`."""
        by_seed = {game.seed: game.clipped for game in self.of(test, percent)}
        return np.array([by_seed[seed] for seed in seeds], float)


class Baselines(_Games):
    """An agent's own games and the random player's, which all methods share."""

    agent: AgentIdentity

    @property
    def random_scores(self) -> list[float]:
        return [game.score for game in self.of(RANDOM_WHOLE)]


class ClosedLoopProvenance(Provenance):
    protocol: Protocol
    plan: DeletionPlan


class ClosedLoopResult(_Games, MethodResult):
    """`games` includes both baselines."""

    provenance: ClosedLoopProvenance
    offline: Offline
    pointing: PointingSums | PointingSummary

    def percents(self, test: str = MAIN) -> list[float]:
        return sorted({game.percent for game in self.of(test) if game.percent is not None})

    def baselines(self, seeds: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
        return self.scores(UNDELETED, seeds), self.scores(CHANCE, seeds)
