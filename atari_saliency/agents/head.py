"""An action head turns a network's scores into actions, and says what a map explains and how far an action changed."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
import scipy

from atari_saliency.environments.interface import Action, EnvironmentSpec
from atari_saliency.environments.states import States

Output = Literal["score", "centred"]
SMALLEST_SPREAD = 1e-6
TIE = 1e-4
"""Two scores that are closer than this share of the largest one may be ordered by rounding."""
SAME_ACTION = 2e-3
"""Continuous actions are the same if they are closer than this share of their ranges."""


@dataclass(frozen=True)
class ActionHead:
    """The head for discrete actions, whose scores are action values or logits."""

    environment: EnvironmentSpec
    width: int
    """The number of scores."""
    samples: bool = False
    """Whether the policy draws its action from the softmax of its scores."""
    classes: tuple[int, ...] | None = None
    """For each action, the first one that does the same. A change counts only between classes."""
    spread: float = 0.0
    """The mean distance between the continuous actions of two unrelated states, which counts as a whole change."""

    def calibrated(self, classes: Iterable[int], spread: float) -> Self:
        """Return the same head with what reference episodes have shown of its actions."""
        return replace(self, classes=tuple(map(int, classes)), spread=spread)

    @property
    def alike(self) -> list[list[str]]:
        """The names of the actions in each class that has several, which all do the same."""
        classes = np.array(self.classes or ())
        names = self.environment.action_names
        members = [[names[action] for action in np.flatnonzero(classes == first)] for first in np.unique(classes)]
        return [each for each in members if len(each) > 1]

    def masked(self, scores: np.ndarray, memories: np.ndarray) -> np.ndarray:
        """Return the scores that the policy chooses from. Those of forbidden actions are -inf."""
        environment = self.environment
        return np.where(environment.allowed(memories), scores, -np.inf) if environment.has_action_masks else scores

    @property
    def units(self) -> np.ndarray:
        """What a whole step of each score is."""
        return np.ones(self.width)

    def by_dimension(self, scores: np.ndarray) -> list[np.ndarray]:
        """Return the scores of each set of choices that compete with each other."""
        return [scores]

    def log_chances(self, scores: np.ndarray) -> np.ndarray:
        """Return for each score the logarithm of the chance that a policy which samples makes its choice."""
        return scipy.special.log_softmax(scores, axis=-1)

    def is_chosen(self, actions: np.ndarray) -> np.ndarray:
        """Say for each score whether these discrete actions make its choice, (N, width)."""
        return self.target(actions) > 0

    def best(self, scores: np.ndarray) -> np.ndarray:
        """Return the best action for each row of scores."""
        return scores.argmax(-1)

    def sample(self, scores: np.ndarray, generators: Iterable[np.random.Generator]) -> np.ndarray:
        """Return the actions that the policy plays, each drawn with its own generator if the policy samples."""
        if not self.samples:
            return self.best(scores)
        # The largest of logits plus Gumbel noise is a draw from their softmax.
        return (scores + [random.gumbel(size=self.width) for random in generators]).argmax(-1)

    def target(self, actions: np.ndarray, output: Output = "score") -> np.ndarray:
        """Return the weights (N, width) that turn the scores into the output which a map of these actions explains."""
        weights = np.eye(self.width, dtype=np.float32)[actions]
        return weights - np.float32(1 / self.width) if output == "centred" else weights

    def action_at(self, index: int) -> Action:
        """Return the action whose map explains the score at this index."""
        return index

    def alternatives(self) -> list[Action]:
        """Return the actions to try in place of the policy's own."""
        return list(range(self.width))

    def is_best(self, scores: np.ndarray, action: Any) -> bool:
        """Say whether one state's scores choose this action, up to the rounding of floats."""
        is_known = 0 <= action < len(scores)
        return bool(is_known and scores[action] >= scores.max() - TIE * abs(scores[np.isfinite(scores)]).max())

    def distance(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """Return how far apart two actions are, which for discrete ones is 0 or 1."""
        return np.not_equal(first, second).astype(float)

    def change_of_best(self, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        """Return how far the best action changes from some scores to others, from 0 to 1."""
        classes = np.array(self.classes or range(self.width))
        return self.distance(classes[self.best(before)], classes[self.best(after)])

    def change(self, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        """Return the same for what the policy plays. For one that samples, that is the total variation distance."""
        if not self.samples:
            return self.change_of_best(before, after)
        first, second = (scipy.special.softmax(scores.astype(float), axis=-1) for scores in (before, after))
        by_class = np.eye(self.width)[np.array(self.classes or range(self.width))]
        return np.abs((first - second) @ by_class).sum(-1) / 2

    def change_by_dimension(self, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        """Return the change of each dimension alone, (N, dimensions). A single discrete action has none."""
        return np.zeros((len(before), 0))

    def spread_of(self, states: States) -> float:
        """Return the mean distance between the actions of different episodes, which only continuous heads use."""
        return 0.0

    def with_spreads(self, states: States) -> Self:
        """Return the head with the spread of these states' actions, as a whole and in each dimension."""
        return self


@dataclass(frozen=True)
class ContinuousHead(ActionHead):
    """The head for continuous actions, whose scores are the actions before they are clipped to their bounds."""

    usual: tuple[float, ...] = ()
    """The policy's mean action. A map explains the way from it to the action in the state."""
    spreads: tuple[float, ...] = ()
    """The spread of each dimension alone, over all steps of a chunk."""

    @cached_property
    def bounds(self) -> np.ndarray:
        """The lowest and the highest action, (2, dimensions)."""
        return np.asarray(self.environment.action_bounds)

    @cached_property
    def units(self) -> np.ndarray:
        """Dimensions are compared in shares of their ranges, where they have any."""
        ranges = self.bounds[1] - self.bounds[0]
        return np.where(
            np.isfinite(ranges) & (ranges > 0), ranges, np.resize(self.environment.action_spans or 2, self.width)
        )

    @property
    def dimension_masks(self) -> np.ndarray:
        """(dimensions, width): a 1 for each score of a dimension, of which a chunk has one for each step."""
        count = len(self.environment.action_dimensions)
        return np.tile(np.eye(count), len(self.environment.action_names) // count)

    def best(self, scores: np.ndarray) -> np.ndarray:
        return scores.clip(*self.bounds)

    def target(self, actions: np.ndarray, output: Output = "score") -> np.ndarray:
        """Such an output is always centred. An agent that scores only the state's value has no usual action."""
        if not self.usual:
            return super().target(actions, output)
        weights = (actions - np.array(self.usual, np.float32)) / self.units**2
        lengths = np.linalg.norm(weights, axis=-1, keepdims=True)
        return (weights / np.where(lengths > 0, lengths, 1)).astype(np.float32)

    def action_at(self, index: int) -> Action:
        return np.array(self.usual, np.float32) + np.eye(self.width)[index]

    def alternatives(self) -> list[Action]:
        """They are the usual action with each dimension in turn at either end, or one step on where it has no end."""
        usual = self.best(np.round(self.usual, 2))
        ends = np.where(np.isfinite(self.bounds), self.bounds, [usual - 1, usual + 1])
        return [np.where(is_moved, end, usual).astype(np.float32) for is_moved in self.dimension_masks for end in ends]

    def is_best(self, scores: np.ndarray, action: Any) -> bool:
        return bool(self.distance(scores, np.ravel(action)) < SAME_ACTION)

    def distance(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return np.linalg.norm((self.best(first) - self.best(second)) / self.units, axis=-1)

    def change_of_best(self, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        return np.minimum(self.distance(before, after) / max(self.spread, SMALLEST_SPREAD), 1)

    def _distance_by_dimension(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return np.sqrt(((self.best(first) - self.best(second)) / self.units) ** 2 @ self.dimension_masks.T)

    def change_by_dimension(self, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        return np.minimum(self._distance_by_dimension(before, after) / np.maximum(self.spreads, SMALLEST_SPREAD), 1)

    def spread_of(self, states: States) -> float:
        # One state at a time, since all pairs of long chunks would fill the memory.
        distances = np.stack([self.distance(action, states.actions) for action in states.actions])
        return float(distances[states.episodes[:, None] != states.episodes].mean())

    def with_spreads(self, states: States) -> Self:
        distances = np.stack([self._distance_by_dimension(action, states.actions) for action in states.actions])
        spreads = distances[states.episodes[:, None] != states.episodes].mean(0)
        return replace(self, spread=self.spread_of(states), spreads=tuple(spreads.tolist()))
