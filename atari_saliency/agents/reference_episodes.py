"""An agent's reference episodes, from which fills and all that learns take their states. No test uses them."""

import math
from dataclasses import dataclass

import numpy as np

from atari_saliency.agents.agent import Agent
from atari_saliency.agents.player import play
from atari_saliency.agents.references import AgentJob, AgentRef
from atari_saliency.core.records import Array, Record
from atari_saliency.environments.actions import action_classes
from atari_saliency.environments.layout import Layout
from atari_saliency.environments.rollout import (
    RANDOM_POLICY,
    Decision,
    Intervention,
    StateSampler,
    Trajectory,
    Turn,
    rollout,
)
from atari_saliency.environments.rules import Rules, usual_rules
from atari_saliency.environments.states import Batch, Inputs, States
from atari_saliency.jobs.job import Workflow, result_of

EPISODES = 8
STEPS = 1_500
STATES = 64
RESAMPLED = 16
FOR_METHODS = 2
"""So many states are kept of each episode: in all, to delete with, and for methods to use as baselines."""
RECORDED_STATES = 32
"""Of a recorded episode, only so many steps are read."""
MOST_EPISODES = 64
"""Outside Atari, episodes can be so short that it takes more of them to see STEPS steps in all."""
RESAMPLED_IN_ALL = EPISODES * RESAMPLED
FEWEST_STATES = 4
BYTES_OF_STATES = 64 << 20
BYTES_OF_RESAMPLED = 32 << 20


class ReturnsAgainstRandom(Record):
    """The returns of an agent and of a random policy, on the same seeds."""

    steps: int
    """The most steps in one episode."""
    scores: list[tuple[float, float]]
    """Each episode's return, and its return of clipped rewards."""
    by_chance: list[tuple[float, float]]


def differing_pixels(observations: np.ndarray, pictures: np.ndarray) -> np.ndarray:
    """Return the pixels that differ in some frame. NumPy is many times slower to reduce along a short last axis."""
    frames_first = np.ascontiguousarray(np.moveaxis(observations != pictures, -1, 0))
    return np.logical_or.reduce(frames_first)


@dataclass(frozen=True)
class Surroundings:
    """What an agent saw in its reference episodes, as far as a method may know it."""

    usual: np.ndarray
    """An observation with each pixel's commonest value in every frame."""
    unusual: np.ndarray
    """(H, W): the share of the steps at which a pixel had another value. It is 0 for static background."""
    states: np.ndarray
    """A few observations. No test deletes with these."""

    def scenery(self, batch: Batch) -> np.ndarray:
        """Return the static background, (N, H, W): pixels that never changed, and are at their mode here too."""
        return (self.unusual == 0) & ~differing_pixels(batch.observations, self.usual)


@dataclass(frozen=True)
class Reference:
    """What an agent's reference episodes have shown. Its first three fields are those of `Surroundings`."""

    usual: Array
    unusual: Array
    for_methods: Array
    resampled: Array
    """The observations whose pixels the fill `donor` puts in place of deleted ones."""
    action_classes: Array
    against_random: ReturnsAgainstRandom
    action_spread: float = 0.0

    @property
    def surroundings(self) -> Surroundings:
        """The part of it that a method may know."""
        return Surroundings(self.usual, self.unusual, self.for_methods)


class _PixelCounts(Intervention):
    """Counts each pixel's values at every step, since a sample would take a ball's rarer places for background."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._counts = np.zeros((layout.pixels * layout.colours, 256), np.uint16)

    def observe(self, turn: Turn, true: Inputs, decision: Decision) -> None:
        for frame in turn.observations[..., -self._layout.colours :]:
            self._counts[np.arange(frame.size), frame.ravel()] += 1

    def usual(self, observations: np.ndarray) -> np.ndarray:
        layout = self._layout
        frame = self._counts.argmax(-1).astype(np.uint8)
        if layout.colours > 1:
            # Each channel's commonest value might add up to a colour that never occurs.
            seen = layout.frame(_thinned(observations, RESAMPLED_IN_ALL)).reshape(-1, frame.size)
            counts = self._counts[np.arange(frame.size), seen].reshape(len(seen), -1, layout.colours).min(-1)
            frame = seen.reshape(*counts.shape, -1)[counts.argmax(0), np.arange(layout.pixels)]
        return np.tile(frame.reshape(*layout.frame_shape, -1), layout.frames)

    def unusual(self, observations: np.ndarray) -> np.ndarray:
        shares = 1 - self._counts.max(-1) / self._counts.sum(-1)
        return shares.reshape(*self._layout.frame_shape, -1).max(-1).astype(np.float32)


class _Medians(Intervention):
    """Floats have no commonest value, so each pixel or feature gets its median. It is static if it never changed."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._lowest = np.full((*layout.frame_shape, layout.colours), np.inf, np.float32)
        self._highest = -self._lowest

    def observe(self, turn: Turn, true: Inputs, decision: Decision) -> None:
        newest = turn.observations[..., -self._layout.colours :]
        np.minimum(self._lowest, newest.min(0), out=self._lowest)
        np.maximum(self._highest, newest.max(0), out=self._highest)

    def usual(self, observations: np.ndarray) -> np.ndarray:
        frame = np.quantile(observations[..., -self._layout.colours :], 0.5, axis=0, method="lower")
        return np.tile(frame, self._layout.frames)

    def unusual(self, observations: np.ndarray) -> np.ndarray:
        shares = differing_pixels(observations, self.usual(observations)).mean(0)
        has_changed = (self._lowest != self._highest).any(-1)
        return np.maximum(shares, has_changed / (2 * len(observations))).astype(np.float32)


