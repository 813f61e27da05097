"""The pool holds states of other episodes, from which an audit resamples what it puts in a part's place."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from atari_saliency.agents.player import play
from atari_saliency.agents.references import AgentJob, AgentRef
from atari_saliency.auditing.parts import LONG_EPISODE, ObjectPart
from atari_saliency.core.errors import InputError
from atari_saliency.core.records import Array
from atari_saliency.environments.actions import action_classes
from atari_saliency.environments.edits import Edit, Place
from atari_saliency.environments.rollout import Decision, Intervention, StateSampler, Trajectory, Turn
from atari_saliency.environments.rules import whole_episodes
from atari_saliency.environments.states import Inputs, States
from atari_saliency.jobs.job import Workflow, in_groups, result_of

EPISODES = 8
FEWEST_EPISODES = 4
"""These are enough if they are long."""
RECORDED_EPISODES = 32
"""Recordings cost nothing to play, and a text may be the same all through each."""
POOL_STATES = 64
STATES_AN_EPISODE = POOL_STATES // FEWEST_EPISODES
COPY = 0.99
"""A feature whose correlation with an object's place is above this holds a copy of it."""


@dataclass(frozen=True)
class ResamplingPool:
    """States of other episodes, with the paths that objects took in them."""

    observations: Array
    vectors: Array
    episodes: Array
    """The seed of each state's episode."""
    moments: Array
    """Each state's row in `paths`."""
    paths: dict[str, Array]
    """An object's values by place, at every step of the pool's episodes, one episode after the other."""
    copies: dict[str, list[int]]
    """By place, the features of the observation's vectors that hold a copy of it."""

    def __len__(self) -> int:
        return len(self.observations)

    def given(self, chosen: Sequence[int]) -> Inputs:
        """Return the inputs of the chosen states."""
        return Inputs(self.observations[chosen], self.vectors[chosen])

    def edit(self, things: Sequence[ObjectPart], drawn_state: int, steps_later: int) -> Edit:
        """Return the objects as they were so many steps after the drawn state, so that they keep moving."""
        paths = {place: self.paths[str(place)] for part in things for place in part.thing.places}
        return {place: path[(self.moments[drawn_state] + steps_later) % len(path)] for place, path in paths.items()}


@dataclass(frozen=True)
class PoolEpisode:
    """What one episode adds to the pool."""

    trajectory: Trajectory
    states: States
    """Their `memories` hold only the observations' vectors."""
    vectors: Array
    paths: dict[str, Array]
    """These two are of every step. The vectors are kept only where there are objects."""


def _path(place: Place, values: list[np.ndarray]) -> np.ndarray:
    """An object may be absent for a while, which reads as one NaN."""
    try:
        return np.stack(np.broadcast_arrays(*values))
    except ValueError:
        raise InputError(f"the attribute {place} changes its length; name attributes that keep theirs") from None


class _Tracker(Intervention):
    """Keeps each step's vectors, and the values at the objects' places."""

    def __init__(self, places: Sequence[Place]) -> None:
        self._places = places
        self.rows: dict[int, list[list[np.ndarray]]] = defaultdict(list)

    def observe(self, turn: Turn, true: Inputs, decision: Decision) -> None:
        for environment in turn.environments:
            vectors = environment.vectors if self._places else np.zeros(0, np.float32)
            self.rows[environment.seed].append([vectors, *map(environment.read, self._places)])


@dataclass(frozen=True)
class PoolEpisodes(AgentJob[list[PoolEpisode]]):
    """Plays episodes for the pool."""

    seeds: tuple[int, ...]
    step_limit: int
    places: tuple[Place, ...]

    urgent = True

    @property
    def seconds(self) -> float:
        return len(self.seeds) * min(self.step_limit, LONG_EPISODE) * self.agent.speed.step

    def run(self) -> list[PoolEpisode]:
        sampler = StateSampler(self.seeds, STATES_AN_EPISODE, "audit donors")
        tracker = _Tracker(self.places)
        rules = whole_episodes(self.agent.spec.game, self.step_limit)
        episodes = []
        for trajectory in play(self.agent.load(), rules, self.seeds, sampler, tracker):
            vectors, *values = zip(*tracker.rows[trajectory.seed], strict=True)
            paths = {str(place): _path(place, list(path)) for place, path in zip(self.places, values, strict=True)}
            states = sampler.states.of_episodes([trajectory.seed])
            states = replace(states, memories=states.memories[:, self.agent.spec.memory :])
            episodes.append(PoolEpisode(trajectory, states, np.stack(vectors), paths))
        return episodes


def pool_episodes(agent: AgentRef, step_limit: int, places: Sequence[Place]) -> Workflow[list[PoolEpisode]]:
    """Their seeds are always the same, so that only its own episodes set one audit apart from another."""
    environment = agent.spec.game
    seeds = environment.other_seeds("audit donors", RECORDED_EPISODES if environment.recorded_episodes else EPISODES)
    step_limit = environment.steps_for(step_limit, POOL_STATES // len(seeds))
    episodes: list[PoolEpisode] = []
    for some in in_groups(seeds, FEWEST_EPISODES):
        episodes += yield from result_of(PoolEpisodes(agent, some, step_limit, tuple(places)))
        if sum(len(episode.trajectory) for episode in episodes) > len(episodes) * LONG_EPISODE:
            break
    return [replace(each, states=each.states.first_of_each_episode(POOL_STATES // len(episodes))) for each in episodes]


def _copies(path: np.ndarray, vectors: np.ndarray) -> list[int]:
    values = np.nan_to_num(path.reshape(len(path), -1).astype(float))
    with np.errstate(invalid="ignore", divide="ignore"):
        first, second = ((each - each.mean(0)) / each.std(0) for each in (values, vectors.astype(float)))
        return np.flatnonzero((abs(first.T @ second) / len(path) > COPY).any(0)).tolist()


def pool_of(episodes: Sequence[PoolEpisode]) -> ResamplingPool:
    """Join episodes into a pool."""
    vectors = np.concatenate([episode.vectors for episode in episodes])
    starts = np.cumsum([0, *(len(episode.vectors) for episode in episodes[:-1])])
    moments = np.concatenate([start + episode.states.steps for start, episode in zip(starts, episodes, strict=True)])
    paths = {
        place: _path(place, [value for episode in episodes for value in episode.paths[place]])
        for place in episodes[0].paths
    }
    states = States.joined([episode.states for episode in episodes])
    copies = {place: _copies(path, vectors) for place, path in paths.items()}
    return ResamplingPool(states.observations, states.memories, states.episodes, moments, paths, copies)


@dataclass(frozen=True)
class AlikeInTrajectories(AgentJob[list[int]]):
    """Finds for each action the first one that does the same along these episodes."""

    trajectories: tuple[Trajectory, ...]

    urgent = True

    def run(self) -> list[int]:
        return action_classes(self.agent.spec.game, self.trajectories).tolist()
