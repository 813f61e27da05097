"""What we have found out about a user's environment, as plain data."""

import numpy as np

from atari_saliency.core.settings import Settings, only_if_set
from atari_saliency.environments.gym.observations import ObservationForm


class ActionForm(Settings):
    names: tuple[str, ...]
    first: int = 0
    """The environment's own number of the first discrete action."""
    shape: tuple[int, ...] | None = None
    """Of a continuous action."""
    low: tuple[float | None, ...] = ()
    high: tuple[float | None, ...] = ()
    """None where it has no bound."""
    is_masked: bool = only_if_set(False)
    """The agent may play only what the environment's `action_masks()` allows."""

    @property
    def bounds(self) -> np.ndarray | None:
        if self.shape is None:
            return None
        low, high = np.array([self.low, self.high], np.float32)
        return np.stack([np.where(np.isnan(low), -np.inf, low), np.where(np.isnan(high), np.inf, high)])


class GymSettings(Settings):
    env: str
    """A Gymnasium id, or `module:function`."""
    title: str
    observation: ObservationForm
    action: ActionForm
    rom: str | None = None
    """If it is an Atari game."""
    is_normalised: bool = False
    """By a wrapper that we take off, and that becomes the agent's first step."""
    repeats: bool = True
    copies: bool = False
    """A copy of its attributes is a whole snapshot. Otherwise a game is replayed from its seed."""
