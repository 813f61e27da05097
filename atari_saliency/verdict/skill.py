"""Whether an agent plays better than chance. Maps of one that does not explain no skill."""

from typing import NamedTuple

import numpy as np

from atari_saliency.analysis.statistics import is_above_zero
from atari_saliency.core.files import rounded
from atari_saliency.map_tests.interface import AgentVerdict


class Skill(NamedTuple):
    score: float
    chance: float
    beats_chance: bool
    """In points, or in the number of rewards, which one lucky game sways less."""
    games: int
    steps: int


def skill_of(agent: AgentVerdict) -> Skill | None:
    if not (returns := agent.against_random):
        return None
    own, chance = np.array(returns.scores), np.array(returns.by_chance)
    means = rounded([own[:, 0].mean(), chance[:, 0].mean()])
    beats_chance = means[0] > means[1] and any(map(is_above_zero, (own - chance).T))
    return Skill(means[0], means[1], bool(beats_chance), len(own), returns.steps)
