"""Two methods in one map: our extension of the thesis's advice to use LRP together with RISE."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from atari_saliency.agents.agent import Agent
from atari_saliency.environments.states import Batch
from atari_saliency.methods.interface import Method, saliency_method
from atari_saliency.methods.registry import find_method


def _parts(settings: Mapping[str, Any]) -> list[Method]:
    return [find_method(settings[key], settings[f"{key}_settings"], f"{key}_settings") for key in ("first", "second")]


@saliency_method(parts=_parts)
def fusion(
    agent: Agent,
    batch: Batch,
    parts: list[Method],
    first: str = "lrp",
    second: str = "rise",
    first_settings: dict[str, Any] | None = None,
    second_settings: dict[str, Any] | None = None,
) -> np.ndarray:
    """Map the per-pixel maximum of two maps' ranks, in (0, 1]. Ties share their mean rank."""
    from scipy.stats import rankdata

    ranks = [rankdata(part(agent, batch).reshape(len(batch), -1), axis=-1) for part in parts]
    return (np.maximum(*ranks) / ranks[0].shape[1]).reshape(batch.observations.shape[:3])
