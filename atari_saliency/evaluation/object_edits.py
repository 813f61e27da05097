"""Which things decide in recorded states: the environment draws each a little elsewhere, and the agent is asked."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
import scipy

from atari_saliency.agents.agent import Agent
from atari_saliency.agents.head import ActionChange
from atari_saliency.agents.player import Player
from atari_saliency.agents.references import AgentJob
from atari_saliency.agents.sampling import States, spread_evenly
from atari_saliency.core.records import Array
from atari_saliency.environments.edits import Edit, Move, Place
from atari_saliency.environments.interface import Environment, Thing
from atari_saliency.environments.play import Turn, play
from atari_saliency.environments.rules import Rules

SHIFTS = (-10, -5, 5, 10)
NUDGES = 2 * len(SHIFTS)
"""The most for one thing in one state."""
FEWEST_NUDGES = 4
"""With fewer that show, a thing is taken to be off the screen."""
NUDGE_SECONDS = 1.5e-3


@dataclass(frozen=True)
class Nudged:
    """One line for each thing on the screen in each state. Each ghost of four has its own."""

    states: Array
    """The seeds that a Batch has for them."""
    things: Array
    """By their place among the environment's."""
    outlines: Array
    """(lines, H, W): the thing's pixels."""
    changed: Array
    """(lines, NUDGES): 1 where a nudge changed the action, 0 where it did not, and NaN where none showed."""

    @classmethod
    def joined(cls, parts: Sequence["Nudged"]) -> "Nudged":
        return cls(**{key: np.concatenate([vars(part)[key] for part in parts]) for key in vars(parts[0])})

    def in_states(self, seeds: np.ndarray) -> "Nudged":
        """In the order of these."""
        lines = np.nonzero(seeds[:, None] == self.states)[1]
        return Nudged(**{key: column[lines] for key, column in vars(self).items()})

    def shares(self, seeds: np.ndarray, maps: np.ndarray) -> np.ndarray:
        """For each line, the mass of its state's map on it, as a share of that on all of the state's things."""
        is_own = self.states[:, None] == seeds
        masses = (abs(maps[is_own.argmax(1)].astype(float)) * self.outlines).sum((1, 2))
        return masses / np.maximum(is_own @ (masses @ is_own), np.finfo(float).tiny)


def _nudges(game: Environment, thing: Thing, copy: tuple[Place, ...], past: Sequence[Edit]) -> list[Edit]:
    """A pattern, such as a line of bricks, has no place to shift. It is drawn as it was earlier in the game."""
    if thing.has_position:
        return [{place: (game.read(place).astype(int) + shift) % 256} for place, shift in product(copy, SHIFTS)]
    return [{place: past[step][place] for place in copy} for step in spread_evenly(FEWEST_NUDGES, len(past))]


def _outline(differing: np.ndarray) -> np.ndarray:
    """Each nudge leaves the thing's own place, but only one arrives at any other."""
    return scipy.ndimage.binary_dilation(differing.mean(0) >= 0.5, np.ones((3, 3)))


@dataclass(frozen=True)
class NudgeThings(AgentJob[Nudged]):
    """The games are played again. A state that does not come again, as on another processor, gets no lines."""

    states: States
    change: ActionChange

    returns = Nudged
    cache_folder = "states"
    urgent = True

    @property
    def seconds(self) -> float:
        copies = sum(len(thing.copies) for thing in self.agent.spec.game.things.values())
        steps = len(set(self.states.games)) * self.states.steps.max()
        return steps * self.agent.speed.step + len(self.states.games) * copies * NUDGES * NUDGE_SECONDS

    def _line(self, agent: Agent, state: int, nudged: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
        true = self.states.observations[state]
        differing = (nudged != true).any(-1)
        shows = differing.any((1, 2))
        if shows.sum() < FEWEST_NUDGES or not (outline := _outline(differing[shows])).any():
            return None
        observations = np.concatenate([true[None], nudged[shows]])
        scores = agent.masked_scores(observations, self.states.memories[[state] * len(observations)])
        changed = np.full(NUDGES, np.nan)
        changed[shows] = self.change.of_best(agent.spec, scores[:1], scores[1:]) >= 0.5
        return outline, changed

    def run(self) -> Nudged:
        agent = self.agent.load()
        spec, states = agent.spec.game, self.states
        things = list(spec.things.values())
        copies = [(place, copy) for place, thing in enumerate(things) for copy in thing.copies]
        patterns = [place for thing in things if not thing.has_position for place in thing.places]
        seeds = np.unique(states.games).tolist()
        player = Player(agent, agent.blank_memories(len(seeds)))
        pasts: dict[int, list[Edit]] = defaultdict(list)
        running: dict[int, Environment] = {}
        lines = []

        def ask(game: Environment, observation: np.ndarray) -> None:
            running[game.seed] = game
            pasts[game.seed].append({place: game.read(place) for place in patterns})
            ahead = np.where(states.games == game.seed, states.steps - game.steps, -1)
            for state in np.flatnonzero(ahead == 0).tolist():
                for thing, copy in copies if np.array_equal(observation, states.observations[state]) else ():
                    nudged = np.stack([game.counterfactual((copy, nudge)).observation for nudge in range(NUDGES)])
                    if line := self._line(agent, state, nudged):
                        lines.append((state, thing, *line))

        def moves(slot: int, step: int) -> dict[Hashable, Move]:
            ahead = states.steps[states.games == seeds[slot]] - step
            if not step or not ((ahead >= 0) & (ahead < spec.layout.frames)).any():
                return {}
            return {
                (copy, nudge): Move([edit], things[thing].largest)
                for thing, copy in copies
                for nudge, edit in enumerate(_nudges(running[seeds[slot]], things[thing], copy, pasts[seeds[slot]]))
            }

        def policy(turn: Turn) -> np.ndarray:
            for game, observation in zip(turn.games, turn.observations, strict=True):
                ask(game, observation)
            return player.act(turn, agent.outputs(turn.observations, player.recall(turn)))

        play(spec, Rules(step_limit=int(states.steps.max()) + 1), seeds, policy, moves=moves)
        of_states, of_things, outlines, changed = zip(*lines, strict=True) if lines else ((),) * 4
        return Nudged(
            states.batch.seeds[list(of_states)],
            np.array(of_things, int),
            np.array(outlines, bool).reshape(-1, *spec.layout.frame_shape),
            np.array(changed, float).reshape(-1, NUDGES),
        )
