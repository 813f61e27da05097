"""What one method earned on one agent, and what it was measured on and with."""

from collections.abc import Collection, Mapping, Sequence
from typing import Annotated, Any, Literal, NamedTuple, Self, get_args

import numpy as np
from pydantic import AfterValidator, ConfigDict, Field

from atari_saliency.agents.reference_episodes import EPISODES, STEPS, ReturnsAgainstRandom
from atari_saliency.agents.references import AgentIdentity
from atari_saliency.core.ranks import pixel_count
from atari_saliency.core.records import Record, ResultFile
from atari_saliency.core.settings import Games, Json, Seed, Settings, only_if_set
from atari_saliency.core.statistics import Jackknifed, mean_of_episodes
from atari_saliency.environments.interface import EnvironmentSpec
from atari_saliency.methods.deletion import Percentages
from atari_saliency.methods.fills import FillName
from atari_saliency.methods.references import MethodIdentity, Versions
from atari_saliency.methods.registry import METHOD_VERSIONS

Trigger = Literal["plain", "weak", "saturated", "dark", "redundant"]
TRIGGERS: tuple[Trigger, ...] = get_args(Trigger)
PERCENTAGES = (0.1, 0.3, 1.0, 2.0, 3.0, 4.0, 10.0)


class Provenance(Record):
    """What a result was measured on and with. Its versions are for citing, and keep unlike results apart."""

    agent: AgentIdentity
    method: MethodIdentity
    versions: Versions
    """The versions of the tests that the result holds."""

    def other_version(self, tests: Mapping[str, int]) -> str | None:
        """Say what in it is not of today's version, if anything."""
        return other_version(self.versions, tests) or other_version(self.method.versions, METHOD_VERSIONS)


def other_version(found: Mapping[str, int], current: Mapping[str, int]) -> str | None:
    """Name the first of the found versions that is not the current one, if there is any."""
    unlike = (name for name, version in found.items() if current.get(name, version) != version)
    return next((f"version {found[name]} of {name}, where this release has {current[name]}" for name in unlike), None)


class MethodResult(ResultFile):
    """All that one method earned on one agent, in the assessment or in the closed loop."""

    provenance: Provenance
    samples: int | None
    passes: float

    def seeds(self) -> list[int]:
        """Return the seeds of the episodes on which the method was measured."""
        return [episode.seed for episode in self.games]

    def on_seeds(self, seeds: Collection[int]) -> Self:
        return self.model_copy(update={"games": [episode for episode in self.games if episode.seed in seeds]})


class ResultName(NamedTuple):
    """Tells one result from all others in a study."""

    kind: type[MethodResult]
    agent: str
    method: str
    """The name of the method's row."""


Results = dict[ResultName, Any]


def _in_order_of(kind: Any) -> AfterValidator:
    return AfterValidator(lambda chosen: tuple(each for each in get_args(kind) if each in chosen))


