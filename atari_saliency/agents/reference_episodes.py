"""How an agent plays beside a random player, on the same seeds."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from atari_saliency.agents.agent import Agent
from atari_saliency.agents.head import ActionChange, action_spread
from atari_saliency.agents.player import Player
from atari_saliency.agents.references import AgentJob, AgentRef
from atari_saliency.agents.sampling import States, sample_states, shipped_or
from atari_saliency.core.records import Array, Record
from atari_saliency.core.seeds import derived_seed
from atari_saliency.environments.actions import action_classes, common_classes
from atari_saliency.environments.play import Turn, play, random_policy
from atari_saliency.environments.rollout import rollout
from atari_saliency.environments.rules import usual_rules
from atari_saliency.environments.states import Batch
from atari_saliency.jobs.job import Workflow, in_groups, result_of, results_of

SHIPPED_NAME = "practice.npz"
GAMES = 8
STEPS = 1_500
STATES = 64
DONORS = 16
FOR_METHODS = 2
"""These three are from each game."""
MOST_GAMES = 64
"""Outside Atari, games can be so short that it takes more of them to see STEPS steps in all."""
DONORS_IN_ALL = GAMES * DONORS
FEWEST_STATES = 4
BYTES_OF_STATES = 64 << 20
BYTES_OF_DONORS = 32 << 20


class ReturnsAgainstRandom(Record):
    steps: int
    """The most in one game."""
    scores: list[tuple[float, float]]
    """For each game, its score and its clipped score."""
    by_chance: list[tuple[float, float]]


def differing_pixels(observations: np.ndarray, pictures: np.ndarray) -> np.ndarray:
    """The pixels that differ in some frame. NumPy is many times slower to reduce along a short last axis."""
    frames_first = np.ascontiguousarray(np.moveaxis(observations != pictures, -1, 0))
    return np.logical_or.reduce(frames_first)


@dataclass(frozen=True)
class Surroundings:
    """What an agent saw in its practice games, as far as a method may know it."""

    usual: np.ndarray
    """An observation with each pixel's commonest value in every frame."""
    unusual: np.ndarray
    """(H, W): the share of the steps at which a pixel had another value. It is 0 for scenery."""
    states: np.ndarray
    """A few observations. No test deletes with these."""

    def scenery(self, batch: Batch) -> np.ndarray:
        """(N, H, W): the pixels that never changed in practice, and that are as usual in each state too."""
        return (self.unusual == 0) & ~differing_pixels(batch.observations, self.usual)


@dataclass(frozen=True)
class Practice:
    usual: Array
    unusual: Array
    for_methods: Array
    donors: Array
    action_classes: Array
    standing: ReturnsAgainstRandom
    action_spread: float = 0.0

    @property
    def surroundings(self) -> Surroundings:
        return Surroundings(self.usual, self.unusual, self.for_methods)


@dataclass(frozen=True)
class Practised:
    states: States
    practice: Practice


