"""The heads for actions that are several discrete choices at once: MultiDiscrete and MultiBinary."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy

from atari_saliency.agents.head import TIE, ActionHead, Output
from atari_saliency.environments.interface import Action

ANY_CHOICE = -1
"""In an action that a map explains, it marks a dimension which the map leaves out."""


@dataclass(frozen=True)
class FactoredHead(ActionHead):
    """An action has one choice in each dimension. The scores are the logits of all choices, dimension by dimension."""

    @property
    def _starts(self) -> np.ndarray:
        return np.cumsum([0, *self.environment.action_choices[:-1]])

    def by_dimension(self, scores: np.ndarray) -> list[np.ndarray]:
        return np.split(scores, self._starts[1:], -1)

    def log_chances(self, scores: np.ndarray) -> np.ndarray:
        return np.concatenate([scipy.special.log_softmax(each, axis=-1) for each in self.by_dimension(scores)], -1)

    def best(self, scores: np.ndarray) -> np.ndarray:
        return np.stack([each.argmax(-1) for each in self.by_dimension(scores)], -1)

    def sample(self, scores: np.ndarray, generators: Iterable[np.random.Generator]) -> np.ndarray:
        if not self.samples:
            return self.best(scores)
        return self.best(scores + [self._noise(random) for random in generators])

    def _noise(self, random: np.random.Generator) -> np.ndarray:
        return random.gumbel(size=self.width)

    def target(self, actions: np.ndarray, output: Output = "score") -> np.ndarray:
        """The output is the sum over the dimensions, which is the logit of the whole action.

        An agent that scores only the state's value has one plain action.
        """
        if actions.ndim == 1 and self.width == 1:
            return super().target(actions, output)
        weights = []
        for chosen, count in zip(np.moveaxis(actions, -1, 0), self.environment.action_choices, strict=True):
            one_hot = np.eye(count)[chosen] - (1 / count if output == "centred" else 0)
            weights.append(one_hot * (chosen != ANY_CHOICE)[..., None])
        return np.concatenate(weights, -1, dtype=np.float32)

    def action_at(self, index: int) -> Action:
        dimension = np.searchsorted(self._starts, index, "right") - 1
        return np.where(np.arange(len(self._starts)) == dimension, index - self._starts, ANY_CHOICE)

    def alternatives(self) -> list[Action]:
        """They are each choice alone, with the first choice in all other dimensions."""
        alone = [np.clip(self.action_at(index), 0, None) for index in range(self.width)]
        return list(np.unique([0 * alone[0], *alone], axis=0))

    def is_best(self, scores: np.ndarray, action: Any) -> bool:
        tie = TIE * abs(scores[np.isfinite(scores)]).max()
        pairs = zip(self.by_dimension(scores), np.ravel(action).astype(int), strict=True)
        return all(0 <= choice < len(each) and each[choice] >= each.max() - tie for each, choice in pairs)

    def distance(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return np.not_equal(first, second).any(-1).astype(float)

    def change_of_best(self, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        return self.distance(self.best(before), self.best(after))

    def change_by_dimension(self, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        if not self.samples:
            return np.not_equal(self.best(before), self.best(after)).astype(float)
        first, second = (
            [scipy.special.softmax(each.astype(float), axis=-1) for each in self.by_dimension(scores)]
            for scores in (before, after)
        )
        return np.stack([abs(one - other).sum(-1) / 2 for one, other in zip(first, second, strict=True)], -1)

    def change(self, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        """Return the chance that any dimension changes. A policy that samples draws each of them on its own."""
        return 1 - (1 - self.change_by_dimension(before, after)).prod(-1)


@dataclass(frozen=True)
class ButtonsHead(FactoredHead):
    """Each button has one score, the logit of pressing it."""

    def by_dimension(self, scores: np.ndarray) -> list[np.ndarray]:
        return [np.stack([np.zeros_like(logit), logit], -1) for logit in np.moveaxis(scores, -1, 0)]

    def log_chances(self, scores: np.ndarray) -> np.ndarray:
        return scipy.special.log_expit(scores)

    def _noise(self, random: np.random.Generator) -> np.ndarray:
        return random.logistic(size=self.width)

    def target(self, actions: np.ndarray, output: Output = "score") -> np.ndarray:
        """A logit counts for a button that is pressed, and against one that is not. That is centred already."""
        if actions.ndim == 1 and self.width == 1:
            return super().target(actions, output)
        return np.where(actions == ANY_CHOICE, 0, 2 * actions - 1).astype(np.float32)

    def action_at(self, index: int) -> Action:
        return np.where(np.arange(self.width) == index, 1, ANY_CHOICE)
