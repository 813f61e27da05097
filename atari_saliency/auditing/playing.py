"""The blocks of an audit: games as they are, games with one part changed, and single changed states."""

from collections import defaultdict, deque
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from atari_saliency.agents.agent import Agent, Player
from atari_saliency.auditing.parts import FramePart, Given, MemoryPart, Part, Situation, ThingPart
from atari_saliency.auditing.records import Example
from atari_saliency.core.seeds import derived_seed, draws
from atari_saliency.environments.actions import action_classes
from atari_saliency.environments.interface import Place
from atari_saliency.environments.pictures import backdrop
from atari_saliency.environments.play import Turn, play, random_policy
from atari_saliency.environments.rules import Rules
from atari_saliency.experiments.action_change import ActionChange, action_spread
from atari_saliency.experiments.agent_blocks import PASS_SECONDS, STEP_SECONDS, AgentBlock
from atari_saliency.experiments.glimpses import Glimpser, Move
from atari_saliency.experiments.states import sample_states, spread_evenly
from atari_saliency.results.records import Array

DONOR_GAMES = 8
DONORS = 64
STRETCH = 50
"""In play, the steps for which one donor stays."""


@dataclass(frozen=True)
class Donors:
    """States of other games, and the values that things had there."""

    observations: Array
    vectors: Array
    values: dict[str, Array]
    """By place."""
    action_classes: Array
    action_spread: float

    def given(self, chosen: Sequence[int]) -> Given:
        return Given(self.observations[chosen], self.vectors[chosen])

    def move(self, part: ThingPart, donor: int) -> Move:
        return Move({place: self.values[str(place)][donor] for place in part.thing.places}, part.thing.largest)

    def drawn(self, seed: int, step: int) -> int:
        return int(draws(seed, "audit donor", step).integers(len(self.observations)))


