"""The blocks of an audit that play whole episodes: as they are, at random, and under an intervention."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field

import numpy as np

from atari_saliency.agents.agent import Player
from atari_saliency.auditing.donors import Donors
from atari_saliency.auditing.interventions import ChangedPlayer, Intervention, in_passes
from atari_saliency.auditing.parts import Given
from atari_saliency.environments.edits import Move
from atari_saliency.environments.play import Turn, random_policy
from atari_saliency.environments.rollout import Trajectory, rollout
from atari_saliency.environments.rules import Rules
from atari_saliency.experiments.agent_blocks import AgentBlock

EDIT_COST = 0.8
"""Of drawing an object elsewhere, in steps."""


@dataclass(frozen=True)
class Baseline:
    """One seed, played by the agent and by a random policy."""

    agent: Trajectory
    random_return: float
    random_clipped: float


@dataclass(frozen=True)
class Baselines(AgentBlock[list[Baseline]]):
    rules: Rules
    seeds: tuple[int, ...]
    mean_length: int = field(compare=False)
    """A guess, for the progress bar."""

    returns = list[Baseline]
    cache_folder = "audits"
    urgent = True

    @property
    def seconds(self) -> float:
        return 1.3 * len(self.seeds) * self.mean_length * self.agent.speed.step

    def run(self) -> list[Baseline]:
        agent = self.agent.load()
        player = Player(agent, agent.blank_memories(len(self.seeds)))
        own, random = (rollout(policy, agent.spec.game, self.rules, self.seeds) for policy in (player, random_policy))
        pairs = zip(own, random, strict=True)
        return [Baseline(played, other.episode_return, other.clipped_return) for played, other in pairs]


@dataclass(frozen=True)
class ChangedEpisode:
    clipped_return: float
    end: str
    failures: dict[str, int]
    """Its steps, by why their object edit has failed. The empty reason counts all others."""


@dataclass(frozen=True)
class ChangedEpisodes(AgentBlock[list[ChangedEpisode]]):
    """Each episode has its own intervention. They are played side by side, so that the network gets larger batches."""

    interventions: tuple[Intervention, ...]
    undisturbed: tuple[Trajectory, ...]
    rules: Rules
    donors: Donors

    returns = list[ChangedEpisode]
    cache_folder = "audits"

    @property
    def urgent(self) -> bool:  # type: ignore[override]
        """An object may need further episodes once these are known."""
        return any(each.things for each in self.interventions)

    @property
    def seconds(self) -> float:
        speed = self.agent.speed
        return sum(
            len(trajectory)
            * (speed.step * (1 + EDIT_COST * bool(each.things)) + each.remembered_steps * speed.network_pass)
            for each, trajectory in zip(self.interventions, self.undisturbed, strict=True)
        )

    def run(self) -> list[ChangedEpisode]:
        agent = self.agent.load()
        seeds = [trajectory.seed for trajectory in self.undisturbed]
        distinct = list(dict.fromkeys(self.interventions))
        players = [ChangedPlayer(agent, each, self.donors, seeds) for each in distinct]
        player_of = np.array([distinct.index(each) for each in self.interventions])

        def asked(turn: Turn) -> Iterator[tuple[tuple[ChangedPlayer, Turn], Given]]:
            for index in dict.fromkeys(player_of[turn.slots]):
                own = turn.only(np.flatnonzero(player_of[turn.slots] == index))
                yield (players[index], own), players[index].given(own)[1]

        def policy(turn: Turn) -> np.ndarray:
            actions: dict[int, np.ndarray] = {}
            for (changed, own), _, outputs in in_passes(agent, asked(turn)):
                actions.update(zip(own.slots, changed.player.act(own, outputs), strict=True))
            return np.array([actions[slot] for slot in turn.slots])

        def moves(slot: int, step: int) -> dict[Hashable, Move]:
            return players[player_of[slot]].moves(slot, step)

        played = rollout(policy, agent.spec.game, self.rules, seeds, moves, self.undisturbed)
        return [
            ChangedEpisode(trajectory.clipped_return, trajectory.end, dict(players[player_of[slot]].failures[slot]))
            for slot, trajectory in enumerate(played)
        ]
