"""The jobs of an audit: play whole episodes under an intervention, or replay recorded ones and ask the agent."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import NamedTuple

import numpy as np

from atari_saliency.agents.head import ActionHead
from atari_saliency.agents.player import play
from atari_saliency.agents.references import AgentJob
from atari_saliency.auditing.perturbations import Perturbation, Perturbing
from atari_saliency.auditing.pool import ResamplingPool
from atari_saliency.auditing.records import Example
from atari_saliency.auditing.sampling import Sampled, Sampling
from atari_saliency.auditing.screening import Screened, Screening
from atari_saliency.core.records import Array
from atari_saliency.environments.edits import Move
from atari_saliency.environments.rollout import RANDOM_POLICY, Intervention, Trajectory, Turn, replay, rollout
from atari_saliency.environments.rules import Rules
from atari_saliency.environments.states import Inputs

EDIT_COST = 0.8
"""Of drawing an object elsewhere, in steps."""


class Baseline(NamedTuple):
    """One seed, played by the agent and by a random policy."""

    agent: Trajectory
    random: Trajectory


@dataclass(frozen=True)
class Baselines(AgentJob[list[Baseline]]):
    """Plays each seed without any change."""

    rules: Rules
    seeds: tuple[int, ...]
    mean_length: int = field(compare=False)
    """A guess, for the progress bar."""

    urgent = True

    @property
    def seconds(self) -> float:
        return 1.3 * len(self.seeds) * self.mean_length * self.agent.speed.step

    def run(self) -> list[Baseline]:
        environment = self.agent.spec.game
        played = play(self.agent.load(), self.rules, self.seeds)
        by_chance = (
            played if environment.recorded_episodes else rollout(RANDOM_POLICY, environment, self.rules, self.seeds)
        )
        return list(map(Baseline, played, by_chance))


@dataclass(frozen=True)
class _BySlot(Intervention):
    """Gives each episode its own perturbation."""

    perturbing: Sequence[Perturbing]

    def moves(self, slot: int, step: int) -> Mapping[Hashable, Move]:
        return self.perturbing[slot].moves(slot, step)

    def inputs(self, turn: Turn, given: Inputs) -> Inputs:
        # Episodes with the same perturbation have neighbouring slots.
        groups = groupby(range(len(turn.slots)), lambda row: self.perturbing[turn.slots[row]])
        changed = [each.inputs(turn.only(rows := list(group)), given.only(rows)) for each, group in groups]
        return Inputs(*map(np.concatenate, zip(*changed, strict=True)))


@dataclass(frozen=True)
class ChangedEpisode:
    """How an episode went under a perturbation."""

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
    pool: ResamplingPool

    @property
    def urgent(self) -> bool:  # type: ignore[override]
        """An object may need further episodes once these are known."""
        return any(each.things for each in self.perturbations)

    @property
    def seconds(self) -> float:
        speed = self.agent.speed
        return sum(
            len(trajectory)
            * (speed.step * (1 + EDIT_COST if each.things else 1) + each.remembered_steps * speed.network_pass)
            for each, trajectory in zip(self.perturbations, self.undisturbed, strict=True)
        )

    def run(self) -> list[ChangedEpisode]:
        agent = self.agent.load()
        seeds = [trajectory.seed for trajectory in self.undisturbed]
        distinct = {each: Perturbing(agent, each, self.pool, seeds) for each in set(self.perturbations)}
        by_slot = [distinct[each] for each in self.perturbations]
        played = play(agent, self.rules, seeds, _BySlot(by_slot), earlier=self.undisturbed)
        return [
            ChangedEpisode(trajectory.clipped_return, trajectory.end, dict(by_slot[slot].failures[slot]))
            for slot, trajectory in enumerate(played)
        ]


@dataclass(frozen=True)
class Replayed:
    """All that one replay of an agent's episodes has measured."""

    screened: list[list[Screened]]
    sampled: list[list[Sampled]]
    """Both are by intervention, and then by episode."""
    examples: dict[int, Example]
    frames: dict[str, Array]


@dataclass(frozen=True)
class Replay(AgentJob[Replayed]):
    """One replay serves the screening and the sampled states, since the environment's steps are most of its cost."""

    screened: tuple[Perturbation, ...]
    sampled: tuple[Perturbation, ...]
    rules: Rules
    trajectories: tuple[Trajectory, ...]
    states: int
    pool: ResamplingPool
    head: ActionHead

    urgent = True

    @property
    def seconds(self) -> float:
        asking = 3 * len(self.trajectories) * self.states * len(self.sampled) * self.agent.speed.network_pass
        return sum(map(len, self.trajectories)) * self.agent.speed.step + asking

    def run(self) -> Replayed:
        agent = self.agent.load()
        screening = Screening(agent, self.screened, self.pool, self.rules, self.trajectories)
        sampling = Sampling(
            agent, self.sampled, self.pool, self.head, self.trajectories, self.states, self.rules.step_limit
        )
        screening.ends_episodes = not self.sampled
        replay(agent.spec.game, self.rules, self.trajectories, screening, *([sampling] if self.sampled else []))
        return Replayed(screening.results(), sampling.sampled, sampling.examples, sampling.frames)


@dataclass(frozen=True)
class ChangesBy(AgentJob[list[bool]]):
    """Finds for each perturbation whether it changes an action of one episode by a given step."""

    perturbations: tuple[Perturbation, ...]
    rules: Rules
    trajectory: Trajectory
    step: int
    pool: ResamplingPool

    @property
    def seconds(self) -> float:
        return self.step * self.agent.speed.step + len(self.perturbations) * self.agent.speed.network_pass

    def run(self) -> list[bool]:
        agent = self.agent.load()
        start = [replace(self.trajectory, actions=self.trajectory.actions[: self.step + 1])]
        first_step = 0 if agent.spec.memory else self.step
        screening = Screening(agent, self.perturbations, self.pool, self.rules, start, first_step)
        replay(agent.spec.game, self.rules, start, screening)
        return [screened.first_change is not None for (screened,) in screening.results()]
