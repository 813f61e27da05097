"""The common ground of all perturbation methods: the fastest way to ask an agent about masked states."""

from collections.abc import Mapping
from typing import Any, Literal

import numpy as np

from atari_saliency.agents.agent import Agent
from atari_saliency.core.errors import InputError
from atari_saliency.methods.batch import Batch
from atari_saliency.methods.fills import Fill, GreyFill
from atari_saliency.methods.masking.blending import Blend
from atari_saliency.methods.masking.first_layers import find_first_layers
from atari_saliency.methods.masking.folding import FoldedBlend

HideWith = Literal["fill", "black"]


def refuse_two_baselines(settings: Mapping[str, Any]) -> None:
    if settings["hide_with"] == "black" and settings["baseline"] != "grey":
        raise InputError("`hide_with: black` leaves nothing for `baseline` to choose; take out one of them")


def hiding_fill(baseline: Fill, hide_with: HideWith) -> Fill:
    """Black is what the papers use. On any other background it draws shapes that the agent never saw."""
    return baseline if hide_with == "fill" else GreyFill(0)


def blend(agent: Agent, state: Batch, at_zero: np.ndarray, at_one: np.ndarray) -> Blend:
    """For images that are `at_zero` where a mask is 0 and `at_one` where it is 1, both in grey levels."""
    base, other = (
        np.broadcast_to(np.asarray(end, np.float32) / 255, state.observations.shape) for end in (at_zero, at_one)
    )
    if first_layers := agent.once(find_first_layers):
        return FoldedBlend(agent, base, other - base, state.memories, first_layers)
    return Blend(agent, base, other - base, state.memories)
