"""An agent's practice games, from which real fills and all that learns take their states. No test uses these games."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Literal

import numpy as np

from atari_saliency.agents.agent import Agent
from atari_saliency.core.seeds import derived_seed
from atari_saliency.environments.actions import action_classes
from atari_saliency.environments.play import Turn, play, random_policy
from atari_saliency.environments.rules import Rules
from atari_saliency.experiments.action_change import ActionChange, action_spread
from atari_saliency.experiments.agent_blocks import STEP_SECONDS, AgentBlock
from atari_saliency.experiments.interface import Plan, at_once, result_of
from atari_saliency.experiments.references import AgentRef
from atari_saliency.experiments.shipped import shipped_or
from atari_saliency.experiments.states import States, sample_states
from atari_saliency.methods.batch import Batch
from atari_saliency.methods.fills import DonorFill, Fill, Surroundings, baseline_fill
from atari_saliency.results.records import Array
from atari_saliency.results.standing import Standing

FillName = Literal["usual", "donor", "grey", "blur"]
"""What a test deletes with."""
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


@dataclass(frozen=True)
class Practice:
    usual: Array
    unusual: Array
    for_methods: Array
    donors: Array
    action_classes: Array
    standing: Standing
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


def _practise(agent: Agent) -> Practised:
    environment = agent.spec.game
    tally = _Tally(agent)
    rounds = []
    for first in range(0, MOST_GAMES, GAMES):
        seeds = [derived_seed(0, "practice", first + index) for index in range(GAMES)]
        rounds.append(sample_states(agent, seeds, STEPS, STATES, tally))
        if environment.console or tally.steps >= STEPS:
            break
    states = States.joined(rounds)
    seeds = list(tally.rewards)
    by_chance = play(environment, Rules(step_limit=STEPS), seeds, random_policy)
    by_game = [states.observations[states.games == seed] for seed in seeds]
    donors = np.concatenate([own[FOR_METHODS if game < GAMES else 0 :][:DONORS] for game, own in enumerate(by_game)])
    practice = Practice(
        usual=tally.usual(states.observations),
        unusual=tally.unusual(),
        for_methods=np.concatenate([own[:FOR_METHODS] for own in by_game[:GAMES]]),
        donors=donors[:: -(-len(donors) // DONORS_IN_ALL)],
        action_classes=action_classes(environment, tally.actions),
        standing=Standing(
            steps=STEPS,
            scores=[(sum(own), float(environment.clipped(np.array(own)).sum())) for own in tally.rewards.values()],
            by_chance=[(game.score, game.clipped) for game in by_chance],
        ),
        action_spread=action_spread(agent.spec, states.actions, states.games),
    )
    return Practised(states, practice)


@dataclass(frozen=True)
class Practise(AgentBlock[Practised]):
    returns = Practised
    shelf = "states"
    urgent = True
    seconds = 1.3 * GAMES * STEPS * STEP_SECONDS

    def run(self) -> Practised:
        """Where no store keeps it, as under `rank`, a loaded agent still practises only once."""
        agent = self.agent.load()
        return agent.once(_practise) if agent is self.agent.source else _practise(agent)


def practice_states(agent: AgentRef) -> Plan[Batch]:
    return (yield from result_of(Practise(agent))).states.batch


def practice_of(agent: AgentRef) -> Plan[Practice]:
    def playing() -> Plan[Practice]:
        return (yield from result_of(Practise(agent))).practice

    return shipped_or(agent, SHIPPED_NAME, Practice, playing())


def fill_for(agent: AgentRef, name: FillName) -> Plan[Fill]:
    if name == "donor":
        return DonorFill((yield from practice_of(agent)).donors)
    surroundings = (yield from practice_of(agent)).surroundings if name == "usual" else None
    return baseline_fill(name, agent.spec, surroundings)


def action_change_for(agent: AgentRef, merge_actions: bool) -> Plan[ActionChange]:
    if not merge_actions and not agent.spec.game.is_continuous:
        return (yield from at_once(ActionChange(np.arange(agent.spec.actions))))
    practice = yield from practice_of(agent)
    return ActionChange(practice.action_classes, practice.action_spread)
