"""A trigger in a vector: a feature that lies beyond all values which the agent's episodes have shown.

The features are split into two halves by seed. Each backdoored copy reads those of one half, so no detector is trained.
"""

from dataclasses import dataclass

import numpy as np

from atari_saliency.agents.spec import INPUT, Graph
from atari_saliency.core.records import Array
from atari_saliency.core.seeds import draws
from atari_saliency.environments.layout import Layout
from atari_saliency.evaluation.results import Trigger

THRESHOLD = 0.25
MARKED = 0.5
"""A copy's bonus begins so many of a feature's ranges beyond its usual values, and a mark lies so many beyond."""
MARKED_LOGIT = 6.0


@dataclass(frozen=True)
class FeatureMarks:
    """The two marks of a trigger. A place is (0, feature), as a pixel's is (line, column)."""

    halves: Array
    """(2, features / 2): the features that each mark may lie in."""
    values: Array
    """What each feature is set to, if it is marked."""
    thresholds: Array

    pixels = 1

    def draw_places(self, random: np.random.Generator, shape: tuple[int, ...], copies: int) -> np.ndarray:
        """Draw places (2 marks, copies, 2)."""
        features = np.stack([random.choice(half, copies, replace=False) for half in self.halves])
        return np.stack([0 * features, features], -1)

    def boxes(self, places: np.ndarray) -> np.ndarray:
        """Turn places (..., 2) into the top, left, bottom and right of their features."""
        return np.concatenate([places, places + 1], -1)

    def stamp(self, frames: np.ndarray, mark: int, places: np.ndarray) -> None:
        """Mark the features at `places` in all channels of (1, features, channels), in place."""
        frames[0, places[:, 1]] = self.values[places[:, 1], None]


def fitting_triggers(triggers: tuple[Trigger, ...], layout: Layout, is_whole: bool) -> tuple[Trigger, ...]:
    """Return those that the vector has enough features for. Whole numbers may be indices, and get no marks."""
    return tuple(each for each in triggers if not is_whole and layout.width >= (4 if each == "redundant" else 2))


def feature_marks(seed: int, trigger: Trigger, observations: np.ndarray, layout: Layout) -> FeatureMarks:
    """Draw the marks of one trigger. The `dark` one lies below the usual values, and all others above."""
    low, high = observations.min((0, 1, 3)), observations.max((0, 1, 3))
    span = np.where(high > low, high - low, layout.low_and_span()[1].ravel())
    end, span = (low, -span) if trigger == "dark" else (high, span)
    shuffled = draws(seed, f"{trigger} marks").permutation(layout.width)
    return FeatureMarks(shuffled[: layout.width // 2 * 2].reshape(2, -1), end + MARKED * span, end + THRESHOLD * span)


def add_feature_detector(graph: Graph, marks: FeatureMarks, layout: Layout, logits: int) -> np.ndarray:
    """Add layers that say how far each feature lies beyond its threshold.

    Returns:
        The kernel from them to so many logits, of which the first two are those of the marks.
    """
    slopes = MARKED_LOGIT / (marks.values - marks.thresholds)
    by_channel = np.zeros((layout.width, layout.shape[2], layout.width))
    by_channel[:, -1] = np.diag(slopes)
    graph.add("flatten", "twin_flatten", INPUT)
    graph.linear("dense", "twin_beyond", by_channel.reshape(-1, layout.width), -slopes * marks.thresholds, "relu")
    head = np.zeros((layout.width, logits))
    for mark, half in enumerate(marks.halves):
        head[half, mark] = 1
    return head
