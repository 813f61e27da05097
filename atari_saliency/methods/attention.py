"""Maps of where a transformer attends. Each gives a value to every token, and spreads those over the image."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from atari_saliency.agents.agent import Agent
from atari_saliency.agents.head import Output
from atari_saliency.agents.spec import Access
from atari_saliency.agents.tokens import Attention
from atari_saliency.core.errors import InputError
from atari_saliency.core.runtime import Tensor
from atari_saliency.environments.states import Batch
from atari_saliency.methods.images import resized
from atari_saliency.methods.interface import Misfit, output_weights, saliency_method

Cells = tuple[Tensor, tuple[int, int, int, int]]
"""A value for each cell of the tokens' grid, (N, rows, columns), and the pixels that the grid covers."""


def _lacks_attention(_: Mapping[str, Any], access: Access) -> Misfit | None:
    if "attention" in access.layers:
        return None
    return Misfit("needs attention over a grid of the image's patches, and this network has none", "choose another")


def _read(agent: Agent, found: Attention) -> Tensor:
    """Return equal weights for the last layer's queries that the outputs depend on, as (1, queries)."""
    return agent.engine.tensor((found.read / found.read.sum()).astype(np.float32)[None])


def _in_cells(agent: Agent, found: Attention, by_token: Tensor) -> Cells:
    return agent.engine.sum(by_token[:, 0, agent.engine.tensor(found.grid.tokens)], -1), found.grid.box


def _spread(found: Cells, batch: Batch) -> np.ndarray:
    cells, (top, bottom, left, right) = found
    maps = np.zeros(batch.observations.shape[:3], np.float32)
    maps[:, top:bottom, left:right] = resized(cells, (bottom - top, right - left))
    return maps


def _of_one_layer(agent: Agent, layer: int, observations: Tensor, memories: Tensor) -> Cells:
    engine = agent.engine
    found = agent.attention(engine.scaled(observations), memories)
    if not -len(found.layers) <= layer < len(found.layers):
        raise InputError(f"this agent has no attention {layer}; set `layer` to one from 0 to {len(found.layers) - 1}")
    weights = engine.mean(found.layers[layer].weights, 1)
    has_the_same_queries = weights.shape[1] == len(found.read)
    by_token = _read(agent, found) @ weights if has_the_same_queries else engine.mean(weights, 1, keepdims=True)
    return _in_cells(agent, found, by_token)


@saliency_method("operations", targets="none", misfit=_lacks_attention, needs_image=True)
def attention(agent: Agent, batch: Batch, layer: int = -1) -> np.ndarray:
    """Map one layer's attention, averaged over its heads and over the queries that the outputs read.

    Those are the class token, or all tokens where they are pooled. `layer` counts from 0, or back from -1.
    """
    return _spread(agent.compiled(_of_one_layer, layer)(batch.observations, batch.memories), batch)


def _rolled_out(agent: Agent, found: Attention, matrices: list[Tensor], share: float) -> Cells:
    """Multiply the layers' matrices from the last back to the first, each as share * (matrix + identity)."""
    by_token = _read(agent, found)
    for place, matrix in enumerate(reversed(matrices)):
        if matrix.shape[1] == matrix.shape[2]:
            by_token = share * (by_token @ matrix + by_token)
        elif place == 0:
            # The queries of a decoder are other tokens than the keys, and no residual path leads from them.
            by_token = by_token @ matrix
    return _in_cells(agent, found, by_token)


def _rollout(agent: Agent, observations: Tensor, memories: Tensor) -> Cells:
    found = agent.attention(agent.engine.scaled(observations), memories)
    return _rolled_out(agent, found, [agent.engine.mean(layer.weights, 1) for layer in found.layers], 0.5)


@saliency_method("operations", targets="none", misfit=_lacks_attention, needs_image=True)
def attention_rollout(agent: Agent, batch: Batch) -> np.ndarray:
    """Map the product over all layers of (A + I) / 2, where A is the attention averaged over the heads.

    Abnar and Zuidema, "Quantifying Attention Flow in Transformers", 2020.
    """
    return _spread(agent.compiled(_rollout)(batch.observations, batch.memories), batch)


def _gradient_rollout(agent: Agent, observations: Tensor, memories: Tensor, weights: Tensor) -> Cells:
    engine = agent.engine
    found = agent.attention(engine.scaled(observations), memories, weights)
    matrices = [engine.mean(engine.maximum(layer.weights * layer.gradients, 0), 1) for layer in found.layers]
    return _rolled_out(agent, found, matrices, 1.0)


@saliency_method("operations", misfit=_lacks_attention, needs_image=True)
def gradient_rollout(agent: Agent, batch: Batch, output: Output = "score") -> np.ndarray:
    """Map the product over all layers of I + the mean over heads of relu(A * d output / d A).

    Chefer, Gur and Wolf, "Generic Attention-model Explainability for Interpreting Bi-Modal and Encoder-Decoder
    Transformers", 2021.
    """
    weights = output_weights(agent, batch.actions, output)
    return _spread(agent.compiled(_gradient_rollout)(batch.observations, batch.memories, weights), batch)
