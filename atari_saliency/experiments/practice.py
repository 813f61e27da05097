"""An agent's practice games, from which real fills and all that learns take their states. No test uses these games."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from atari_saliency.agents.agent import Agent
from atari_saliency.core.seeds import derived_seed
from atari_saliency.environments.actions import action_classes
from atari_saliency.environments.play import Turn, play, random_policy
from atari_saliency.environments.rules import Rules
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


@dataclass(frozen=True)
class Practice:
    usual: Array
    unusual: Array
    for_methods: Array
    donors: Array
    action_classes: Array
    standing: Standing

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
        self._counts = np.zeros((layout.pixels * layout.colours, 256), np.int32)
        self.scores = np.zeros(GAMES)
        self.clipped = np.zeros(GAMES)

    def __call__(self, turn: Turn, _: np.ndarray, rewards: np.ndarray) -> None:
        for frame in turn.observations[..., -self._layout.colours :]:
            self._counts[np.arange(frame.size), frame.ravel()] += 1
        self.scores[turn.slots] += rewards
        self.clipped[turn.slots] += np.sign(rewards)

    def usual(self) -> np.ndarray:
        frame = self._counts.argmax(-1).astype(np.uint8).reshape(*self._layout.frame_shape, -1)
        return np.tile(frame, self._layout.frames)

    def unusual(self) -> np.ndarray:
        shares = 1 - self._counts.max(-1) / self._counts.sum(-1)
        return shares.reshape(*self._layout.frame_shape, -1).max(-1).astype(np.float32)


def _practise(agent: Agent) -> Practised:
    seeds = [derived_seed(0, "practice", index) for index in range(GAMES)]
    tally = _Tally(agent)
    states = sample_states(agent, seeds, STEPS, STATES, tally)
    by_chance = play(agent.spec.game, Rules(step_limit=STEPS), seeds, random_policy)
    by_game = [states.observations[states.games == seed] for seed in seeds]
    practice = Practice(
        usual=tally.usual(),
        unusual=tally.unusual(),
        for_methods=np.concatenate([own[:FOR_METHODS] for own in by_game]),
        donors=np.concatenate([own[FOR_METHODS:][:DONORS] for own in by_game]),
        action_classes=action_classes(agent.spec.game),
        standing=Standing(
            steps=STEPS,
            scores=list(zip(tally.scores, tally.clipped, strict=True)),
            by_chance=[(game.score, game.clipped) for game in by_chance],
        ),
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


def classes_for(agent: AgentRef, merge_actions: bool) -> Plan[np.ndarray]:
    """For each action, the first of its class. A change of action counts only between classes."""
    if not merge_actions:
        return (yield from at_once(np.arange(agent.spec.actions)))
    return (yield from practice_of(agent)).action_classes
