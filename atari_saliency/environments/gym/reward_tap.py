"""The rewards as a Monitor sees them, which is before the wrappers around it clip or shape them."""

from typing import Any

import gymnasium


class RewardTap(gymnasium.Wrapper):
    """It goes just inside the Monitor. As a layer of its own, it is copied with every snapshot."""

    def __init__(self, env: gymnasium.Env) -> None:
        super().__init__(env)
        self.earned = 0.0
        self.has_ended = False
        """A VecEnv begins the next episode at once, whose first rewards must not count."""

    def step(self, action: Any) -> Any:
        answer = self.env.step(action)
        _, reward, terminated, truncated, _ = answer
        if not self.has_ended:
            self.earned += float(reward)
            self.has_ended = terminated or truncated
        return answer

    def take(self) -> float:
        """Return all that was earned since the last call."""
        earned = self.earned
        self.earned = 0.0
        self.has_ended = False
        return earned
