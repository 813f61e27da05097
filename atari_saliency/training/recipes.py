"""The settings of the two trainers. The defaults are the recipes of the shipped agents."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from atari_saliency.core.settings import Count, Json, Seed, Settings, Share
from atari_saliency.environments.atari.spec import AtariSpec
from atari_saliency.environments.rules import WaitFrames

Positive = Annotated[float, Field(gt=0)]
Games = Annotated[int, Field(ge=1, le=1024)]
"""They are played side by side, each in an emulator of its own."""
MOST_KEPT = 50


class Recipe(Settings):
    """The settings of a training that all algorithms share."""

    seed: Seed = 0
    steps: Count
    parallel_games: Games
    wait_frames: WaitFrames = 15
    discount: Share = 0.99
    life_loss_ends_bootstrap: bool = True
    learning_rate: Positive
    decay_share: Share = 0.4
    """The learning rate falls linearly to zero over this last share of the steps."""
    adam_epsilon: Positive
    evaluate_every: Count = 250_000
    evaluation_games: Games = 20
    evaluation_steps: Count = 10_000
    stop_at_score: float | None = None
    """Stop early once an evaluation averages this."""
    keep_every: Count | None = None
    """Keep a checkpoint every so many steps, for an audit over the training."""
    score_games: Games = 30
    """The best checkpoint is scored for its card on this many episodes that played no part in choosing it."""

    @model_validator(mode="after")
    def _keeps_few_enough(self) -> Self:
        if self.keep_every and self.steps // self.keep_every > MOST_KEPT:
            raise ValueError(
                f"keep_every would keep over {MOST_KEPT} checkpoints; use at least {self.steps // MOST_KEPT + 1:,}"
            )
        return self

    def plain(self) -> Json:
        """Return the settings as JSON. An unused `keep_every` is left out, as in the cards from before it."""
        return {key: value for key, value in super().plain().items() if key != "keep_every" or value}

    def hours(self, steps: int) -> float:
        """Return what so many steps took on one core of the machine in docs/training.md."""
        return steps * self._seconds_per_step() / 3600

    def _seconds_per_step(self) -> float:
        return 1.45e-3

    def memory(self, environment: AtariSpec) -> int:
        """Return the bytes that the replay buffer takes."""
        return 0

    @property
    def steps_before_learning(self) -> int:
        """The steps that are played before the first update."""
        return 0

    def rate_at(self, step: int) -> float:
        """Return the learning rate at this step."""
        if not self.decay_share:
            return self.learning_rate
        return self.learning_rate * min(1.0, max(0.0, 1 - step / self.steps) / self.decay_share)


class DoubleDqnRecipe(Recipe):
    """The settings of Double DQN."""

    algorithm: Literal["double_dqn"] = "double_dqn"
    steps: Count = 4_000_000
    parallel_games: Games = 32
    learning_rate: Positive = 2.5e-4
    adam_epsilon: Positive = 1e-6
    return_steps: Annotated[int, Field(ge=1, le=100)] = 3
    batch: Annotated[int, Field(ge=1, le=4096)] = 64
    update_every: Count = 32
    target_every: Count = 250
    """The number of updates between two copies to the target network."""
    buffer: Count = 500_000
    learning_starts: Count = 20_000
    exploration_final: Share = 0.01
    exploration_steps: Count = 250_000
    frame_differences: bool = True
    dueling: bool = True
    bfloat16: bool = True
    """Train in bfloat16 where the processor has it. Agents are always scored and explained in float32."""

    @model_validator(mode="after")
    def _buffer_holds_whole_samples(self) -> Self:
        least = self.parallel_games * (self.return_steps + 20)
        for key in ("buffer", "learning_starts"):
            if getattr(self, key) < least:
                raise ValueError(f"{key} is too small for {self.parallel_games} `parallel_games`; use at least {least}")
        return self

    @model_validator(mode="after")
    def _learns_at_all(self) -> Self:
        if self.steps <= self.steps_before_learning:
            raise ValueError(
                f"with learning_starts at {self.learning_starts:,}, {self.steps:,} steps would learn nothing; "
                "raise steps, or lower learning_starts"
            )
        return self

    def _seconds_per_step(self) -> float:
        return 0.75e-3 + self.batch / self.update_every * (0.8e-3 if self.bfloat16 else 1.35e-3)

    def memory(self, environment: AtariSpec) -> int:
        return self.buffer * environment.layout.pixels

    @property
    def steps_before_learning(self) -> int:
        return self.learning_starts + self.update_every - 1

    def exploration_at(self, step: int) -> float:
        return 1 + (self.exploration_final - 1) * min(1.0, step / self.exploration_steps)


class ActorCriticRecipe(Recipe):
    """The settings of the actor-critic."""

    algorithm: Literal["actor_critic"] = "actor_critic"
    steps: Count = 8_000_000
    parallel_games: Games = 16
    learning_rate: Positive = 7e-4
    adam_epsilon: Positive = 1e-5
    rollout: Annotated[int, Field(ge=1, le=100)] = 10
    value_weight: Positive = 0.25
    entropy_weight: Annotated[float, Field(ge=0)] = 0.01
    gradient_norm: Positive = 0.5
    centre_input: bool = True


AnyRecipe = DoubleDqnRecipe | ActorCriticRecipe
RECIPES: dict[str, type[AnyRecipe]] = {"double_dqn": DoubleDqnRecipe, "actor_critic": ActorCriticRecipe}
