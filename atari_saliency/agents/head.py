"""How far an agent's action changes from one picture to another, from 0 to 1."""

from dataclasses import dataclass

import numpy as np
import scipy

from atari_saliency.agents.spec import AgentSpec

SMALLEST_SPREAD = 1e-6


@dataclass(frozen=True)
class ActionChange:
    classes: np.ndarray
    """For each discrete action, the first that does the same. A change counts only between classes."""
    spread: float = 0.0
    """The mean distance between the continuous actions of two unrelated states, which counts as a whole change."""

    def of_best(self, spec: AgentSpec, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        if spec.game.is_continuous:
            return np.minimum(spec.distances(before, after) / max(self.spread, SMALLEST_SPREAD), 1)
        return (self.classes[before.argmax(-1)] != self.classes[after.argmax(-1)]).astype(float)

    def of_policy(self, spec: AgentSpec, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        """For an agent that samples, the total variation distance."""
        if spec.action_rule == "greedy":
            return self.of_best(spec, before, after)
        first, second = (scipy.special.softmax(scores.astype(float), axis=-1) for scores in (before, after))
        return np.abs((first - second) @ np.eye(len(self.classes))[self.classes]).sum(-1) / 2


def action_spread(spec: AgentSpec, actions: np.ndarray, games: np.ndarray) -> float:
    """Between states of different games. 0 for discrete actions."""
    if not spec.game.is_continuous:
        return 0.0
    return float(spec.distances(actions[:, None], actions)[games[:, None] != games].mean())
