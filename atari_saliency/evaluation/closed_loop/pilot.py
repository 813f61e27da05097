"""A pilot that sizes a closed-loop stretch: how clearly does the agent beat chance within so many steps?"""

from dataclasses import dataclass

import numpy as np

from atari_saliency.agents.references import AgentRef
from atari_saliency.environments.rollout import LOCKSTEP
from atari_saliency.environments.rules import Rules
from atari_saliency.evaluation.closed_loop.baselines import BaselineEpisodes, find_starts, starts_of
from atari_saliency.evaluation.closed_loop.protocol import refuse_unfit_environment
from atari_saliency.jobs.job import Workflow, in_groups, results_of
from atari_saliency.methods.fills import BlurFill, Fill

STRETCHES = (100, 150, 200, 300, 400, 600, 800, 1200)
SEEDS = range(5_000_000, 5_000_032)
"""Far from any that a study uses."""
ENOUGH_ERRORS = 5


@dataclass(frozen=True)
class Stretch:
    """The returns of the agent and of a random policy up to some step, and by how many errors they differ."""

    steps: int
    undeleted: float
    chance: float
    errors: float
    """The lead over chance, in standard errors of a method's mean."""


def pilot(agent: AgentRef, rules: Rules, episodes: int) -> Workflow[list[Stretch]]:
    """Find out how many steps tell the agent from a random policy, for a method that will play so many episodes."""
    refuse_unfit_environment(agent.spec.game, "a pilot")
    rules = rules.up_to(STRETCHES[-1])
    starts = yield from find_starts(agent, rules, SEEDS)

    def returns_so_far(fill: Fill | None) -> Workflow[np.ndarray]:
        jobs = (
            BaselineEpisodes(agent, rules, seeds, starts_of(starts, seeds), fill)
            for seeds in in_groups(SEEDS, LOCKSTEP)
        )
        rewards = [agent.spec.game.clipped(each.rewards) for some, _ in (yield from results_of(jobs)) for each in some]
        return np.array([[episode[:steps].sum(dtype=float) for steps in STRETCHES] for episode in rewards])

    undeleted, chance = yield [returns_so_far(BlurFill()), returns_so_far(None)]
    leads = undeleted - chance
    # The floor is the verdict's own: one episode that differs by a point.
    errors = np.maximum(leads.std(0, ddof=1) / np.sqrt(episodes), 1 / episodes)
    return list(map(Stretch, STRETCHES, undeleted.mean(0), chance.mean(0), leads.mean(0) / errors))
