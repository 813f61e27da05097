"""The settings of a deletion study: what all methods share, and what each may choose."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from atari_saliency.errors import Settings
from atari_saliency.games.spec import Rules, Whole

MAIN = "deletion"
ClosedLoopCheck = Literal["least_first", "insertion", "blur_fill", "changed_only"]
OfflineCheck = Literal["least_first", "insertion", "blur_fill", "changed_only", "randomisation", "stability"]
Games = Annotated[int, Field(ge=1, le=10_000)]


def _ascending(percentages: tuple[float, ...]) -> tuple[float, ...]:
    return tuple(sorted({float(percent) for percent in percentages}))


Percentages = Annotated[
    tuple[Annotated[float, Field(gt=0, le=100)], ...], Field(max_length=1000), AfterValidator(_ascending)
]


class Protocol(Rules):
    """Rows can be ranked together only if they share this."""

    step_limit: Annotated[int, Field(ge=1, le=1_000_000)] = 300
    lead_in: Annotated[int, Field(ge=0, le=1_000_000)] = 0
    percentages: Percentages = (0.3, 2.0, 10.0)
    """The ones that `auc` uses."""
    seed: Whole = 0
    games: Games = 10
    """The baselines play the seeds from `seed` on; each method plays the first of them."""

    @model_validator(mode="after")
    def _has_a_percentage(self) -> Self:
        if not self.percentages:
            raise ValueError("percentages is empty; list at least one, as in [0.3, 2, 10]")
        return self

    @property
    def seeds(self) -> list[int]:
        return list(range(self.seed, self.seed + self.games))


class RecordingPlan(Settings):
    games: Annotated[int, Field(ge=1, le=100)] = 2
    steps: Annotated[int, Field(ge=1, le=30_000)] = 300
    spread: Annotated[int, Field(ge=1, le=10_000)] = 32
    """States, spread evenly over the recording, for the offline figures."""
    clip: Annotated[int, Field(ge=1, le=1_000)] = 32
    """States, two steps apart, for the animations and the report's viewer."""
    random_games: Games = 30
    """Whole games of the random player, for its histogram."""

    @model_validator(mode="after")
    def _fits_in_memory(self) -> Self:
        if self.games * self.steps > 30_000:
            raise ValueError("games times steps is above the limit of 30,000 recorded steps; lower one of them")
        return self


class DeletionPlan(Settings):
    """One method's games on one agent."""

    games: Games
    block: Annotated[int, Field(ge=1, le=256)] = 15
    """Games in lockstep: the unit of work, resume and retry."""
    extra_percentages: Percentages = ()
    stop_at_threshold: bool = False
    """Play no percentage beyond the first that reaches the thesis's threshold."""
    closed_loop_checks: tuple[ClosedLoopCheck, ...] = ()
    offline_checks: tuple[OfflineCheck, ...] = ()