@dataclass(frozen=True)
class FindDonors(AgentBlock[Donors]):
    """Their seeds are always the same, so that only its own games set one audit apart from another."""

    steps: int
    places: tuple[Place, ...]

    returns = Donors
    shelf = "audits"
    urgent = True

    @property
    def seconds(self) -> float:
        return 2 * DONOR_GAMES * self.steps * STEP_SECONDS

    def run(self) -> Donors:
        agent = self.agent.load()
        seeds = [derived_seed(0, "audit donors", game) for game in range(DONOR_GAMES)]
        values: dict[str, list[np.ndarray]] = defaultdict(list)
        courses: dict[int, list[int]] = defaultdict(list)

        def watch(turn: Turn, actions: np.ndarray, _: np.ndarray) -> None:
            for game, action in zip(turn.games, actions, strict=True):
                courses[game.seed].append(action)
                for place in self.places:
                    values[str(place)].append(game.read(place))

        states = sample_states(agent, seeds, self.steps, DONORS // DONOR_GAMES, watch)
        moments = draws(0, "audit moments").permutation(sum(map(len, courses.values())))[: len(states.games)]
        return Donors(
            states.observations,
            states.memories[:, agent.spec.memory :],
            {place: np.stack(own)[moments] for place, own in values.items()},
            action_classes(agent.spec.game, courses),
            action_spread(agent.spec, states.actions, states.games),
        )


@dataclass(frozen=True)
class Undisturbed:
    scores: list[float]
    by_chance: list[float]
    courses: list[Array]
    """Each game's actions."""


@dataclass(frozen=True)
class UndisturbedGames(AgentBlock[Undisturbed]):
    rules: Rules
    seeds: tuple[int, ...]

    returns = Undisturbed
    shelf = "audits"
    urgent = True

    @property
    def seconds(self) -> float:
        return 1.7 * len(self.seeds) * self.rules.step_limit * STEP_SECONDS

    def run(self) -> Undisturbed:
        agent = self.agent.load()
        courses: list[list[np.ndarray]] = [[] for _ in self.seeds]

        def watch(turn: Turn, actions: np.ndarray, _: np.ndarray) -> None:
            for slot, action in zip(turn.slots, actions, strict=True):
                courses[slot].append(action)

        player = Player(agent, agent.blank_memories(len(self.seeds)))
        own = play(agent.spec.game, self.rules, self.seeds, player, watch=watch)
        by_chance = play(agent.spec.game, self.rules, self.seeds, random_policy)
        scores = ([float(game.clipped) for game in games] for games in (own, by_chance))
        return Undisturbed(next(scores), next(scores), [np.array(course) for course in courses])


class _Pasts:
    """What each game has lately shown, or would have shown, as far as some parts need it."""

    def __init__(self, agent: Agent, parts: Sequence[Part], games: int) -> None:
        longest = max((part.length for part in parts if isinstance(part, MemoryPart)), default=0)
        self.player = Player(agent, agent.blank_memories(games))
        self.glimpsers: dict[int, Glimpser] = {}
        self._earlier: list[deque[Given]] = [deque(maxlen=longest) for _ in range(games)]
        self._latest: dict[int, Given] = {}

    def look(self, turn: Turn) -> Given:
        """Once at each step."""
        true = Given(turn.observations, self.player.recall(turn))
        for index, (slot, game) in enumerate(zip(turn.slots, turn.games, strict=True)):
            self.glimpsers.setdefault(slot, Glimpser(game)).look()
            if self.player.forgets(game):
                self._earlier[slot].clear()
            elif slot in self._latest:
                self._earlier[slot].append(self._latest[slot])
            self._latest[slot] = Given(true.observations[index], true.memories[index])
        return true

    def situation(self, part: Part, true: Given, slots: list[int], donors: Given, key: Hashable) -> Situation:
        moved = true.observations
        if isinstance(part, ThingPart):
            moved = np.stack([self.glimpsers[slot].observation(key) for slot in slots])
        return Situation(true, donors, moved, [self._earlier[slot] for slot in slots])


@dataclass(frozen=True)
class ChangedGames(AgentBlock[list[float]]):
    """The agent gets the change at every step. The game itself goes on untouched, and so is no harder or easier."""

    part: Part
    rules: Rules
    seeds: tuple[int, ...]
    donors: Donors

    returns = list[float]
    shelf = "audits"

    @property
    def seconds(self) -> float:
        further = self.part.length * PASS_SECONDS if isinstance(self.part, MemoryPart) else 0
        steps = len(self.seeds) * self.rules.step_limit
        return steps * (STEP_SECONDS * (1.6 if isinstance(self.part, ThingPart) else 1) + further)

    def run(self) -> list[float]:
        agent = self.agent.load()
        part = self.part
        pasts = _Pasts(agent, [part], len(self.seeds))

        def policy(turn: Turn) -> np.ndarray:
            true = pasts.look(turn)
            chosen = [self.donors.drawn(game.seed, game.steps // STRETCH) for game in turn.games]
            given = part.changed(
                agent, pasts.situation(part, true, turn.slots.tolist(), self.donors.given(chosen), part.name)
            )
            if isinstance(part, ThingPart):
                for slot, donor in zip(turn.slots, chosen, strict=True):
                    pasts.glimpsers[slot].ask({part.name: self.donors.move(part, donor)})
            return pasts.player.act(turn, agent.outputs(*given))

        return [float(game.clipped) for game in play(agent.spec.game, self.rules, self.seeds, policy)]


@dataclass(frozen=True)
class Asked:
    states: Array
    """(games,)."""
    changed: Array
    differing: Array
    """Both are (games, parts), and sums over the states."""
    examples: dict[str, Example]
    frame: Array


@dataclass(frozen=True)
class ChangedStates(AgentBlock[Asked]):
    """Replay given games, and at some of their steps ask the agent once more for each part."""

    parts: tuple[Part, ...]
    rules: Rules
    seeds: tuple[int, ...]
    courses: tuple[np.ndarray, ...]
    per_game: int
    donors: Donors
    change: ActionChange

    returns = Asked
    shelf = "audits"

    @property
    def seconds(self) -> float:
        asking = 3 * len(self.seeds) * self.per_game * len(self.parts) * PASS_SECONDS
        return sum(map(len, self.courses)) * STEP_SECONDS + asking

    def _steps(self) -> list[np.ndarray]:
        """In the first step, nothing has been drawn anew or remembered yet."""
        first = [min(self.agent.spec.game.layout.frames, len(course) - 1) for course in self.courses]
        return [
            start + spread_evenly(self.per_game, len(own) - start)
            for start, own in zip(first, self.courses, strict=True)
        ]

    def _example(self, part: Part, sides: Sequence[Given], scores: np.ndarray, moved: float) -> Example:
        spec = self.agent.spec
        layout = spec.game.layout
        if isinstance(part, FramePart):
            before, after = (layout.in_colour(layout.frame(side.observations, -1 - part.age)) for side in sides)
        else:
            before, after = (backdrop(layout.shown(side.observations)) for side in sides)
        first, second = (spec.game.action_text(spec.best_actions(own)) for own in scores)
        return Example(before, after, (first, second), moved)

    def run(self) -> Asked:
        agent = self.agent.load()
        frames = agent.spec.game.layout.frames
        steps = self._steps()
        pasts = _Pasts(agent, self.parts, len(self.seeds))
        things = [part for part in self.parts if isinstance(part, ThingPart)]
        changed, differing = np.zeros((2, len(self.seeds), len(self.parts)))
        examples: dict[str, Example] = {}
        seen = []

        def ask(slot: int, step: int, true: Given) -> None:
            donors = self.donors.given([self.donors.drawn(self.seeds[slot], step)])
            situations = (pasts.situation(part, true, [slot], donors, (step, part.name)) for part in self.parts)
            given = [true, *(part.changed(agent, own) for part, own in zip(self.parts, situations, strict=True))]
            observations, memories = map(np.concatenate, zip(*given, strict=True))
            scores = agent.scores(observations, memories)
            differs = (observations[1:] != observations[0]).any((1, 2, 3))
            differs |= ~np.isclose(memories[1:], memories[0], 1e-4, 1e-5).all(-1)
            moved = differs * self.change.of_policy(agent.spec, scores[[0] * len(self.parts)], scores[1:])
            changed[slot] += moved
            differing[slot] += differs
            seen.append(observations[0])
            for index in np.flatnonzero(differs).tolist():
                part = self.parts[index]
                # Of equally telling states the latest, where a game is furthest along.
                if part.name not in examples or moved[index] >= examples[part.name].moved:
                    sides = [Given(observations[row], memories[row]) for row in (0, index + 1)]
                    examples[part.name] = self._example(part, sides, scores[[0, index + 1]], float(moved[index]))

        def policy(turn: Turn) -> np.ndarray:
            true = pasts.look(turn)
            for index, (slot, game) in enumerate(zip(turn.slots, turn.games, strict=True)):
                if game.steps in steps[slot]:
                    ask(slot, game.steps, Given(true.observations[index, None], true.memories[index, None]))
                coming = steps[slot][(game.steps < steps[slot]) & (steps[slot] <= game.steps + frames)].tolist()
                pasts.glimpsers[slot].ask(
                    {
                        (step, part.name): self.donors.move(part, self.donors.drawn(game.seed, step))
                        for step in coming
                        for part in things
                    }
                )
            if agent.spec.memory:
                pasts.player.act(turn, agent.outputs(*true))
            return np.array([self.courses[slot][game.steps] for slot, game in zip(turn.slots, turn.games, strict=True)])

        play(agent.spec.game, self.rules.model_copy(update={"random_share": 0.0}), self.seeds, policy)
        frame = backdrop(agent.spec.game.layout.shown(seen[len(seen) // 2]))
        return Asked(np.array(list(map(len, steps))), changed, differing, examples, frame)
