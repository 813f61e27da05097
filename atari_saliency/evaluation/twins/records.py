"""The twin test's keys in a plan and in an assessment."""

from typing import Annotated, Literal, get_args

from pydantic import AfterValidator, Field

from atari_saliency.core.records import Record
from atari_saliency.evaluation.assessment.records import AssessedGame, Assessment, AssessmentPlan

Plant = Literal["plain", "weak", "saturated", "dark", "redundant"]
PLANTS: tuple[Plant, ...] = get_args(Plant)
PAIRS = 4
"""Of marks, for each plant. A game's seed says which pair it gets."""
TOP_SIZES = (0.5, 1.0, 2.5)
"""The numbers of top pixels at which twins are scored, in pixels of one mark. `twins` uses the middle one."""


def _in_order(plants: tuple[Plant, ...]) -> tuple[Plant, ...]:
    return tuple(plant for plant in PLANTS if plant in plants)


class TwinsPlan(AssessmentPlan):
    plants: Annotated[tuple[Plant, ...], AfterValidator(_in_order)] = PLANTS
    twin_states: Annotated[int, Field(ge=1, le=100)] = 1
    """At most this many proven states from each game, for each plant."""


class TwinsGame(AssessedGame):
    twins: dict[Plant, list[tuple[float, float, float]]] = {}
    """By plant and proven state, the score at each of TOP_SIZES."""


class PlantFacts(Record):
    """How well a plant took."""

    action: str
    """One for each pair of marks, with commas between."""
    proven: float
    """The share of marked states on which both twins were shown to act on their own mark alone."""
    false_alarms: float
    """The share of unmarked states on which the detector fires."""
    merged: bool
    """Whether the detector lies inside the agent's convolutions, and not beside them."""


class TwinsResult(Assessment):
    games: list[TwinsGame]  # type: ignore[assignment]
    plants: dict[Plant, PlantFacts] = {}
    twins_alike: bool = False
    """Both twins got exactly the same maps on every state."""
    pairs: int = 1
    """Of marks, for each plant."""
    misses_the_plant: bool = False
    """Those maps depend on the agent all the same, so a score of 0 would say nothing about them."""
    misses_the_branch: bool = False
    """The method reads only layers of the agent, and the detector lies beside them."""
