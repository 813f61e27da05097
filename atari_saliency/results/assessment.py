"""An assessment: what one method earned on one agent in the decisions test and the twin test."""

from typing import Annotated, Literal, get_args

from pydantic import AfterValidator, Field

from atari_saliency.core.settings import Settings, Whole
from atari_saliency.results.game_files import GameFile
from atari_saliency.results.protocol import Games, Percentages
from atari_saliency.results.provenance import AgentIdentity, MethodIdentity
from atari_saliency.results.records import Record

Plant = Literal["plain", "weak", "saturated", "dark", "redundant"]
PLANTS: tuple[Plant, ...] = get_args(Plant)
TOP_SIZES = (0.5, 1.0, 2.5)
"""The numbers of top pixels at which twins are scored, in pixels of one mark. `twins` uses the middle one."""


def _in_order(plants: tuple[Plant, ...]) -> tuple[Plant, ...]:
    return tuple(plant for plant in PLANTS if plant in plants)


class AssessmentPlan(Settings):
    """Assessments can be ranked together only if they share this, apart from the number of games."""

    games: Games = 24
    seed: Whole = 0
    """The first game's. It also draws the twins' marks."""
    steps: Annotated[int, Field(ge=1, le=30_000)] = 1_200
    states: Annotated[int, Field(ge=1, le=100)] = 8
    """From each game."""
    percentages: Annotated[Percentages, Field(min_length=1)] = (0.1, 0.3, 1.0, 2.0, 3.0, 4.0, 10.0)
    plants: Annotated[tuple[Plant, ...], AfterValidator(_in_order)] = PLANTS
    twin_states: Annotated[int, Field(ge=1, le=100)] = 1
    """At most this many proven states from each game, for each plant."""

    @property
    def seeds(self) -> list[int]:
        return list(range(self.seed, self.seed + self.games))

    def is_comparable(self, other: "AssessmentPlan") -> bool:
        return self == other.model_copy(update={"games": self.games})


class AssessmentProvenance(Record):
    agent: AgentIdentity
    method: MethodIdentity
    plan: AssessmentPlan


class AssessedGame(Record):
    seed: int
    states: int
    changed: tuple[float, ...]
    """For each percentage, the mean change in what the agent does."""
    changed_by_chance: tuple[float, ...]
    """The same for the `random` control."""
    effective: float
    """The share of the chosen pixels that the fill really changed."""
    twins: dict[Plant, list[tuple[float, float, float]]] = {}
    """By plant and proven state, the score at each of TOP_SIZES."""


class PlantFacts(Record):
    """How well a plant took."""

    action: str
    proven: float
    """The share of marked states on which both twins were shown to act on their own mark alone."""
    false_alarms: float
    """The share of unmarked states on which the detector fires."""
    merged: bool
    """Whether the detector lies inside the agent's convolutions, and not beside them."""


class Assessment(GameFile[AssessedGame]):
    FORMAT = 1

    provenance: AssessmentProvenance
    action_rule: str
    recurrent: bool
    samples: int | None
    passes: float
    fitting_passes: int | None = None
    """Spent once for an agent, by a method that learns."""
    off_background: float = 0.0
    """The share of states whose background is no longer the fill."""
    plants: dict[Plant, PlantFacts] = {}
    twins_alike: bool = False
    """Both twins got exactly the same maps on every state."""
    misses_the_branch: bool = False
    """The method reads only layers of the agent, and the detector lies beside them."""


Assessments = dict[str, dict[str, Assessment]]
"""By agent and method."""
