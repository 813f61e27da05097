"""At some states of recorded episodes, make each intervention for one step, and see how far the action changes."""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field

import cv2
import numpy as np

from atari_saliency.agents.agent import Agent
from atari_saliency.agents.head import ActionHead
from atari_saliency.agents.player import Player
from atari_saliency.auditing.parts import FramePart
from atari_saliency.auditing.perturbations import History, Perturbation, differs, in_passes
from atari_saliency.auditing.pool import ResamplingPool
from atari_saliency.auditing.records import Example
from atari_saliency.core.seeds import draws
from atari_saliency.environments.edits import Move
from atari_saliency.environments.interface import Environment
from atari_saliency.environments.rollout import Decision, Intervention, Trajectory, Turn
from atari_saliency.environments.states import Inputs, backdrop

TRUE_STATE = -1
LARGEST_EXAMPLE = 256
"""An example is shrunk to this many pixels a side, since each part has two on the page."""


@dataclass
class Sampled:
    """One intervention in the sampled states of one episode."""

    changed: float = 0.0
    """The sum of how far the action changed."""
    differing: int = 0
    failures: dict[str, int] = field(default_factory=Counter)


def sampled_steps(trajectory: Trajectory, count: int) -> np.ndarray:
    """One from each of `count` equal stretches. It is drawn, so that it cannot keep time with the environment."""
    edges = np.unique(np.linspace(0, len(trajectory), count + 1).round().astype(int))
    return draws(trajectory.seed, "audit states").integers(edges[:-1], edges[1:])


def _shrunk(image: np.ndarray) -> np.ndarray:
    share = LARGEST_EXAMPLE / max(image.shape[:2])
    return cv2.resize(image, None, fx=share, fy=share, interpolation=cv2.INTER_AREA) if share < 1 else image.copy()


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
    ) -> None:
        self._agent = agent
        self._perturbations = perturbations
        self._pool = pool
        self._head = head
        self._seeds = [trajectory.seed for trajectory in trajectories]
        self._steps = [set(sampled_steps(trajectory, states).tolist()) for trajectory in trajectories]
        self._player = Player(agent, self._seeds)
        self._history = History(agent.spec, max((each.remembered_steps for each in perturbations), default=0))
        self.sampled = [[Sampled() for _ in trajectories] for _ in perturbations]
        self.examples: dict[int, Example] = {}
        """By intervention, a state in which it changed the action most."""
        self.frame = np.zeros((0, 0), np.uint8)
        """A state from the middle of the first episode."""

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
            self.sampled[index][slot].changed += moved
            self.sampled[index][slot].differing += 1
            # Of equally telling states the latest is kept, where an episode is furthest along.
            if index not in self.examples or moved >= self.examples[index].moved:
                before, after = (self._image(index, side.observations[0]) for side in (true, changed))
                first, second = (
                    spec.game.action_text(self._head.best(scores_there[0])) for scores_there in (true_scores, scores)
                )
                self.examples[index] = Example(before, after, (first, second), moved, env.seed, env.steps)
        if not slot and env.steps == sorted(self._steps[0])[len(self._steps[0]) // 2]:
            self.frame = _shrunk(backdrop(spec.game.layout.shown(true.observations[0])))

    def _image(self, index: int, observation: np.ndarray) -> np.ndarray:
        layout = self._agent.spec.game.layout
        part = self._perturbations[index].parts[0]
        if isinstance(part, FramePart):
            return _shrunk(layout.in_colour(layout.frame(observation, -1 - part.age)))
        return _shrunk(backdrop(layout.shown(observation)))
