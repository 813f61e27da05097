"""The settings of a deletion study: what all methods share, and what each may choose."""

from typing import Annotated, Literal, Self, get_args

from pydantic import Field, model_validator

from atari_saliency.core.errors import InputError
from atari_saliency.core.settings import Games, Seed, Settings
from atari_saliency.environments.interface import EnvironmentSpec
from atari_saliency.environments.rules import Rules
from atari_saliency.methods.deletion import Percentages, Treatment
from atari_saliency.methods.fills import BlurFill, Fill, FillName

NAME = "closed_loop"
VERSION = 1
MAIN = "deletion"
ClosedLoopCheck = Literal["least_first", "insertion", "blur_fill", "changed_only"]
OfflineCheck = Literal["least_first", "insertion", "blur_fill", "changed_only", "randomisation", "stability"]
TREATMENT_NAMES: tuple[str, ...] = (MAIN, *get_args(ClosedLoopCheck))
RAISING_TREATMENTS = ("least_first", "insertion")
"""Those under which a true map keeps the score up."""
THRESHOLD = 0.05
"""The thesis's: the share of the undeleted score at which an agent counts as broken."""


class Protocol(Rules):
    """Results can be ranked together only if they share this."""

    step_limit: Annotated[int, Field(ge=1, le=1_000_000)] = 300
    percentages: Percentages = (0.3, 2.0, 10.0)
    """The ones that `auc` uses."""
    fill: FillName = "usual"
    merge_actions: bool = True
    """In the offline figures, a change between actions that do the same is no change."""
    seed: Seed = 0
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

    @property
    def rules(self) -> Rules:
        """The part of the protocol that decides how one episode is played."""
        return Rules(**self.model_dump(include=set(Rules.model_fields)))


def treatment(name: str, fill: Fill) -> Treatment:
    """Return what the test of this name does to the marked pixels."""
    fill = BlurFill() if name == "blur_fill" else fill
    return Treatment(fill, name == "least_first", insert=name == "insertion", changed_only=name == "changed_only")


def threshold_score(undeleted: float, chance: float) -> float | None:
    """Return the thesis's threshold. Where a random policy earns less than 0, as in Pong, it is counted from there."""
    floor = min(chance, 0)
    return floor + THRESHOLD * (undeleted - floor) + 1e-9 if undeleted > floor else None


class RecordingPlan(Settings):
    """How much is recorded for the figures and the checks on states."""

    games: Annotated[int, Field(ge=1, le=100)] = 2
    steps: Annotated[int, Field(ge=1, le=30_000)] = 300
    spread: Annotated[int, Field(ge=1, le=10_000)] = 32
    """States, spread evenly over the recording, for the offline figures."""
    clip: Annotated[int, Field(ge=1, le=1_000)] = 32
    """States, two steps apart, for the animations and the report's viewer."""
    random_games: Games = 30
    """The number of whole episodes of the random policy, for its histogram."""

    @model_validator(mode="after")
    def _fits_in_memory(self) -> Self:
        if self.games * self.steps > 30_000:
            raise ValueError("`games` times `steps` is above the limit of 30,000 recorded steps; lower one of them")
        return self


class DeletionPlan(Settings):
    """One method's episodes on one agent."""

    games: Games
    block: Annotated[int, Field(ge=1, le=256)] = 15
    """So many episodes run in lockstep, as one job."""
    extra_percentages: Percentages = ()
    stop_at_threshold: bool = False
    """Play no percentage beyond the first that reaches the thesis's threshold."""
    closed_loop_checks: tuple[ClosedLoopCheck, ...] = ()
    offline_checks: tuple[OfflineCheck, ...] = ()


def refuse_unfit_environment(environment: EnvironmentSpec, needed_for: str = "closed-loop deletion") -> None:
    """Refuse an environment in which the agent cannot play with some of its pixels deleted."""
    environment.refuse_recordings(needed_for)
    environment.refuse_unrepeatable(needed_for)
    if environment.layout.is_vector:
        raise InputError(f"{needed_for} is for images; `audit` measures the return without each feature of a vector")
