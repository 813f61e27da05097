"""The jobs of an audit: play whole episodes under an intervention, or replay recorded ones and ask the agent."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from atari_saliency.agents.head import ActionChange
from atari_saliency.agents.player import Player
from atari_saliency.agents.references import AgentJob
from atari_saliency.auditing.donors import Donors
from atari_saliency.auditing.parts import Given
from atari_saliency.auditing.perturbations import Perturbation, Perturbing, in_passes
from atari_saliency.auditing.records import Example
from atari_saliency.auditing.sampling import Sampled, Sampling
from atari_saliency.auditing.screening import Screened, Screening
from atari_saliency.core.records import Array
from atari_saliency.environments.edits import Move
from atari_saliency.environments.play import Turn, random_policy
from atari_saliency.environments.rollout import Trajectory, replay, rollout
from atari_saliency.environments.rules import Rules

EDIT_COST = 0.8
"""Of drawing an object elsewhere, in steps."""


@dataclass(frozen=True)
class Baseline:
    """One seed, played by the agent and by a random policy."""

    agent: Trajectory
    random_return: float
    random_clipped: float


@dataclass(frozen=True)
class Baselines(AgentJob[list[Baseline]]):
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
class ChangedEpisodes(AgentJob[list[ChangedEpisode]]):
    """Each episode has its own intervention. They are played side by side, so that the network gets larger batches."""

    perturbations: tuple[Perturbation, ...]
    undisturbed: tuple[Trajectory, ...]
    rules: Rules
    donors: Donors

    returns = list[ChangedEpisode]
    cache_folder = "audits"

    @property
    def urgent(self) -> bool:  # type: ignore[override]
        """An object may need further episodes once these are known."""
        return any(each.things for each in self.perturbations)

    @property
    def seconds(self) -> float:
        speed = self.agent.speed
        return sum(
            len(trajectory)
            * (speed.step * (1 + EDIT_COST * bool(each.things)) + each.remembered_steps * speed.network_pass)
            for each, trajectory in zip(self.perturbations, self.undisturbed, strict=True)
        )

    def run(self) -> list[ChangedEpisode]:
        agent = self.agent.load()
        seeds = [trajectory.seed for trajectory in self.undisturbed]
        distinct = list(dict.fromkeys(self.perturbations))
        players = [Perturbing(agent, each, self.donors, seeds) for each in distinct]
        player_of = np.array([distinct.index(each) for each in self.perturbations])

        def asked(turn: Turn) -> Iterator[tuple[tuple[Perturbing, Turn], Given]]:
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


@dataclass(frozen=True)
class Replayed:
    screened: list[list[Screened]]
    sampled: list[list[Sampled]]
    """Both are by intervention, and then by episode."""
    examples: dict[int, Example]
    frame: Array


@dataclass(frozen=True)
class Replay(AgentJob[Replayed]):
    """One replay serves the screening and the sampled states, since the environment's steps are most of its cost."""

    screened: tuple[Perturbation, ...]
    sampled: tuple[Perturbation, ...]
    rules: Rules
    trajectories: tuple[Trajectory, ...]
    states: int
    donors: Donors
    change: ActionChange

    returns = Replayed
    cache_folder = "audits"
    urgent = True

    @property
    def seconds(self) -> float:
        asking = 3 * len(self.trajectories) * self.states * len(self.sampled) * self.agent.speed.network_pass
        return sum(map(len, self.trajectories)) * self.agent.speed.step + asking

    def run(self) -> Replayed:
        agent = self.agent.load()
        screening = Screening(agent, self.screened, self.donors, self.rules, self.trajectories)
        sampling = Sampling(agent, self.sampled, self.donors, self.change, self.trajectories, self.states)

        def look(turn: Turn) -> None:
            screening.look(turn)
            sampling.look(turn)

        def moves(slot: int, step: int) -> dict[Hashable, Move]:
            return screening.moves(slot, step) | sampling.moves(slot, step)

        def is_needed(slot: int) -> bool:
            return bool(self.sampled) or screening.is_needed(slot)

        replay(agent.spec.game, self.rules, self.trajectories, look, moves, is_needed)
        return Replayed(screening.results(), sampling.sampled, sampling.examples, sampling.frame)


@dataclass(frozen=True)
class ChangesBy(AgentJob[list[bool]]):
    """For each intervention, whether it changes an action of one episode by a given step."""

    perturbations: tuple[Perturbation, ...]
    rules: Rules
    trajectory: Trajectory
    step: int
    donors: Donors

    returns = list[bool]
    cache_folder = "audits"

    @property
    def seconds(self) -> float:
        return self.step * self.agent.speed.step + len(self.perturbations) * self.agent.speed.network_pass

    def run(self) -> list[bool]:
        agent = self.agent.load()
        whole = self.trajectory
        start = [replace(whole, actions=whole.actions[: self.step + 1], checksums=whole.checksums[: self.step + 1])]
        first_step = 0 if agent.spec.memory else self.step
        screening = Screening(agent, self.perturbations, self.donors, self.rules, start, first_step)
        replay(agent.spec.game, self.rules, start, screening.look, screening.moves, screening.is_needed)
        return [screened.first_change is not None for (screened,) in screening.results()]
