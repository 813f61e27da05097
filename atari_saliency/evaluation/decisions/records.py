"""The decisions test's keys in a plan and in an assessment."""

from typing import Annotated, get_args

from pydantic import AfterValidator, Field

from atari_saliency.evaluation.assessment.records import AssessedGame, Assessment, AssessmentPlan
from atari_saliency.methods.deletion import Percentages
from atari_saliency.methods.fills import FillName


def _in_order(fills: tuple[FillName, ...]) -> tuple[FillName, ...]:
    return tuple(fill for fill in get_args(FillName) if fill in fills)


class DecisionsPlan(AssessmentPlan):
    percentages: Annotated[Percentages, Field(min_length=1)] = (0.1, 0.3, 1.0, 2.0, 3.0, 4.0, 10.0)
    fills: Annotated[tuple[FillName, ...], Field(min_length=1), AfterValidator(_in_order)] = ("usual", "donor")
    merge_actions: bool = True
    """A change between actions that do the same is no change."""


class DecisionsGame(AssessedGame):
    """Version 1 of the test lacks the last three."""

    changed: tuple[float, ...]
    """For each percentage, the mean change in what the agent does, over all fills."""
    changed_by_chance: tuple[float, ...]
    """The same for the `random` control."""
    effective: float
    """The share of the chosen pixels that a fill really changed."""
    fills: dict[FillName, float] = {}
    """The figure under each."""
    lead_over_stand_in: float | None = None
    """The figure, less that of the method's maps of a stand-in, on the states that have both."""
    scenery: float | None = None


class DecisionsResult(Assessment):
    games: list[DecisionsGame]  # type: ignore[assignment]
    off_background: float = 0.0
    """The share of states whose background is no longer that of a fill."""
    alike_actions: list[list[str]] = []

    @property
    def percentages(self) -> list[float]:
        return self.provenance.plan["percentages"]

    @property
    def fills(self) -> list[FillName]:
        """Those that were used."""
        return list(self.games[0].fills) or self.provenance.plan["fills"]
