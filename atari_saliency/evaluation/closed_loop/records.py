"""The stored results of the closed-loop test. They keep each episode's figures, since the episode is the unit."""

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
"""The random policy's whole episodes, for its histogram."""
BASELINES = (UNDELETED, CHANCE)


class ObjectSums(Record):
    """The shares of maps that lie on one kind of object."""

    mass: PerEpisode
    """The share of a map's positive mass."""
    top: PerEpisode
    """The share of its top pixels."""
    screen: PerEpisode


class PointingSums(Record):
    """Sums over each episode's maps. Maps with no positive value are counted in `states`, and nowhere else."""

    states: int
    maps: tuple[int, ...]
    focus: PerEpisode
    objects: dict[str, ObjectSums]


class Mean(TypedDict):
    """A mean with its 95 % interval."""

    mean: float | None
    low: float | None
    high: float | None


class ObjectShare(Mean):
    """A kind of object's mean share of a map's mass, of its top pixels, and of the screen."""

    top: Mean
    screen: float | None


class PointingSummary(TypedDict):
    """The verdict's figures. Results that were made in format 1 hold these in place of the sums."""

    focus: Mean
    empty: float | None
    objects: dict[str, ObjectShare]


class PlayedEpisode(Record):
    """One episode of a test or of a baseline."""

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
    """What deleting one percentage does on recorded states."""

    percent: float
    drop: float
    """The mean drop in the explained action's score."""
    actions_changed: float


class Randomised(Record):
    """A map's correlation with the original, once the layers down to this one are random."""

    down_to: str
    """The lowest layer whose weights were drawn anew."""
    correlation: float | None


class Stability(Record):
    """The correlation between a method's maps under two seeds."""

    states: int
    correlation: float | None


class Offline(Record):
    """The figures that are measured on recorded states."""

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
    """The share of the undeleted episodes' steps whose background is no longer the fill."""
    clips_rewards: bool = True
    """Rewards are clipped only in Atari. Elsewhere an episode's `clipped` is its return."""

    def of(self, test: str, percent: float | None = None) -> list[PlayedEpisode]:
        return [episode for episode in self.games if episode.test == test and percent in (None, episode.percent)]

    def seeds(self, test: str = MAIN) -> list[int]:
        return sorted({episode.seed for episode in self.of(test)})

    def scores(self, test: str, seeds: Sequence[int], percent: float | None = None) -> np.ndarray:
        """Return the clipped returns in the order of `seeds`."""
        by_seed = {episode.seed: episode.clipped for episode in self.of(test, percent)}
        return np.array([by_seed[seed] for seed in seeds], float)


class Baselines(_PlayedEpisodes):
    """An agent's own episodes and the random policy's, which all methods share."""

    agent: AgentIdentity

    @property
    def random_scores(self) -> list[float]:
        return [episode.score for episode in self.of(RANDOM_WHOLE)]


class ClosedLoopProvenance(Provenance):
    """How a closed-loop result was measured."""

    protocol: Protocol
    plan: DeletionPlan


class ClosedLoopResult(_PlayedEpisodes, MethodResult):
    """One method's closed-loop test on one agent. `games` includes both baselines."""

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
