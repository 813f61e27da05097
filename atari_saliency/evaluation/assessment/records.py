"""An assessment: what one method earned on one agent in all tests on recorded states.

Each test adds keys of its own to the plan, to the assessment and to each game, and reads them through subclasses.
"""

from typing import Annotated, Self

from pydantic import ConfigDict, Field

from atari_saliency.agents.reference_episodes import EPISODES, STEPS, ReturnsAgainstRandom
from atari_saliency.core.records import Record
from atari_saliency.core.settings import Games, Json, Seed, Settings, only_if_set
from atari_saliency.evaluation.results import MethodResult, Provenance


class AssessmentPlan(Settings):
    games: Games = 24
    seed: Seed = 0
    """The first game's. Tests draw from it too."""
    steps: Annotated[int, Field(ge=1, le=30_000)] = 1_200
    states: Annotated[int, Field(ge=1, le=100)] = 8
    """From each game."""
    reference_games: Annotated[int, Field(ge=5, le=32)] = only_if_set(EPISODES)
    reference_steps: Annotated[int, Field(ge=1, le=2_000)] = only_if_set(STEPS)
    """The reference episodes, and the most steps in each. They give the fills, and the agent's return."""

    @property
    def reference_episodes(self) -> tuple[int, int] | None:
        """None for the usual ones."""
        chosen = self.reference_games, self.reference_steps
        return None if chosen == (EPISODES, STEPS) else chosen

    @classmethod
    def within(cls, plan: Json) -> Self:
        """This class's keys, from the plan of all tests."""
        return cls.parse({key: plan[key] for key in cls.model_fields if key in plan}, "assessment")

    @property
    def seeds(self) -> list[int]:
        return list(range(self.seed, self.seed + self.games))


class AssessmentProvenance(Provenance):
    plan: Json


class AssessedGame(Record):
    model_config = ConfigDict(extra="allow")

    seed: int
    states: int


class Assessment(MethodResult):
    FORMAT = 2
    model_config = ConfigDict(extra="allow")

    provenance: AssessmentProvenance
    action_rule: str
    recurrent: bool
    fitting_passes: int | None = None
    """Spent once for an agent, by a method that learns."""
    standing: ReturnsAgainstRandom | None = None
    """Of the agent, in its practice games."""
    games: list[AssessedGame]

    @property
    def plan(self) -> AssessmentPlan:
        return AssessmentPlan.within(self.provenance.plan)
