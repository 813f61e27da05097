"""An intervention changes some parts of what an agent gets. The episode itself goes on untouched."""

from collections import Counter, defaultdict, deque
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import TypeVar

import numpy as np

from atari_saliency.agents.agent import Agent, Outputs
from atari_saliency.agents.spec import AgentSpec
from atari_saliency.auditing.parts import MemoryPart, ObjectPart, Part, Situation
from atari_saliency.auditing.pool import ResamplingPool
from atari_saliency.core.seeds import draws
from atari_saliency.environments.edits import Move
from atari_saliency.environments.interface import Environment
from atari_saliency.environments.rollout import Intervention, Turn
from atari_saliency.environments.states import Inputs

Label = TypeVar("Label")
STRETCH = 50
"""In play, one resampled state stays for so many steps."""
EDITS_TRIED = 3
NOT_REACHED = "does not reach a vector of the observation that holds a copy of the object; name that attribute too"


@lru_cache(maxsize=4096)
def _drawn(seed: int, purpose: str, step: int, pool: int) -> list[int]:
    return draws(seed, purpose, step).integers(pool, size=EDITS_TRIED).tolist()


@dataclass(frozen=True)
class Perturbation:
    """A change to one part, or to several together."""

    parts: tuple[Part, ...]
    purpose: str = "audit donor"
    """Perturbations with the same purpose take the same resampled state at the same step."""

    @cached_property
    def things(self) -> list[ObjectPart]:
        """The objects among its parts."""
        return [part for part in self.parts if isinstance(part, ObjectPart)]

    @cached_property
    def remembered_steps(self) -> int:
        """How many earlier steps it needs, to rebuild a short hidden state."""
        return max((part.length for part in self.parts if isinstance(part, MemoryPart)), default=0)

    @cached_property
    def _other_places(self) -> tuple:
        moved = {place for part in self.things for place in part.thing.places}
        return tuple(place for place in self.things[0].others if place not in moved)

    def drawn_at(self, pool: ResamplingPool, seed: int, step: int) -> list[int]:
        """Return the pool's state that is drawn at this step, and those that an object falls back on."""
        # Among few recordings, the pool also holds states of the episode itself.
        others = np.flatnonzero(pool.episodes != seed)
        return others[_drawn(seed, self.purpose, step, len(others))].tolist()

    def move(self, pool: ResamplingPool, chosen: Sequence[int], steps_later: int) -> Move:
        """Return the move that puts its objects where they were so many steps after the chosen states."""
        edits = [pool.edit(self.things, drawn_state, steps_later) for drawn_state in chosen]
        return Move(edits, sum(part.thing.largest for part in self.things), self._other_places)

    def moved(self, pool: ResamplingPool, env: Environment, key: Hashable) -> tuple[np.ndarray, np.ndarray, str]:
        """Return the observation and the vectors with the objects elsewhere, and why that has failed, if it has."""
        observation, vectors, failure = env.counterfactual(key)
        if failure or key not in env.moves or not len(vectors):
            return observation, vectors, failure
        # A feature that copies another object too may belong to that one, which follows this one.
        of_others = {feature for place in self._other_places for feature in pool.copies[str(place)]}
        for place, value in env.moves[key].edits[0].items():
            features = list(set(pool.copies[str(place)]) - of_others)
            is_moved = features and np.any(abs(value - env.read(place)) > 1e-4 * np.nanmax(abs(value)))
            if is_moved and np.array_equal(vectors[features], env.vectors[features]):
                return env.observation, env.vectors, NOT_REACHED
        return observation, vectors, ""

    def applied(
        self,
        agent: Agent,
        pool: ResamplingPool,
        envs: Sequence[Environment],
        key: Hashable,
        true: Inputs,
        chosen: Sequence[int],
        earlier: Sequence[Sequence[Inputs]],
    ) -> tuple[Inputs, list[str]]:
        """Return what the agent gets in these episodes' current states, and for each why its object edit has failed.

        `key` is that of the move which the environments were asked for, and `chosen` has each one's state in the pool.
        """
        given = true
        failures = [""] * len(envs)
        if self.things:
            observations, vectors, why = zip(*(self.moved(pool, episode, key) for episode in envs), strict=True)
            given = Inputs(
                np.stack(observations), np.hstack([true.memories[:, : agent.spec.memory], np.stack(vectors)])
            )
            failures = list(why)
        drawn = pool.given(chosen)
        for part in self.parts:
            given = part.changed(agent, Situation(given, drawn, earlier, self.parts))
        return given, failures