def _thinned(items: np.ndarray, most: int) -> np.ndarray:
    return items[:: math.ceil(len(items) / most)]


def _fitting(agent: Agent, wanted: int, most_bytes: int) -> int:
    """Return how many observations to keep, which is fewer where they are large."""
    return max(1, min(wanted, most_bytes // agent.spec.game.state_bytes))


def _play(agent: Agent, rules: Rules, episodes: int, counts: Intervention) -> tuple[list[Trajectory], States]:
    most = _fitting(agent, MOST_EPISODES * STATES, BYTES_OF_STATES)
    trajectories = []
    rounds: list[States] = []
    all_seeds = agent.spec.game.other_seeds("practice", MOST_EPISODES + episodes)
    for first in range(0, MOST_EPISODES, episodes):
        seeds = all_seeds[first : first + episodes]
        sampler = StateSampler(seeds, min(STATES, max(FEWEST_STATES, most // episodes)))
        trajectories += play(agent, rules, seeds, sampler, counts)
        rounds.append(sampler.states)
        if sum(map(len, rounds)) > most:
            rounds = [each.first_of_each_episode(max(1, most // (first + episodes))) for each in rounds]
        if (
            agent.spec.game.console
            or agent.spec.game.recorded_episodes
            or sum(map(len, trajectories)) >= rules.step_limit
        ):
            break
    return trajectories, States.joined(rounds)


def _reference_episodes(agent: Agent, episodes: int, steps: int) -> tuple[States, Reference]:
    environment = agent.spec.game
    rules = usual_rules(environment, environment.steps_for(steps, RECORDED_STATES))
    counts = _Medians(environment.layout) if environment.layout.holds_floats else _PixelCounts(environment.layout)
    trajectories, states = _play(agent, rules, episodes, counts)
    seeds = [trajectory.seed for trajectory in trajectories]
    by_episode = [np.flatnonzero(states.episodes == seed) for seed in seeds]
    for_methods = np.concatenate([rows[:FOR_METHODS] for rows in by_episode[:EPISODES]])
    resampled = np.concatenate([rows[~np.isin(rows, for_methods)][:RESAMPLED] for rows in by_episode])
    # Episodes of one or two steps leave no state over.
    resampled = resampled if len(resampled) else for_methods
    by_chance = [] if environment.recorded_episodes else rollout(RANDOM_POLICY, environment, rules, seeds)
    return states, Reference(
        usual=counts.usual(states.observations),
        unusual=counts.unusual(states.observations),
        for_methods=states.observations[for_methods],
        resampled=states.observations[_thinned(resampled, _fitting(agent, RESAMPLED_IN_ALL, BYTES_OF_RESAMPLED))],
        action_classes=action_classes(environment, trajectories),
        against_random=ReturnsAgainstRandom(
            steps=steps,
            scores=[(each.episode_return, each.clipped_return) for each in trajectories],
            by_chance=[(each.episode_return, each.clipped_return) for each in by_chance],
        ),
        action_spread=agent.spec.head.spread_of(states),
    )


@dataclass(frozen=True)
class ReferenceEpisodes(AgentJob[tuple[States, Reference]]):
    """Plays the reference episodes, and returns a sample of their states with what they have shown."""

    episodes: int
    steps: int

    urgent = True
    is_asked_for_often = True

    @property
    def seconds(self) -> float:
        speed = self.agent.speed
        return self.episodes * min(self.steps, speed.episode_length or self.steps) * 1.6 * speed.step

    def run(self) -> tuple[States, Reference]:
        agent = self.agent.load()
        if agent is self.agent.source:
            # Where no store keeps the result, as under `rank`, a loaded agent still plays them only once.
            return agent.once(_reference_episodes, self.episodes, self.steps)
        return _reference_episodes(agent, self.episodes, self.steps)


def play_reference_episodes(agent: AgentRef) -> Workflow[tuple[States, Reference]]:
    """Play the agent's reference episodes, or take them from the store."""
    return result_of(ReferenceEpisodes(agent, *agent.reference_episodes or (EPISODES, STEPS)))
