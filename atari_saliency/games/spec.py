"""What a game is, how the agent sees it, and the rules under which it is scored."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from atari_saliency.core.settings import Count, OneOrPair, Settings, Share, Whole, added_later

WaitFrames = Annotated[int, Field(ge=0, le=1_000)]
Steps = Annotated[int, Field(ge=0, le=1_000_000)]
Size = OneOrPair[Annotated[int, Field(ge=8, le=256)]]
"""A square frame's side, or a frame's height and width."""


def frame_shape(size: Size) -> tuple[int, int]:
    return size if isinstance(size, tuple) else (size, size)


class GameSpec(Settings):
    """An ALE game and the preprocessing that turns its screens into observations."""

    rom: str
    serve: str | None = None
    """The action forced at the start and after each lost life, such as FIRE."""
    all_actions: bool = added_later(False)
    """The joystick's 18 actions, and not only those that do something in this game."""
    frames_per_step: OneOrPair[Annotated[int, Field(ge=1, le=60)]] = 4
    """With two numbers, each step draws its own from the first to the second."""
    sticky: Share = 0.0
    """The chance, each frame, that the previous action is repeated."""
    max_pool: bool = False
    crop: tuple[Whole, Whole] | None = None
    """The first screen row kept and the first one dropped."""
    size: Size = 84
    resize: Literal["nearest", "area"] = "nearest"
    stack: Annotated[int, Field(ge=1, le=16)] = 4
    preprocess: Annotated[str, Field(pattern=r"^(sb3|cleanrl|cleanrl_legacy|[\w.]+:\w+)$")] | None = None
    """Replaces `crop` and `resize`: a library's name, or a function from an RGB screen to a uint8 frame."""

    @model_validator(mode="after")
    def _crop_keeps_rows(self) -> Self:
        if self.crop and not self.crop[0] < self.crop[1] <= 250:
            raise ValueError(f"crop {list(self.crop)} keeps no rows of the screen; write it like [34, 194]")
        return self

    @model_validator(mode="after")
    def _frame_counts_ascend(self) -> Self:
        if isinstance(self.frames_per_step, tuple) and self.frames_per_step[0] > self.frames_per_step[1]:
            raise ValueError(f"frames_per_step {list(self.frames_per_step)} must name the fewest first, as in [2, 4]")
        return self

    @property
    def shape(self) -> tuple[int, int, int]:
        return *frame_shape(self.size), self.stack

    @property
    def pixels(self) -> int:
        return self.shape[0] * self.shape[1]


class Rules(Settings):
    """How scored games start and end. Every method and both baselines play under the same rules."""

    wait_frames: WaitFrames = 15
    """A seeded wait of up to this many single frames comes before each serve."""
    random_share: Share = 0.1
    random_steps: Steps = 300
    """`random_share` of the actions in a game's first `random_steps` steps are seeded random ones."""
    lead_in: Steps = 0
    """A seeded number of steps, up to this many, is first played undeleted and unscored."""
    step_limit: Count = 27_000
    idle_limit: Count = 1_000
    """A game ends after this many steps without a reward."""


def opening_rules(random_actions: bool) -> Rules:
    return Rules() if random_actions else Rules(random_share=0.0)


THESIS_BREAKOUT = GameSpec(rom="breakout", serve="FIRE", crop=(34, 194))
