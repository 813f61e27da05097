"""A fill gives the picture that takes the place of a state's pixels. A test chooses its own, and so does a method."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from atari_saliency.agents.spec import AgentSpec
from atari_saliency.methods.batch import Batch
from atari_saliency.methods.blur import blurred


class Fill(ABC):
    @abstractmethod
    def pictures(self, batch: Batch) -> np.ndarray:
        """uint8, shaped like the observations. The first axis has the length 1 if all states share one picture."""

    def inputs(self, batch: Batch) -> np.ndarray:
        """The pictures as the floats in [0, 1] that `Agent.call` takes."""
        return (self.pictures(batch) / 255).astype(np.float32)

    def changes(self, batch: Batch) -> np.ndarray:
        """(N, H, W): the pixels that it would change in some frame."""
        return (batch.observations != self.pictures(batch)).any(-1)


@dataclass(frozen=True)
class GreyFill(Fill):
    level: int

    def pictures(self, batch: Batch) -> np.ndarray:
        return np.full_like(batch.observations[:1], self.level)


@dataclass(frozen=True)
class BlurFill(Fill):
    def pictures(self, batch: Batch) -> np.ndarray:
        return np.rint(blurred(batch.observations)).astype(np.uint8)


def background_of(spec: AgentSpec) -> GreyFill:
    """A screen of the commonest grey in the agent's environment."""
    return GreyFill(spec.fill)
