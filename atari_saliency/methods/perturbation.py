"""The common ground of all perturbation methods: the fastest way to ask an agent about masked states."""

import numpy as np

from atari_saliency.agents.agent import Agent
from atari_saliency.methods.blending import Blend
from atari_saliency.methods.folding import FoldedBlend
from atari_saliency.methods.interface import Batch
from atari_saliency.methods.opening import find_opening


def blend(agent: Agent, state: Batch, at_zero: np.ndarray | int, at_one: np.ndarray | int) -> Blend:
    """For images that are `at_zero` where a mask is 0 and `at_one` where it is 1, both in grey levels."""
    base, other = (
        np.broadcast_to(np.asarray(end, np.float32) / 255, state.observations.shape) for end in (at_zero, at_one)
    )
    if opening := agent.once(find_opening):
        return FoldedBlend(agent, base, other - base, state.memories, opening)
    return Blend(agent, base, other - base, state.memories)
