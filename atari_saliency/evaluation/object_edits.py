"""Which objects decide in recorded states: the environment draws each a little elsewhere, and the agent is asked."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
import scipy

from atari_saliency.agents.agent import Agent
from atari_saliency.agents.head import ActionHead
from atari_saliency.agents.player import play
from atari_saliency.agents.references import AgentJob
from atari_saliency.core.records import Array
from atari_saliency.environments.edits import Edit, Move, Place
from atari_saliency.environments.interface import Environment, SceneObject
from atari_saliency.environments.rollout import Decision, Intervention, Turn
from atari_saliency.environments.rules import Rules
from atari_saliency.environments.states import Inputs, States, spread_evenly

SHIFTS = (-10, -5, 5, 10)
EDITS = 2 * len(SHIFTS)
"""One object gets at most so many edits in one state."""
FEWEST_EDITS = 4
"""With fewer that show, an object is taken to be off the screen."""
EDIT_SECONDS = 1.5e-3


@dataclass(frozen=True)
class ObjectEdits:
    """One line for each object on the screen in each state. Each ghost of four has its own."""

    states: Array
    """The seeds that a Batch has for them."""
    things: Array
    """Each line's object, by its place among the environment's."""
    outlines: Array
    """(lines, H, W): the object's pixels."""
    changed: Array
    """(lines, EDITS): 1 where an edit changed the action, 0 where it did not, and NaN where none showed."""

    @classmethod
    def joined(cls, parts: Sequence["ObjectEdits"]) -> "ObjectEdits":
        """Return the lines of all parts, one part after the other."""
        return cls(**{key: np.concatenate([vars(part)[key] for part in parts]) for key in vars(parts[0])})

    def in_states(self, seeds: np.ndarray) -> "ObjectEdits":
        """Return the lines of the states with these seeds, in their order."""
        lines = np.nonzero(seeds[:, None] == self.states)[1]
        return ObjectEdits(**{key: column[lines] for key, column in vars(self).items()})

    def shares(self, seeds: np.ndarray, maps: np.ndarray) -> np.ndarray:
        """Return each line's share of the map's mass on all objects of its state."""
        is_own = self.states[:, None] == seeds
        masses = (abs(maps[is_own.argmax(1)].astype(float)) * self.outlines).sum((1, 2))
        return masses / np.maximum(is_own @ (masses @ is_own), np.finfo(float).tiny)


def _edits(env: Environment, thing: SceneObject, copy: tuple[Place, ...], past: Sequence[Edit]) -> list[Edit]:
    """Return the edits of one object.

    A pattern, such as a line of bricks, is drawn as it was earlier in the episode.
    """
    if thing.has_position:
        return [{place: (env.read(place).astype(int) + shift) % 256} for place, shift in product(copy, SHIFTS)]
    return [{place: past[step][place] for place in copy} for step in spread_evenly(FEWEST_EDITS, len(past))]


def _outline(differing: np.ndarray) -> np.ndarray:
    """Return the object's pixels. Each edit leaves its own place, but only one arrives at any other."""
    return scipy.ndimage.binary_dilation(differing.mean(0) >= 0.5, np.ones((3, 3)))


class _Editing(Intervention):
    """Has each object drawn a little elsewhere in the given states, and asks the agent about every such image."""

    def __init__(self, agent: Agent, states: States, head: ActionHead) -> None:
        self._agent = agent
        self._states = states
        self._head = head
        self._things = list(agent.spec.game.things.values())
        self._copies = [(index, copy) for index, thing in enumerate(self._things) for copy in thing.copies]
        self._patterns = [place for thing in self._things if not thing.has_position for place in thing.places]
        self._pasts: dict[int, list[Edit]] = defaultdict(list)
        self._running: dict[int, Environment] = {}
        self.lines: list[tuple[int, int, np.ndarray, np.ndarray]] = []

    def moves(self, slot: int, step: int) -> dict[Hashable, Move]:
        if not step:
            return {}
        environment = self._running[slot]
        ahead = self._states.steps[self._states.episodes == environment.seed] - step
        if not ((ahead >= 0) & (ahead < self._agent.spec.game.layout.frames)).any():
            return {}
        return {
            (copy, number): Move([edit], self._things[thing].largest)
            for thing, copy in self._copies
            for number, edit in enumerate(_edits(environment, self._things[thing], copy, self._pasts[slot]))
        }

    def observe(self, turn: Turn, true: Inputs, decision: Decision) -> None:
        states = self._states
        for slot, environment, observation in zip(turn.slots, turn.environments, turn.observations, strict=True):
            self._running[slot] = environment
            self._pasts[slot].append({place: environment.read(place) for place in self._patterns})
            for state in np.flatnonzero((states.episodes == environment.seed) & (states.steps == environment.steps)):
                if np.array_equal(observation, states.observations[state]):
                    self._ask(environment, int(state))

    def _ask(self, environment: Environment, state: int) -> None:
        true = self._states.observations[state]
        for thing, copy in self._copies:
            edited = np.stack([environment.counterfactual((copy, number)).observation for number in range(EDITS)])
            differing = (edited != true).any(-1)
            shows = differing.any((1, 2))
            if shows.sum() >= FEWEST_EDITS and (outline := _outline(differing[shows])).any():
                observations = np.concatenate([true[None], edited[shows]])
                scores = self._agent.masked_scores(observations, self._states.memories[[state] * len(observations)])
                changed = np.full(EDITS, np.nan)
                changed[shows] = self._head.change_of_best(scores[:1], scores[1:]) >= 0.5
                self.lines.append((state, thing, outline, changed))


@dataclass(frozen=True)
class EditObjects(AgentJob[ObjectEdits]):
    """Plays the episodes again. A state that does not come again, as on another processor, gets no lines."""

    states: States
    head: ActionHead

    urgent = True

    @property
    def seconds(self) -> float:
        copies = sum(len(thing.copies) for thing in self.agent.spec.game.things.values())
        steps = len(set(self.states.episodes)) * self.states.steps.max()
        return steps * self.agent.speed.step + len(self.states) * copies * EDITS * EDIT_SECONDS

    def run(self) -> ObjectEdits:
        agent = self.agent.load()
        states = self.states
        editing = _Editing(agent, states, self.head)
        play(agent, Rules(step_limit=int(states.steps.max()) + 1), np.unique(states.episodes).tolist(), editing)
        of_states, of_objects, outlines, changed = zip(*editing.lines, strict=True) if editing.lines else ((),) * 4
        return ObjectEdits(
            states.seeds[list(of_states)],
            np.array(of_objects, int),
            np.array(outlines, bool).reshape(-1, *states.frame_shape),
            np.array(changed, float).reshape(-1, EDITS),
        )
