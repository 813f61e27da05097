"""A pilot that sizes a closed-loop stretch: how clearly does the agent beat chance within so many steps?"""

from dataclasses import dataclass

import numpy as np

from atari_saliency.agents.references import AgentJob, AgentRef
from atari_saliency.core.records import Array
from atari_saliency.environments.play import LOCKSTEP, Turn, random_policy
from atari_saliency.environments.rules import Rules
from atari_saliency.evaluation.closed_loop.baselines import Starts, find_starts, play_from, starting_player, starts_of
from atari_saliency.jobs.job import Workflow, in_groups, results_of

STRETCHES = (100, 150, 200, 300, 400, 600, 800, 1200)
SEEDS = range(5_000_000, 5_000_032)
"""Far from any that a study uses."""
ENOUGH_ERRORS = 5


@dataclass(frozen=True)
class ScoresSoFar(AgentJob[list[Array]]):
    """The agent's and the random player's clipped scores, each (games, STRETCHES)."""

    rules: Rules
    seeds: tuple[int, ...]
    starts: Starts

    returns = list[Array]
    cache_folder = "games"

    @property
    def seconds(self) -> float:
        return 1.5 * len(self.seeds) * self.rules.step_limit * self.agent.speed.step

    def run(self) -> list[Array]:
        agent = self.agent.load()
        found = []
        for policy in (starting_player(agent, self.seeds, self.starts), random_policy):
            by_step: list[np.ndarray] = []

            def watch(turn: Turn, _: np.ndarray, rewards: np.ndarray, by_step: list[np.ndarray] = by_step) -> None:
                by_step.append(np.bincount(turn.slots, turn.spec.clipped(rewards), len(self.seeds)))

            play_from(agent, self.rules, self.seeds, self.starts, policy, watch)
            found.append(np.stack([np.sum(by_step[:steps], 0) for steps in STRETCHES], 1))
        return found


@dataclass(frozen=True)
class Stretch:
    steps: int
    undeleted: float
    chance: float
    errors: float
    """The lead over chance, in standard errors of a method's mean."""


def pilot(agent: AgentRef, rules: Rules, games: int) -> Workflow[list[Stretch]]:
    """For a method that will play `games` games."""
    agent.spec.game.refuse_unrepeatable("a pilot")
    rules = rules.model_copy(update={"step_limit": STRETCHES[-1]})
    starts = yield from find_starts(agent, rules, SEEDS)
    blocks = [ScoresSoFar(agent, rules, seeds, starts_of(starts, seeds)) for seeds in in_groups(SEEDS, LOCKSTEP)]
    undeleted, chance = np.concatenate((yield from results_of(blocks)), axis=1)
    leads = undeleted - chance
    # The floor is the verdict's own: one game that differs by a point.
    errors = np.maximum(leads.std(0, ddof=1) / np.sqrt(games), 1 / games)
    return list(map(Stretch, STRETCHES, undeleted.mean(0), chance.mean(0), leads.mean(0) / errors))
