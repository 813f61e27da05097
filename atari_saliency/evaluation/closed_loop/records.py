"""Where a method's maps point, summed per recorded game so that the game can be the unit of an interval."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from typing_extensions import TypedDict

from atari_saliency.agents.references import AgentIdentity
from atari_saliency.core.records import Record, ResultFile
from atari_saliency.core.settings import Json
from atari_saliency.environments.rollout import Trajectory
from atari_saliency.evaluation.closed_loop.protocol import MAIN, DeletionPlan, Protocol
from atari_saliency.evaluation.results import MethodResult, Provenance

PerEpisode = tuple[float, ...]
UNDELETED = "undeleted"
CHANCE = "chance"
RANDOM_WHOLE = "random_whole"
"""The random player's whole games, for its histogram."""
BASELINES = (UNDELETED, CHANCE)


class ObjectSums(Record):
    """Shares that lie on one kind of object."""

    mass: PerEpisode
    """Of a map's positive mass."""
    top: PerEpisode
    """Of its top pixels."""
    screen: PerEpisode


class PointingSums(Record):
    """Sums over each game's maps. Maps with no positive value are counted in `states`, and nowhere else."""

    states: int
    maps: tuple[int, ...]
    focus: PerEpisode
    objects: dict[str, ObjectSums]


class Mean(TypedDict):
    mean: float | None
    low: float | None
    high: float | None


class ObjectShare(Mean):
    top: Mean
    screen: float | None


class PointingSummary(TypedDict):
    """The verdict's figures. Results that were made in format 1 hold these in place of the sums."""

    focus: Mean
    empty: float | None
    objects: dict[str, ObjectShare]


class PlayedEpisode(Record):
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

    @classmethod
    def of(cls, test: str, trajectory: Trajectory, **more: float) -> Self:
        """Return the line that a result keeps of this trajectory."""
        return cls(
            test=test,
            seed=trajectory.seed,
            score=trajectory.episode_return,
            clipped=trajectory.clipped_return,
            steps=len(trajectory),
            end=trajectory.end,
            course=trajectory.digest,
            **more,
        )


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


class _PlayedEpisodes(ResultFile):
    FORMAT = 4
    FOLDER = "games"
    SECTION = "protocol"

    games: list[PlayedEpisode]
    off_background: float = 0.0
    """The share of the undeleted games' steps whose background is no longer the fill."""
    clips_rewards: bool = True
    """Only in Atari. Elsewhere a game's `clipped` is its score."""

    def of(self, test: str, percent: float | None = None) -> list[PlayedEpisode]:
        return [episode for episode in self.games if episode.test == test and percent in (None, episode.percent)]

    def seeds(self, test: str = MAIN) -> list[int]:
        return sorted({episode.seed for episode in self.of(test)})

    def scores(self, test: str, seeds: Sequence[int], percent: float | None = None) -> np.ndarray:
        """Clipped scores in the order of `seeds`."""
        by_seed = {episode.seed: episode.clipped for episode in self.of(test, percent)}
        return np.array([by_seed[seed] for seed in seeds], float)


class Baselines(_PlayedEpisodes):
    """An agent's own games and the random player's, which all methods share."""

    agent: AgentIdentity

    @property
    def random_scores(self) -> list[float]:
        return [episode.score for episode in self.of(RANDOM_WHOLE)]


class ClosedLoopProvenance(Provenance):
    protocol: Protocol
    plan: DeletionPlan


class ClosedLoopResult(_PlayedEpisodes, MethodResult):
    """`games` includes both baselines."""

    provenance: ClosedLoopProvenance
    offline: Offline
    pointing: PointingSums | PointingSummary

    @property
    def settings(self) -> Json:
        return self.provenance.protocol.plain()

    def percents(self, test: str = MAIN) -> list[float]:
        return sorted({episode.percent for episode in self.of(test) if episode.percent is not None})

    def baselines(self, seeds: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
        return self.scores(UNDELETED, seeds), self.scores(CHANCE, seeds)
