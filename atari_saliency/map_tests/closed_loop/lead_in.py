"""Where scored games begin: at the start, or after a lead-in that the agent plays undeleted."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from atari_saliency.agents.agent import Agent, Player, play_games
from atari_saliency.core.seeds import draws
from atari_saliency.environments.play import LOCKSTEP, Policy, Result, Turn, Watcher, play
from atari_saliency.environments.rules import Rules
from atari_saliency.experiments.agent_blocks import AgentBlock
from atari_saliency.experiments.interface import Plan, in_blocks, results_of
from atari_saliency.experiments.references import AgentRef
from atari_saliency.map_tests.closed_loop.starts import Starts


@dataclass(frozen=True)
class LeadIns(AgentBlock[Starts]):
    rules: Rules
    seeds: tuple[int, ...]

    returns = Starts
    cache_folder = "games"
    urgent = True

    @property
    def seconds(self) -> float:
        return 1.5 * len(self.seeds) * self.rules.lead_in * self.agent.speed.step

    def run(self) -> Starts:
        """Play once to learn how long each game runs, then again to stop at a seeded step before its end."""
        agent = self.agent.load()
        whole = play_games(agent, self._up_to(self.rules.lead_in), self.seeds)
        chosen = {game.seed: int(draws(game.seed, "lead in").integers(game.steps)) for game in whole}
        player = Player(agent, agent.blank_memories(len(self.seeds)))
        starts: Starts = {}

        def policy(turn: Turn) -> np.ndarray:
            for memory, game in zip(player.recall(turn), turn.games, strict=True):
                if game.steps == chosen[game.seed]:
                    starts[game.seed] = {**game.snapshot(), "memory": memory}
            return player(turn)

        play(agent.spec.game, self._up_to(max(chosen.values())), self.seeds, policy, keep_screen=True)
        return {seed: starts[seed] for seed in self.seeds}

    def _up_to(self, last_step: int) -> Rules:
        return self.rules.model_copy(update={"step_limit": last_step + 1})


def find_starts(agent: AgentRef, rules: Rules, seeds: Sequence[int]) -> Plan[Starts]:
    if not rules.lead_in:
        return {}
    # How long the scored stretch is has no bearing on where it begins.
    rules = rules.model_copy(update={"step_limit": 1})
    found = yield from results_of(LeadIns(agent, rules, block) for block in in_blocks(seeds, LOCKSTEP))
    return {seed: start for starts in found for seed, start in starts.items()}


def starting_player(agent: Agent, seeds: Sequence[int], starts: Starts) -> Player:
    memories = np.stack([starts[seed]["memory"] for seed in seeds]) if starts else agent.blank_memories(len(seeds))
    return Player(agent, memories)


def play_from(
    agent: Agent, rules: Rules, seeds: Sequence[int], starts: Starts, policy: Policy, watch: Watcher | None = None
) -> list[Result]:
    """Play the agent's game. Only a watcher gets colour frames."""
    snapshots = [starts[seed] for seed in seeds] if starts else None
    return play(agent.spec.game, rules, seeds, policy, snapshots, watch, keep_screen=watch is not None)
