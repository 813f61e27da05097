"""A test of maps measures and declares its metrics. CONTRIBUTING.md shows a whole one.

Storage, stages, publishing, statistics and reports are written once, for all tests.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from typing import Any, ClassVar, Self

import numpy as np

from atari_saliency.agents.agent import Agent
from atari_saliency.agents.head import ActionHead
from atari_saliency.agents.reference_episodes import Reference
from atari_saliency.agents.references import AgentRef
from atari_saliency.agents.sources import ShippedStates
from atari_saliency.core.records import Array
from atari_saliency.core.settings import Json
from atari_saliency.environments.states import States
from atari_saliency.evaluation.examples import MarkedExample
from atari_saliency.evaluation.metrics import Metric
from atari_saliency.evaluation.randomised import randomised_network
from atari_saliency.evaluation.results import Assessment, AssessmentPlan
from atari_saliency.jobs.job import Workflow, at_once, results_of
from atari_saliency.methods.deletion import Deleted
from atari_saliency.methods.references import MethodJob, MethodRef, TimedMaps, timed_maps

SHOWN_EPISODES = 8
"""The first state of this many episodes is kept with its maps, for the report."""
SHOWN_LARGE = 2
DELETIONS = 14
"""About how many passes the tests spend on one map."""


@dataclass(frozen=True)
class Scored:
    """What the tests made of one method's maps."""

    values: dict[str, Array]
    """The values, by the names that the tests gave them. Most have one entry for each state."""
    made: TimedMaps
    """The maps of the states that the report shows, with the cost of those of all states."""


@dataclass(frozen=True)
class Measured:
    """One test's part of one method's assessment."""

    rows: Sequence[Json]
    """One for each episode."""
    facts: Json = field(default_factory=dict)
    deleted: Deleted | None = None
    marked: Mapping[str, MarkedExample] = field(default_factory=dict)
    """States of the test's own for the report, each with this method's maps under the empty string."""


@dataclass(frozen=True)
class MapTest:
    """A test declares a name, a version and its metrics, and writes `score`. All else has a default."""

    name: ClassVar[str]
    version: ClassVar[int]
    """Raise it whenever the test's numbers change. Results of two versions are never ranked together."""
    metrics: ClassVar[tuple[Metric, ...]]
    further_keys: ClassVar[Json] = {}
    """The keys of `further_figures`, each with its value in a row that did not face the test."""

    def score(self, agent: Agent, states: States, maps: np.ndarray) -> Mapping[str, Any]:
        """Return each metric's value in each state, by the metric's name. This runs in a worker."""
        return {}

    @classmethod
    def prepare(cls, evaluation: "Evaluation") -> Workflow[Self]:
        """Return the test with all that it shares between methods, as its fields."""
        return at_once(cls())

    def on(self, states: States) -> "MapTest":
        """Return the part of the prepared test that `score` needs in these states, which is sent to the worker."""
        return self

    def measure(self, evaluation: "Evaluation", method: MethodRef, scored: Scored) -> Workflow[Measured]:
        """Return a row for each episode. By default it holds the mean of each metric over the episode's states."""
        names = [metric.name for metric in self.metrics]
        rows = [{name: scored.values[name][rows].mean() for name in names} for rows in evaluation.rows_by_episode]
        return at_once(Measured(rows))

    @classmethod
    def is_in(cls, result: Assessment) -> bool:
        """Say whether the result has faced this test."""
        return cls.name in result.provenance.versions

    @staticmethod
    def refusal(results: Collection[Assessment]) -> str | None:
        """Say why the test has no figures for the agent of these results, or return None if it has."""
        return None

    @staticmethod
    def further_figures(result: Assessment) -> Json:
        """Return what a verdict's row holds beside the metrics."""
        return {}


@dataclass(frozen=True)
class ScoreMaps(MethodJob[Scored]):
    """Makes a method's maps of some states once, and has every test score them."""

    states: States
    tests: tuple[MapTest, ...]
    shown: tuple[int, ...] = ()
    of_randomised: bool = False
    """Whether the maps are made for a randomised network. It is still the agent that the tests ask."""

    @property
    def modules(self) -> list[str]:
        return [__name__, *(type(test).__module__ for test in self.tests)]

    @property
    def seconds(self) -> float:
        return len(self.states) * (self.map_seconds + DELETIONS * self.agent.speed.network_pass)

    def run(self) -> Scored:
        agent = self.agent.load()
        if self.of_randomised:
            made = TimedMaps(self.method.load()(agent.once(randomised_network), self.states), passes=0, seconds=0)
        else:
            made = timed_maps(agent, self.method, self.states)
        scores = (test.score(agent, self.states, made.maps).items() for test in self.tests)
        values = {name: np.asarray(value) for name, value in chain(*scores)}
        return Scored(values, replace(made, maps=made.maps[list(self.shown)]))


@dataclass(frozen=True)
class Evaluation:
    """The states on which an agent's methods are tested, and all else that the tests share."""

    source: ShippedStates
    plan: AssessmentPlan
    groups: list[States]
    """The states, in groups of episodes that are one job each."""
    reference: Reference
    head: ActionHead
    share_of_states: float = 1.0
    """It is less than 1 for a costly method."""
    _narrowed: dict[tuple[int, int], "Evaluation"] = field(default_factory=dict, init=False)

    @property
    def agent(self) -> AgentRef:
        """The agent whose maps are tested."""
        return self.source.agent

    @cached_property
    def rows_by_episode(self) -> list[np.ndarray]:
        """The indices of each episode's states, among those of all groups."""
        episodes = np.concatenate([states.episodes for states in self.groups])
        return [np.flatnonzero(episodes == seed) for seed in self.plan.seeds]

    def narrowed(self, episodes: int, states: int) -> "Evaluation":
        """Return it with the first states of the first episodes. Methods that take the same ones share one copy."""
        if (episodes, states) not in self._narrowed:
            plan = self.plan.model_copy(update={"games": episodes})
            groups = [group.of_episodes(plan.seeds).first_of_each_episode(states) for group in self.groups]
            share = min(self.share_of_states, states / plan.states)
            narrowed = replace(self, plan=plan, groups=list(filter(len, groups)), share_of_states=share)
            self._narrowed[episodes, states] = narrowed
        return self._narrowed[episodes, states]

    @property
    def shown(self) -> np.ndarray:
        """The indices of the states in the first group that the report shows."""
        count = SHOWN_LARGE if self.agent.spec.game.layout.is_large else SHOWN_EPISODES
        return np.unique(self.groups[0].episodes, return_index=True)[1][:count]

    def score(self, method: MethodRef, tests: Sequence[MapTest], of_randomised: bool = False) -> Workflow[Scored]:
        """Make the method's maps of all states, and have these tests score them."""
        parts = yield from results_of(
            ScoreMaps(
                self.agent,
                method,
                states,
                tuple(test.on(states) for test in tests),
                shown=() if index or of_randomised else tuple(self.shown.tolist()),
                of_randomised=of_randomised,
            )
            for index, states in enumerate(self.groups)
        )
        values = {name: np.concatenate([part.values[name] for part in parts]) for name in parts[0].values}
        return Scored(values, TimedMaps.joined([part.made for part in parts]))