class _Tally:
    """Of every step, since a sample of them would take a ball's rarer places for scenery."""

    def __init__(self, agent: Agent) -> None:
        self._layout = layout = agent.spec.game.layout
        self._counts = np.zeros((layout.pixels * layout.colours, 256), np.uint16)
        self.rewards: dict[int, list[float]] = defaultdict(list)
        self.actions: dict[int, list[int]] = defaultdict(list)
        """Both by seed."""

    @property
    def steps(self) -> int:
        return sum(map(len, self.rewards.values()))

    def __call__(self, turn: Turn, actions: np.ndarray, rewards: np.ndarray) -> None:
        for frame in turn.observations[..., -self._layout.colours :]:
            self._counts[np.arange(frame.size), frame.ravel()] += 1
        for game, action, reward in zip(turn.games, actions, rewards, strict=True):
            self.actions[game.seed].append(action)
            self.rewards[game.seed].append(float(reward))

    def usual(self, observations: np.ndarray) -> np.ndarray:
        layout = self._layout
        frame = self._counts.argmax(-1).astype(np.uint8)
        if layout.colours > 1:
            # Each channel's commonest value might add up to a colour that never occurs.
            seen = layout.frame(observations[:: -(-len(observations) // DONORS_IN_ALL)]).reshape(-1, frame.size)
            counts = self._counts[np.arange(frame.size), seen].reshape(len(seen), -1, layout.colours).min(-1)
            frame = seen.reshape(*counts.shape, -1)[counts.argmax(0), np.arange(layout.pixels)]
        return np.tile(frame.reshape(*layout.frame_shape, -1), layout.frames)

    def unusual(self) -> np.ndarray:
        shares = 1 - self._counts.max(-1) / self._counts.sum(-1)
        return shares.reshape(*self._layout.frame_shape, -1).max(-1).astype(np.float32)


def _fitting(agent: Agent, wanted: int, most_bytes: int) -> int:
    """Of large observations we keep fewer."""
    return min(wanted, most_bytes // math.prod(agent.spec.game.layout.shape))


def _play(agent: Agent, tally: _Tally, games: int, steps: int) -> States:
    most = _fitting(agent, MOST_GAMES * STATES, BYTES_OF_STATES)
    per_game = min(STATES, max(FEWEST_STATES, most // games))
    rounds: list[States] = []
    for first in range(0, MOST_GAMES, games):
        seeds = [derived_seed(0, "practice", first + index) for index in range(games)]
        rounds.append(sample_states(agent, seeds, steps, per_game, tally))
        if sum(len(each.games) for each in rounds) > most:
            rounds = [each.first_of_each_game(max(1, most // (first + games))) for each in rounds]
        if agent.spec.game.console or tally.steps >= steps:
            break
    return States.joined(rounds)


def _practise(agent: Agent, games: int, steps: int) -> Practised:
    environment = agent.spec.game
    tally = _Tally(agent)
    states = _play(agent, tally, games, steps)
    seeds = list(tally.rewards)
    by_chance = play(environment, usual_rules(environment, steps), seeds, random_policy)
    by_game = [np.flatnonzero(states.games == seed) for seed in seeds]
    for_methods = np.concatenate([own[:FOR_METHODS] for own in by_game[:GAMES]])
    donors = np.concatenate([own[FOR_METHODS if game < GAMES else 0 :][:DONORS] for game, own in enumerate(by_game)])
    # Episodes of one or two steps leave no state over.
    donors = donors if len(donors) else for_methods
    practice = Practice(
        usual=tally.usual(states.observations),
        unusual=tally.unusual(),
        for_methods=states.observations[for_methods],
        donors=states.observations[donors[:: -(-len(donors) // _fitting(agent, DONORS_IN_ALL, BYTES_OF_DONORS))]],
        action_classes=action_classes(environment, tally.actions),
        standing=ReturnsAgainstRandom(
            steps=steps,
            scores=[(sum(own), float(environment.clipped(np.array(own)).sum())) for own in tally.rewards.values()],
            by_chance=[(game.score, game.clipped) for game in by_chance],
        ),
        action_spread=action_spread(agent.spec, states.actions, states.games),
    )
    return Practised(states, practice)


@dataclass(frozen=True)
class Practise(AgentJob[Practised]):
    games: int
    steps: int

    returns = Practised
    cache_folder = "states"
    urgent = True
    is_asked_for_often = True

    @classmethod
    def of(cls, agent: AgentRef) -> "Practise":
        return cls(agent, *agent.reference_episodes or (GAMES, STEPS))

    @property
    def seconds(self) -> float:
        speed = self.agent.speed
        return self.games * min(self.steps, speed.episode_length or self.steps) * 1.6 * speed.step

    def run(self) -> Practised:
        """Where no store keeps it, as under `rank`, a loaded agent still practises only once."""
        agent = self.agent.load()
        if agent is self.agent.source:
            return agent.once(_practise, self.games, self.steps)
        return _practise(agent, self.games, self.steps)


def practice_states(agent: AgentRef) -> Workflow[Batch]:
    return (yield from result_of(Practise.of(agent))).states.batch


def practice_of(agent: AgentRef) -> Workflow[Practice]:
    def playing() -> Workflow[Practice]:
        return (yield from result_of(Practise.of(agent))).practice

    return playing() if agent.reference_episodes else shipped_or(agent, SHIPPED_NAME, Practice, playing())


@dataclass(frozen=True)
class AlikeInEpisodes(AgentJob[list[int]]):
    """For each action, the first that does the same all along these episodes."""

    seeds: tuple[int, ...]
    steps: int

    returns = list[int]
    cache_folder = "states"
    urgent = True

    @property
    def seconds(self) -> float:
        return 3 * len(self.seeds) * self.steps * self.agent.speed.step

    def run(self) -> list[int]:
        agent = self.agent.load()
        environment = agent.spec.game
        player = Player(agent, agent.blank_memories(len(self.seeds)))
        played = rollout(player, environment, usual_rules(environment, self.steps), self.seeds)
        return action_classes(environment, {each.seed: each.actions for each in played}).tolist()


def alike_in_episodes(agent: AgentRef, classes: np.ndarray, seeds: Sequence[int], steps: int) -> Workflow[np.ndarray]:
    """Actions that did the same in the reference episodes stay merged only if they do so in the tested ones too."""
    if agent.spec.game.console or len(set(classes)) == len(classes):
        return classes
    found = yield from results_of(AlikeInEpisodes(agent, some, steps) for some in in_groups(seeds, GAMES))
    return reduce(common_classes, map(np.array, found), classes)


def action_change_for(agent: AgentRef, merge_actions: bool, seeds: Sequence[int], steps: int) -> Workflow[ActionChange]:
    if not merge_actions and not agent.spec.game.is_continuous:
        return ActionChange(np.arange(agent.spec.actions))
    practice = yield from practice_of(agent)
    classes = yield from alike_in_episodes(agent, practice.action_classes, seeds, steps)
    return ActionChange(classes, practice.action_spread)
