"""Maps that never ask the agent. A method has to beat them before it has shown anything."""

from itertools import pairwise

import numpy as np

from atari_saliency.agents.agent import Agent
from atari_saliency.core.seeds import draws
from atari_saliency.environments.layout import Layout
from atari_saliency.environments.states import Batch
from atari_saliency.methods.fills import Fill, background_of
from atari_saliency.methods.interface import saliency_method


def _signed(observations: np.ndarray) -> np.ndarray:
    return observations.astype(np.int16) if observations.dtype == np.uint8 else observations


def _summed(layout: Layout, differences: np.ndarray) -> np.ndarray:
    """Sum differences over the channels, each as a share of its range, so that no unit outweighs the others."""
    if layout.holds_floats:
        return (differences / layout.low_and_span(differences.shape[-1])[1]).sum(-1)
    return differences.sum(-1) / 255


@saliency_method(targets="none")
def random(agent: Agent, batch: Batch) -> np.ndarray:
    """Mark pixels at random."""
    shape = batch.observations.shape[1:3]
    return np.stack([draws(seed, "random map").random(shape, np.float32) for seed in batch.seeds])


@saliency_method(targets="none", needs_image=True)
def random_foreground(agent: Agent, batch: Batch) -> np.ndarray:
    """Mark at random the pixels that differ from the background in some frame."""
    return (1 - random(agent, batch)) * background_of(agent.spec).changes(batch)


@saliency_method(targets="none")
def motion(agent: Agent, batch: Batch) -> np.ndarray:
    """Map the absolute change from frame to frame, summed over the stack, on the scale of [0, 1] inputs."""
    layout = agent.spec.game.layout
    frames = layout.split(_signed(batch.observations))
    if len(frames) == 1:
        frames.insert(0, _signed(batch.previous))
    changes = np.sum([np.abs(later - earlier) for earlier, later in pairwise(frames)], 0)
    return _summed(layout, changes.reshape(*batch.observations.shape[:3], -1))


@saliency_method(targets="none", needs_image=True)
def edges(agent: Agent, batch: Batch) -> np.ndarray:
    """Map the magnitude of the newest frame's gradient, by central differences, on the scale of [0, 1] inputs."""
    newest = batch.observations[..., -agent.spec.game.layout.colours :].astype(np.float32)
    return _summed(agent.spec.game.layout, np.hypot(*np.gradient(newest, axis=(1, 2))))


@saliency_method(targets="none", baseline="usual")
def baseline_distance(agent: Agent, batch: Batch, baseline: Fill) -> np.ndarray:
    """Map each pixel's distance from the baseline, summed over the stack, on the scale of [0, 1] inputs.

    Methods that start from a baseline mark only pixels that differ from it. This control shows what that alone earns.
    """
    return _summed(agent.spec.game.layout, np.abs(_signed(batch.observations) - baseline.pictures(batch)))
