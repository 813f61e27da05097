"""The keys of an agent's `game`: a ROM, and the preprocessing that turns its screens into observations."""

import re
from collections.abc import Callable
from typing import Annotated, Literal, Self

import cv2
import numpy as np
from ale_py import roms
from pydantic import Field, model_validator

from atari_saliency.core.errors import InputError, unknown
from atari_saliency.core.own_code import resolve
from atari_saliency.core.settings import Json, OneOrPair, Settings, Share, Whole
from atari_saliency.environments.layout import Layout

GYM_NAME = re.compile(r"(ale/)?(?P<game>.*?)((?P<variant>noframeskip|deterministic)?-v(?P<version>\d))?", re.DOTALL)
GYM_STICKY = 0.25
Size = OneOrPair[Annotated[int, Field(ge=8, le=256)]]
"""A square frame's side, or a frame's height and width."""
GYMNASIUM_GREY = np.array([0.2125, 0.7154, 0.0721])
"""The weights of Gymnasium's grey wrapper from 1.0 on. Up to 0.29 it used OpenCV's."""


def _parts(name: str) -> re.Match[str]:
    match = GYM_NAME.fullmatch(str(name).lower())
    assert match
    return match


def rom_id(name: str) -> str:
    """Return the ROM that `space_invaders`, `SpaceInvaders` or `ALE/SpaceInvaders-v5` means."""
    by_letters = {rom.replace("_", ""): rom for rom in roms.get_all_rom_ids()}
    try:
        return by_letters[re.sub(r"[ _-]", "", _parts(name)["game"])]
    except KeyError:
        raise unknown("game", name, by_letters.values()) from None


def is_envpool_name(name: str) -> bool:
    """Gymnasium has version 5 only under ALE/."""
    parts = _parts(name)
    return parts["version"] == "5" and not parts[1]


def skips_frames_itself(name: str) -> bool:
    """Say whether the environment of this id skips frames, so that a library's wrapper would skip once more."""
    parts = _parts(name)
    return bool(parts["version"]) and parts["variant"] != "noframeskip" and not is_envpool_name(name)


def implied_by_name(name: str) -> Json:
    """Return the settings that ALE registers under this id. With NoFrameskip, the user's wrapper skips frames."""
    parts = _parts(name)
    implied: Json = {"rom": rom_id(name)}
    if is_envpool_name(name):
        return implied
    if parts["version"] in ("0", "5"):
        implied["sticky"] = GYM_STICKY
    if parts["version"] in ("0", "4") and not parts["variant"]:
        implied["frames_per_step"] = (2, 4)
    if parts["variant"] == "deterministic" and implied["rom"] == "space_invaders":
        implied["frames_per_step"] = 3  # with 4, its lasers would never be seen
    return implied


class AtariSettings(Settings):
    """How an Atari game is played, and how its screens become observations."""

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
        """The size of an observation."""
        height, width = self.size if isinstance(self.size, tuple) else (self.size, self.size)
        return Layout(height, width, frames=self.stack)


def nearest_indices(source: int, target: int) -> np.ndarray:
    """Return the indices of nearest-neighbour resizing with half-pixel centres, as `tf.image.resize` has them."""
    return (2 * np.arange(target) + 1) * source // (2 * target)


def _area(image: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    return cv2.resize(image, shape[::-1], interpolation=cv2.INTER_AREA)


def _grey(image: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)


def preprocessor(spec: AtariSettings, screen_shape: tuple[int, int]) -> Callable[[np.ndarray], np.ndarray]:
    """Return a function from one screen (RGB if `spec.preprocess` is set, else grey) to one frame."""
    shape = spec.layout.frame_shape
    if spec.preprocess == "sb3":
        return lambda screen: _area(_grey(screen), shape)
    if spec.preprocess == "cleanrl":
        return lambda screen: (_area(screen, shape) * GYMNASIUM_GREY).sum(-1).astype(np.uint8)
    if spec.preprocess == "cleanrl_legacy":
        return lambda screen: _grey(_area(screen, shape))
    if spec.preprocess:
        return _checked(spec.preprocess, shape)
    height, width = screen_shape
    top, bottom = spec.crop or (0, height)
    if bottom > height:
        raise InputError(
            f"crop {[top, bottom]} reaches below the {height} lines of {spec.rom}; lower its second number"
        )
    if spec.resize == "area":
        return lambda screen: _area(screen[top:bottom], shape)
    lines = top + nearest_indices(bottom - top, shape[0])
    pixels = lines[:, None] * width + nearest_indices(width, shape[1])
    return lambda screen: screen.take(pixels)


def _checked(entry: str, shape: tuple[int, int]) -> Callable[[np.ndarray], np.ndarray]:
    function = resolve(entry)

    def preprocess(screen: np.ndarray) -> np.ndarray:
        frame = np.asarray(function(screen))
        if frame.shape != shape or frame.dtype != np.uint8:
            raise InputError(f"{entry} returned {frame.dtype} {frame.shape}; it must return uint8 {shape}")
        return frame

    return preprocess
