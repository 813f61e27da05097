"""At some states of recorded episodes, make each intervention for one step, and see how far the action changes."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from atari_saliency.agents.agent import Agent
from atari_saliency.agents.head import ActionHead
from atari_saliency.agents.player import Player
from atari_saliency.auditing.parts import FeaturePart, FramePart, SwappedPart
from atari_saliency.auditing.perturbations import History, Perturbation, differs, in_passes
from atari_saliency.auditing.pool import ResamplingPool
from atari_saliency.auditing.records import PHASES, Example
from atari_saliency.core.seeds import draws
from atari_saliency.environments.edits import Move
from atari_saliency.environments.entries import texts_of
from atari_saliency.environments.feature_charts import text_image, values_chart
from atari_saliency.environments.interface import Environment, EnvironmentSpec
from atari_saliency.environments.layout import shrunk
from atari_saliency.environments.rollout import Decision, Intervention, Trajectory, Turn
from atari_saliency.environments.states import Inputs, backdrop

TRUE_STATE = -1
SHOWN_FEATURES = 12


@dataclass
class Sampled:
    """One intervention in the sampled states of one episode."""

    changed: float = 0.0
    """The sum of how far the action changed."""
    by_phase: dict[int, float] = field(default_factory=lambda: defaultdict(float))
    by_dimension: dict[int, float] = field(default_factory=lambda: defaultdict(float))
    differing: int = 0
    failures: dict[str, int] = field(default_factory=Counter)


def sampled_steps(trajectory: Trajectory, count: int) -> np.ndarray:
    """One from each of `count` equal stretches. It is drawn, so that it cannot keep time with the environment."""
    edges = np.unique(np.linspace(0, len(trajectory), count + 1).round().astype(int))
    return draws(trajectory.seed, "audit states").integers(edges[:-1], edges[1:])


def phases_of(steps: np.ndarray | int, length: int) -> np.ndarray:
    """Return the place among PHASES of each of these steps of an episode."""
    return np.asarray(steps) * len(PHASES) // length


def _entry_image(environment: EnvironmentSpec, inputs: Inputs, entry: str, around: int = 0) -> np.ndarray:
    """Return one state's entry for a page. Of a long vector, that is the features `around` one."""
    if entry not in environment.form.forms:
        return text_image(texts_of(environment.entries(inputs)[entry])[0])
    layout = environment.form.forms[entry].layout
    (held,) = environment.held(inputs, entry)
    if not layout.is_vector:
        return shrunk(backdrop(layout.shown(held)))
    first = around // SHOWN_FEATURES * SHOWN_FEATURES
    shown = slice(first, first + SHOWN_FEATURES)
    return values_chart(layout.features[shown], held[0, shown, -1])


class Sampling(Intervention):
    """Observes a replay, and makes each perturbation in some of its states."""

    def __init__(
        self,
        agent: Agent,
        perturbations: Sequence[Perturbation],
        pool: ResamplingPool,
        head: ActionHead,
        trajectories: Sequence[Trajectory],
        states: int,
        step_limit: int,
    ) -> None:
        self._agent = agent
        self._perturbations = perturbations
        self._pool = pool
        self._head = head
        self._seeds = [trajectory.seed for trajectory in trajectories]
        self._steps = [set(sampled_steps(trajectory, states).tolist()) for trajectory in trajectories]
        self._lengths = list(map(len, trajectories))
        self._step_limit = step_limit
        self._player = Player(agent, self._seeds)
        self._history = History(agent.spec, max((each.remembered_steps for each in perturbations), default=0))
        self.sampled = [[Sampled() for _ in trajectories] for _ in perturbations]
        self.examples: dict[int, Example] = {}
        """By intervention, a state in which it changed the action most."""
        self.frames: dict[str, np.ndarray] = {}
        """A state from the middle of the first episode, by entry."""

    def moves(self, slot: int, step: int) -> dict[Hashable, Move]:
        """An object must be drawn elsewhere in every frame of a sampled state's stack."""
        coming = self._steps[slot].intersection(range(step, step + self._agent.spec.game.layout.frames))
        return {
            (state, index): each.move(self._pool, each.drawn_at(self._pool, self._seeds[slot], state), step - state)
            for state in sorted(coming)
            for index, each in enumerate(self._perturbations)
            if each.things
        }

    def observe(self, turn: Turn, true: Inputs, decision: Decision) -> None:
        true = Inputs(turn.observations, self._player.recall(turn))
        earlier = self._history.before(turn)
        for row, (slot, episode) in enumerate(zip(turn.slots, turn.environments, strict=True)):
            if episode.steps in self._steps[slot]:
                self._ask(slot, episode, true.only([row]), earlier[row])
        self._history.add(turn, true)
        if self._agent.spec.memory:
            self._player.act(turn, true)

    def _changed_states(
        self, slot: int, env: Environment, true: Inputs, earlier: Sequence[Inputs]
    ) -> Iterator[tuple[int, Inputs]]:
        """Yield the true state, and then each changed one that differs from it."""
        yield TRUE_STATE, true
        for index, each in enumerate(self._perturbations):
            drawn_state = each.drawn_at(self._pool, env.seed, env.steps)[:1]
            key = env.steps, index
            changed, (failure,) = each.applied(self._agent, self._pool, [env], key, true, drawn_state, [earlier])
            self.sampled[index][slot].failures[failure] += 1
            if differs(changed, true)[0]:
                yield index, changed

    def _ask(self, slot: int, env: Environment, true: Inputs, earlier: Sequence[Inputs]) -> None:
        spec = self._agent.spec
        answers = in_passes(self._agent, self._changed_states(slot, env, true, earlier))
        true_scores = self._head.masked(next(answers)[2].scores, true.memories)
        for index, changed, outputs in answers:
            scores = self._head.masked(outputs.scores, true.memories)
            moved = float(self._head.change(true_scores, scores)[0])
            sampled = self.sampled[index][slot]
            sampled.changed += moved
            sampled.differing += 1
            sampled.by_phase[int(phases_of(env.steps, self._lengths[slot]))] += moved
            for dimension, change in enumerate(self._head.change_by_dimension(true_scores, scores)[0].tolist()):
                sampled.by_dimension[dimension] += change
            # Of equally telling states the latest is kept, where an episode is furthest along.
            if index not in self.examples or moved >= self.examples[index].moved:
                before, after = (self._image(index, side) for side in (true, changed))
                first, second = (
                    spec.game.action_text(self._head.best(scores_there[0])) for scores_there in (true_scores, scores)
                )
                place = spec.game.place_of(env.seed, env.steps, self._step_limit)
                self.examples[index] = Example(before, after, (first, second), moved, *place)
        if not slot and env.steps == sorted(self._steps[0])[len(self._steps[0]) // 2]:
            self.frames = {entry: _entry_image(spec.game, true, entry) for entry in spec.game.form.forms}

    def _image(self, index: int, inputs: Inputs) -> np.ndarray:
        environment = self._agent.spec.game
        part = self._perturbations[index].parts[0]
        if isinstance(part, FramePart):
            return shrunk(environment.layout.in_colour(environment.layout.frame(inputs.observations[0], -1 - part.age)))
        entry = part.entry if isinstance(part, SwappedPart) else environment.form.name
        return _entry_image(environment, inputs, entry, part.index if isinstance(part, FeaturePart) else 0)
