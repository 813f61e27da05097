"""The keys of an agent's `game`: a ROM, and the preprocessing that turns its screens into observations."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from atari_saliency.core.settings import OneOrPair, Settings, Share, Whole
from atari_saliency.environments.interface import Layout

Size = OneOrPair[Annotated[int, Field(ge=8, le=256)]]
"""A square frame's side, or a frame's height and width."""


class AtariSettings(Settings):
    rom: str
    serve: str | None = None
    """The action forced at the start and after each lost life, such as FIRE."""
    all_actions: bool | Literal["legal"] = False
    """The joystick's 18 actions, and not only those that do something in this ROM. `legal` leaves out those that the
    ROM forbids, as Gymnasium does in Skiing."""
    frames_per_step: OneOrPair[Annotated[int, Field(ge=1, le=60)]] = 4
    """With two numbers, each step draws its own from the first to the second."""
    sticky: Share = 0.0
    """The chance, each frame, that the previous action is repeated."""
    max_pool: bool = False
    crop: tuple[Whole, Whole] | None = None
    """The first screen line kept and the first one dropped."""
    size: Size = 84
    resize: Literal["nearest", "area"] = "nearest"
    stack: Annotated[int, Field(ge=1, le=16)] = 4
    preprocess: Annotated[str, Field(pattern=r"^(sb3|cleanrl|cleanrl_legacy|[\w.]+:\w+)$")] | None = None
    """Replaces `crop` and `resize`: a library's name, or a function from an RGB screen to a uint8 frame."""

    @model_validator(mode="after")
    def _crop_keeps_lines(self) -> Self:
        if self.crop and not self.crop[0] < self.crop[1] <= 250:
            raise ValueError(f"crop {list(self.crop)} keeps no lines of the screen; write it like [34, 194]")
        return self

    @model_validator(mode="after")
    def _frame_counts_ascend(self) -> Self:
        if isinstance(self.frames_per_step, tuple) and self.frames_per_step[0] > self.frames_per_step[1]:
            raise ValueError(f"frames_per_step {list(self.frames_per_step)} must name the fewest first, as in [2, 4]")
        return self

    @property
    def layout(self) -> Layout:
        height, width = self.size if isinstance(self.size, tuple) else (self.size, self.size)
        return Layout(height, width, frames=self.stack)
