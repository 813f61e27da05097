"""The decisions test's keys in a plan and in an assessment."""

from typing import Annotated

from pydantic import Field

from atari_saliency.experiments.treatments import Percentages
from atari_saliency.map_tests.assessment.records import AssessedGame, Assessment, AssessmentPlan


class DecisionsPlan(AssessmentPlan):
    percentages: Annotated[Percentages, Field(min_length=1)] = (0.1, 0.3, 1.0, 2.0, 3.0, 4.0, 10.0)


class DecisionsGame(AssessedGame):
    changed: tuple[float, ...]
    """For each percentage, the mean change in what the agent does."""
    changed_by_chance: tuple[float, ...]
    """The same for the `random` control."""
    effective: float
    """The share of the chosen pixels that the fill really changed."""


class DecisionsResult(Assessment):
    games: list[DecisionsGame]  # type: ignore[assignment]
    off_background: float = 0.0
    """The share of states whose background is no longer the fill."""

    @property
    def percentages(self) -> list[float]:
        return self.provenance.plan["percentages"]
