"""What an environment is. Nothing above this package needs to know more of one."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from atari_saliency.core.settings import Settings

Snapshot = dict[str, np.ndarray]
FrameShape = tuple[int, int]
Masks = dict[str, np.ndarray]


@dataclass(frozen=True)
class Layout:
    """An observation is uint8 (height, width, channels). Its channels hold each frame's colours, oldest frame first."""

    height: int
    width: int
    frames: int
    colours: int = 1

    @property
    def frame_shape(self) -> FrameShape:
        return self.height, self.width

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.height, self.width, self.frames * self.colours

    @property
    def pixels(self) -> int:
        return self.height * self.width


@dataclass(frozen=True)
class Step:
    reward: float
    life_lost: bool
    over: bool


class Environment(ABC):
    """It plays one game at a time. The same seed and actions always give the same game."""

    seed: int
    steps: int
    lives: int
    life_lost: bool
    """In the last step."""
    last_action: int
    """The one that the last step really played."""
    frames: list[np.ndarray]
    """Oldest first, and one more than the agent sees, so that even a one-frame agent has a previous frame."""
    screen: np.ndarray
    """In colour, as a person would see the newest frame. It may be empty unless `keep_screen` was asked for."""

    @abstractmethod
    def reset(self, seed: int) -> None: ...

    @abstractmethod
    def step(self, action: int) -> Step: ...

    @abstractmethod
    def snapshot(self) -> Snapshot: ...

    @abstractmethod
    def restore(self, snapshot: Snapshot) -> None: ...

    def editable(self) -> np.ndarray:
        """The numbers behind the picture, by address. Most environments show none."""
        return np.zeros(0, np.uint8)

    def edit(self, address: int, value: int) -> None:
        raise IndexError(f"this environment has nothing to edit at {address}")

    def close(self) -> None:  # noqa: B027
        pass

    @property
    def observation(self) -> np.ndarray:
        return np.dstack(self.frames[1:])


class EnvironmentSpec(Settings):
    """An environment and the way in which an agent sees it, as plain data that an agent's folder can hold."""

    @property
    @abstractmethod
    def name(self) -> str: ...

    @property
    @abstractmethod
    def layout(self) -> Layout: ...

    @property
    @abstractmethod
    def action_names(self) -> tuple[str, ...]: ...

    @abstractmethod
    def open(self, wait_frames: int = 0, keep_screen: bool = False) -> Environment: ...

    @property
    def own_entries(self) -> list[str]:
        """The user's `module:function` entries that it runs."""
        return []

    def seen_lines(self, screen_height: int) -> tuple[int, int] | None:
        """The screen's first line in the agent's frame, and the first one below it. None if that is unknown."""
        return None

    def object_masks(self, screens: np.ndarray, editables: np.ndarray) -> Masks:
        """Each known kind of object in the agent's own frame, over the steps of one observation."""
        return {}