class AssessmentPlan(Settings):
    """The keys of `assessment` in params.yaml, which docs/params.md explains."""

    games: Games = 24
    seed: Seed = 0
    steps: Annotated[int, Field(ge=1, le=30_000)] = 1_200
    states: Annotated[int, Field(ge=1, le=100)] = 8
    reference_games: Annotated[int, Field(ge=5, le=32)] = only_if_set(EPISODES)
    reference_steps: Annotated[int, Field(ge=1, le=2_000)] = only_if_set(STEPS)
    percentages: Annotated[Percentages, Field(min_length=1)] = PERCENTAGES
    fills: Annotated[tuple[FillName, ...], Field(min_length=1), _in_order_of(FillName)] = ("usual", "donor")
    merge_actions: bool = True
    plants: Annotated[tuple[Trigger, ...], _in_order_of(Trigger)] = TRIGGERS
    twin_states: Annotated[int, Field(ge=1, le=100)] = 1

    @property
    def reference_episodes(self) -> tuple[int, int] | None:
        """Their number and their most steps, or None for the usual ones."""
        chosen = self.reference_games, self.reference_steps
        return None if chosen == (EPISODES, STEPS) else chosen

    def fitted_to(self, environment: EnvironmentSpec) -> Self:
        """Return the plan with no more episodes than were recorded, and with default percentages that fit.

        Those delete at least one pixel of a small image. Of a vector they delete one feature, two, and so on up to a
        third of them.
        """
        changes: Json = {"games": min(self.games, environment.recorded_episodes or self.games)}
        layout = environment.layout
        if self.percentages == PERCENTAGES and not layout.is_vector:
            one_pixel = round(100 / layout.pixels, 3)
            fitting = {percent if pixel_count(layout.pixels, percent) else one_pixel for percent in PERCENTAGES}
            changes["percentages"] = tuple(sorted(fitting))
        elif self.percentages == PERCENTAGES:
            counts = np.unique(np.geomspace(1, -(-layout.width // 3), len(PERCENTAGES)).round())
            changes["percentages"] = tuple((100 * counts / layout.width).round(3).tolist())
        return self.model_copy(update=changes)

    @property
    def seeds(self) -> list[int]:
        """The seeds of the tested episodes."""
        return list(range(self.seed, self.seed + self.games))


class AssessmentProvenance(Provenance):
    """How an assessment was measured. `plan` has the method's own `games`, and `own_states` if it got fewer states."""

    plan: Json


class AssessedEpisode(Record):
    """One episode's row. A test may add keys that are not declared here."""

    model_config = ConfigDict(extra="allow")

    seed: int
    states: int
    changed: tuple[float, ...] = ()
    """For each percentage, the mean change in what the agent does, over all fills."""
    changed_by_chance: tuple[float, ...] = ()
    """The same for the `random` control."""
    effective: float = 0.0
    """The share of the chosen pixels that a fill really changed."""
    fills: dict[FillName, float] = {}
    """`decisions` under each fill. Version 1 of that test lacks this and the next two."""
    lead_over_stand_in: float | None = None
    """`decisions`, less that of the method's maps of a randomised network, on the states that have both."""
    scenery: float | None = None
    twins: dict[Trigger, list[tuple[float, float, float]]] = {}
    """Each proven state's score at each of TOP_SIZES, by the planted trigger."""
    decisive: dict[str, list[float]] = {}
    idle: dict[str, list[float]] = {}
    """By object, the map's share on it in each state where moving it changes the action, and where it does not."""


class TriggerFacts(Record):
    """How well a planted trigger works."""

    action: str
    """One for each pair of marks, with commas between."""
    proven: float
    """The share of marked states on which both twins were shown to act on their own mark alone."""
    false_alarms: float
    """The share of unmarked states on which the detector fires."""
    merged: bool
    """Whether the detector lies inside the agent's convolutions, and not beside them."""


class Assessment(MethodResult):
    """What one method earned on one agent in all tests on recorded states."""

    FORMAT = 3
    FOLDER = "assessments"
    SECTION = "assessment"
    model_config = ConfigDict(extra="allow")

    provenance: AssessmentProvenance
    games: list[AssessedEpisode]
    action_rule: str
    recurrent: bool
    entry: str | None = only_if_set(None)
    """The entry whose maps were tested, if the observation has several that can have maps."""
    is_vector: bool = only_if_set(False)
    is_recorded: bool = only_if_set(False)
    """Whether the states come from recordings, and not from the agent's own play."""
    fitting_passes: int | None = None
    """The passes that a method which learns spent once for this agent."""
    standing: ReturnsAgainstRandom | None = None
    """The agent's returns in its reference episodes."""
    off_background: float = 0.0
    """The share of states whose background is no longer that of a fill."""
    alike_actions: list[list[str]] = []
    plants: dict[Trigger, TriggerFacts] = {}
    twins_alike: bool = False
    """Whether both backdoored copies got exactly the same maps on every state."""
    pairs: int = 1
    """The pairs of marks that each trigger had."""
    misses_the_plant: bool = False
    """Whether those equal maps depend on the agent all the same, so that a score of 0 would say nothing about them."""
    misses_the_branch: bool = False
    """Whether the method reads only layers of the agent, while the detector lies beside them."""
    things_ceiling: float | None = None

    @property
    def settings(self) -> Json:
        return {key: value for key, value in self.provenance.plan.items() if key != "own_states"}

    @property
    def states(self) -> int:
        """The number of states in all episodes together."""
        return sum(episode.states for episode in self.games)

    def mean(self, values: Sequence[Any] | np.ndarray) -> Jackknifed | None:
        """Return the mean of one value for each episode, or None if an episode lacks its value."""
        return None if any(value is None for value in values) else mean_of_episodes(values, self.states)
