"""Donors: the states of other episodes, from which an audit takes what it puts in a part's place."""

import heapq
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from atari_saliency.agents.head import action_spread
from atari_saliency.agents.player import Player
from atari_saliency.agents.references import AgentJob, AgentRef
from atari_saliency.auditing.parts import LONG_EPISODE, Given, ThingPart
from atari_saliency.core.errors import InputError
from atari_saliency.core.records import Array
from atari_saliency.core.seeds import derived_seed, draws
from atari_saliency.environments.actions import action_classes
from atari_saliency.environments.edits import Edit, Place
from atari_saliency.environments.play import Turn
from atari_saliency.environments.rollout import Trajectory, rollout, whole_episodes
from atari_saliency.jobs.job import Workflow, in_groups, result_of

EPISODES = 8
FEWEST_EPISODES = 4
"""These are enough if they are long."""
DONORS = 64
STATES_AN_EPISODE = DONORS // FEWEST_EPISODES
COPY = 0.99
"""A feature whose correlation with an object's place is above this holds a copy of it."""


@dataclass(frozen=True)
class Donors:
    observations: Array
    vectors: Array
    moments: Array
    """For each donor, its row in `paths`."""
    paths: dict[str, Array]
    """By place, an object's values at every step of the donors' episodes, one episode after the other."""
    copies: dict[str, list[int]]
    """By place, the features of the observation's vectors that hold a copy of it."""

    def __len__(self) -> int:
        return len(self.observations)

    def given(self, chosen: Sequence[int]) -> Given:
        return Given(self.observations[chosen], self.vectors[chosen])

    def edit(self, things: Sequence[ThingPart], donor: int, steps_later: int) -> Edit:
        """The objects as they were so many steps after the donor's state, so that they keep moving."""
        paths = {place: self.paths[str(place)] for part in things for place in part.thing.places}
        return {place: path[(self.moments[donor] + steps_later) % len(path)] for place, path in paths.items()}


@dataclass(frozen=True)
class DonorEpisode:
    trajectory: Trajectory
    steps: Array
    observations: Array
    actions: Array
    """These three are of the states that were drawn."""
    vectors: Array
    paths: dict[str, Array]
    """These two are of every step."""


def _path(place: Place, values: list[np.ndarray]) -> np.ndarray:
    """An object may be absent for a while, which reads as one NaN."""
    try:
        return np.stack(np.broadcast_arrays(*values))
    except ValueError:
        raise InputError(f"the attribute {place} changes its length; name attributes that keep theirs") from None


@dataclass(frozen=True)
class DonorEpisodes(AgentJob[list[DonorEpisode]]):
    seeds: tuple[int, ...]
    step_limit: int
    places: tuple[Place, ...]

    returns = list[DonorEpisode]
    cache_folder = "audits"
    urgent = True

    @property
    def seconds(self) -> float:
        return len(self.seeds) * min(self.step_limit, LONG_EPISODE) * self.agent.speed.step

    def run(self) -> list[DonorEpisode]:
        agent = self.agent.load()
        player = Player(agent, agent.blank_memories(len(self.seeds)))
        lots = [draws(seed, "audit donors") for seed in self.seeds]
        drawn: list[list[tuple]] = [[] for _ in self.seeds]
        steps: list[list[list[np.ndarray]]] = [[] for _ in self.seeds]

        def policy(turn: Turn) -> np.ndarray:
            actions = player(turn)
            for slot, game, action in zip(turn.slots, turn.games, actions, strict=True):
                steps[slot].append([game.vectors, *map(game.read, self.places)])
                # Every step draws a lot, and an episode keeps its highest. So it is covered evenly, however long it is.
                lot = lots[slot].random()
                if len(drawn[slot]) < STATES_AN_EPISODE:
                    heapq.heappush(drawn[slot], (lot, game.steps, game.observation, action))
                elif lot > drawn[slot][0][0]:
                    heapq.heapreplace(drawn[slot], (lot, game.steps, game.observation, action))
            return actions

        environment = agent.spec.game
        trajectories = rollout(policy, environment, whole_episodes(environment, self.step_limit), self.seeds)
        episodes = []
        for trajectory, states, every_step in zip(trajectories, drawn, steps, strict=True):
            _, at_steps, observations, actions = map(np.stack, zip(*sorted(states, reverse=True), strict=True))
            vectors, *values = zip(*every_step, strict=True)
            paths = {str(place): _path(place, list(own)) for place, own in zip(self.places, values, strict=True)}
            episodes.append(DonorEpisode(trajectory, at_steps, observations, actions, np.stack(vectors), paths))
        return episodes


def donor_episodes(agent: AgentRef, step_limit: int, places: Sequence[Place]) -> Workflow[list[DonorEpisode]]:
    """Their seeds are always the same, so that only its own episodes set one audit apart from another."""
    seeds = [derived_seed(0, "audit donors", episode) for episode in range(EPISODES)]
    episodes: list[DonorEpisode] = []
    for some in in_groups(seeds, FEWEST_EPISODES):
        episodes += yield from result_of(DonorEpisodes(agent, some, step_limit, tuple(places)))
        if sum(len(episode.trajectory) for episode in episodes) > len(episodes) * LONG_EPISODE:
            break
    kept = slice(DONORS // len(episodes))
    return [
        replace(each, steps=each.steps[kept], observations=each.observations[kept].copy(), actions=each.actions[kept])
        for each in episodes
    ]


def _copies(path: np.ndarray, vectors: np.ndarray) -> list[int]:
    values = np.nan_to_num(path.reshape(len(path), -1).astype(float))
    with np.errstate(invalid="ignore", divide="ignore"):
        first, second = ((each - each.mean(0)) / each.std(0) for each in (values, vectors.astype(float)))
        return np.flatnonzero((abs(first.T @ second) / len(path) > COPY).any(0)).tolist()


def donors_of(episodes: Sequence[DonorEpisode]) -> Donors:
    vectors = np.concatenate([episode.vectors for episode in episodes])
    starts = np.cumsum([0, *(len(episode.vectors) for episode in episodes[:-1])])
    moments = np.concatenate([start + episode.steps for start, episode in zip(starts, episodes, strict=True)])
    paths = {
        place: _path(place, [value for episode in episodes for value in episode.paths[place]])
        for place in episodes[0].paths
    }
    observations = np.concatenate([episode.observations for episode in episodes])
    copies = {place: _copies(path, vectors) for place, path in paths.items()}
    return Donors(observations, vectors[moments], moments, paths, copies)


def spread_of(agent: AgentRef, episodes: Sequence[DonorEpisode]) -> float:
    actions = np.concatenate([episode.actions for episode in episodes])
    seeds = np.concatenate([np.full(len(episode.actions), episode.trajectory.seed) for episode in episodes])
    return action_spread(agent.spec, actions, seeds)


@dataclass(frozen=True)
class AlikeActions(AgentJob[list[int]]):
    """For each action, the first that does the same."""

    trajectories: tuple[Trajectory, ...]

    returns = list[int]
    cache_folder = "audits"
    urgent = True

    def run(self) -> list[int]:
        return action_classes(self.agent.spec.game, {each.seed: each.actions for each in self.trajectories}).tolist()