def differs(changed: Inputs, true: Inputs) -> np.ndarray:
    """Say for each state whether the agent really gets something else."""
    in_image = (changed.observations != true.observations).any((1, 2, 3))
    if not true.memories.size:
        return in_image
    return in_image | ~np.isclose(changed.memories, true.memories, 1e-4, 1e-7).all(-1)


def in_passes(agent: Agent, asked: Iterator[tuple[Label, Inputs]]) -> Iterator[tuple[Label, Inputs, Outputs]]:
    """Yield the agent's outputs for each of several small batches. Only enough for one pass are held at a time."""
    size = agent.batch_size()
    while True:
        waiting = []
        for item in asked:
            waiting.append(item)
            if sum(len(given.observations) for _, given in waiting) >= size:
                break
        if not waiting:
            return
        joined = map(np.concatenate, zip(*(given for _, given in waiting), strict=True))
        outputs = agent.outputs(*joined)
        start = 0
        for label, given in waiting:
            rows = slice(start, start := start + len(given.observations))
            yield label, given, Outputs(*(each[rows] for each in outputs))


class History:
    """What an agent has got in the last steps of each episode, from which a shorter hidden state is rebuilt."""

    def __init__(self, spec: AgentSpec, steps: int) -> None:
        self._spec = spec
        self._steps = steps
        self._earlier: dict[int, deque[Inputs]] = defaultdict(lambda: deque(maxlen=steps))

    def before(self, turn: Turn) -> list[deque[Inputs]]:
        """Return the inputs that each running episode had in its last few steps."""
        for slot, episode in zip(turn.slots, turn.environments, strict=True):
            if self._spec.forgets(episode):
                self._earlier[slot].clear()
        return [self._earlier[slot] for slot in turn.slots]

    def add(self, turn: Turn, given: Inputs) -> None:
        """Remember this step's inputs."""
        for row, slot in enumerate(turn.slots if self._steps else ()):
            self._earlier[slot].append(Inputs(given.observations[row], given.memories[row]))


class Perturbing(Intervention):
    """Makes a perturbation at every step of some episodes."""

    def __init__(self, agent: Agent, perturbation: Perturbation, pool: ResamplingPool, seeds: Sequence[int]) -> None:
        self.perturbation = perturbation
        self.failures: list[Counter[str]] = [Counter() for _ in seeds]
        """For each episode, its steps by why their object edit has failed. The empty reason counts all others."""
        self._agent = agent
        self._pool = pool
        self._seeds = seeds
        self._history = History(agent.spec, perturbation.remembered_steps)

    def _chosen(self, slot: int, step: int) -> list[int]:
        return self.perturbation.drawn_at(self._pool, self._seeds[slot], step // STRETCH)

    def moves(self, slot: int, step: int) -> dict[Hashable, Move]:
        if not self.perturbation.things:
            return {}
        return {self: self.perturbation.move(self._pool, self._chosen(slot, step), step % STRETCH)}

    def inputs(self, turn: Turn, given: Inputs) -> Inputs:
        chosen = [
            self._chosen(slot, episode.steps)[0] for slot, episode in zip(turn.slots, turn.environments, strict=True)
        ]
        earlier = self._history.before(turn)
        changed, failures = self.perturbation.applied(
            self._agent, self._pool, turn.environments, self, given, chosen, earlier
        )
        self._history.add(turn, changed)
        for slot, failure in zip(turn.slots, failures, strict=True):
            self.failures[slot][failure] += 1
        return changed
