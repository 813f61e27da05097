"""A fill gives the image that takes the place of a state's pixels. A test chooses its own, and so does a method."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Literal

import numpy as np

from atari_saliency.agents.reference_episodes import Surroundings, differing_pixels
from atari_saliency.agents.references import AgentRef
from atari_saliency.agents.sources import ShippedStates
from atari_saliency.agents.spec import AgentSpec
from atari_saliency.core.seeds import draws
from atari_saliency.environments.background import off_background
from atari_saliency.environments.interface import Colour
from atari_saliency.environments.states import Batch
from atari_saliency.jobs.job import Workflow
from atari_saliency.methods.images import blurred

Baseline = Literal["grey", "usual", "states", "blur"]
"""What a method hides pixels with, or integrates from."""
FROM_REFERENCE = ("usual", "states")
FillName = Literal["usual", "donor", "grey", "blur"]
"""What a test deletes with."""


class Fill(ABC):
    """What takes the place of a state's pixels where they are deleted, or where a path of gradients starts."""

    @abstractmethod
    def pictures(self, batch: Batch) -> np.ndarray:
        """Return images of the observations' shape and type, or just one if all states share it."""

    def inputs(self, batch: Batch) -> np.ndarray:
        """Return the images as the floats that `Agent.call` takes."""
        images = self.pictures(batch)
        return (images / 255).astype(np.float32) if images.dtype == np.uint8 else images

    def changes(self, batch: Batch) -> np.ndarray:
        """Return the pixels that it would change in some frame, (N, H, W)."""
        return differing_pixels(batch.observations, self.pictures(batch))

    def variants(self) -> list["Fill"]:
        """Return the fills over which a method may average."""
        return [self]

    def paints(self, spec: AgentSpec, observations: np.ndarray) -> np.ndarray:
        """Say for each state whether the background has changed to one that this fill does not erase to."""
        return np.zeros(len(observations), bool)


@dataclass(frozen=True)
class GreyFill(Fill):
    """Fills with one grey level or colour."""

    level: Colour

    def pictures(self, batch: Batch) -> np.ndarray:
        return np.full_like(batch.observations[:1], np.resize(self.level, batch.observations.shape[-1]))

    def paints(self, spec: AgentSpec, observations: np.ndarray) -> np.ndarray:
        return off_background(spec.game, self.level, observations)


@dataclass(frozen=True)
class BlurFill(Fill):
    """Fills with the state itself, blurred."""

    def pictures(self, batch: Batch) -> np.ndarray:
        images = blurred(batch.observations)
        return np.rint(images).astype(np.uint8) if batch.observations.dtype == np.uint8 else images


@dataclass(frozen=True)
class ModeFill(Fill):
    """Fills with each pixel's commonest value in the reference episodes, or for floats with its median."""

    surroundings: Surroundings

    def pictures(self, batch: Batch) -> np.ndarray:
        return self.surroundings.usual[None]

    def paints(self, spec: AgentSpec, observations: np.ndarray) -> np.ndarray:
        if spec.game.layout.is_vector:
            return super().paints(spec, observations)
        newest = slice(-spec.game.layout.colours, None)
        return (observations[..., newest] != self.surroundings.usual[..., newest]).any(-1).mean((1, 2)) > 0.5


@dataclass(frozen=True)
class ResampledFill(Fill):
    """Fills with a state of the reference episodes, which each state's seed picks."""

    donors: np.ndarray

    def pictures(self, batch: Batch) -> np.ndarray:
        if len(self.donors) == 1:
            return self.donors
        return self.donors[[draws(seed, "donor").integers(len(self.donors)) for seed in batch.seeds]]

    def variants(self) -> list[Fill]:
        return [ResampledFill(donor[None]) for donor in self.donors]


def background_of(spec: AgentSpec) -> GreyFill:
    """Return a fill with the commonest grey or colour in the agent's environment."""
    return GreyFill(spec.fill)


def baseline_fill(baseline: Baseline, spec: AgentSpec, surroundings: Surroundings | None) -> Fill:
    """Return the fill that a method's `baseline` setting names."""
    if baseline not in FROM_REFERENCE:
        return background_of(spec) if baseline == "grey" else BlurFill()
    assert surroundings, "the method was not made ready for this agent"
    return ModeFill(surroundings) if baseline == "usual" else ResampledFill(surroundings.states)


def fill_for(agent: AgentRef, name: FillName) -> Workflow[Fill]:
    """Return the fill with which a test deletes in this agent's observations."""
    if name not in ("usual", "donor"):
        return baseline_fill(name, agent.spec, None)
    reference = yield from ShippedStates(agent).reference()
    return ModeFill(reference.surroundings) if name == "usual" else ResampledFill(reference.resampled)
