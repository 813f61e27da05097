"""A small U-Net, trained for one agent, that keeps what the agent needs to go on acting as it does."""

from collections.abc import Mapping
from typing import Annotated

import numpy as np
from pydantic import Field

from atari_saliency.agents.agent import Agent
from atari_saliency.agents.engines.interface import Engine, same_padding
from atari_saliency.core.runtime import Tensor
from atari_saliency.core.seeds import draws
from atari_saliency.environments.states import Batch
from atari_saliency.methods.fills import Fill
from atari_saliency.methods.interface import saliency_method

BATCH = 16
RATE = 5e-3
FINE = 16
COARSE = 24
"""Channels at a half and at a quarter of the frame's size."""


def _initial_weights(frames: int) -> dict[str, np.ndarray]:
    kernels = {
        "fine": (4, 4, frames, FINE),
        "coarse": (3, 3, FINE, COARSE),
        "context": (3, 3, COARSE, COARSE),
        "up": (1, 1, COARSE, 4 * FINE),
        "mask": (1, 1, FINE, 4),
    }
    random = draws(0, "learned mask")
    weights = {}
    for name, shape in kernels.items():
        weights[f"{name}_kernel"] = random.normal(0, np.sqrt(2 / np.prod(shape[:-1])), shape)
        weights[f"{name}_bias"] = np.zeros(shape[-1])
    # It starts by keeping most of the screen, where the agent still acts as usual.
    weights["mask_bias"] += 2
    return weights


def _masks(engine: Engine, weights: Mapping[str, Tensor], contrast: Tensor) -> Tensor:
    """Return masks (N, H, W) in [0, 1], from frames less the fill."""

    def convolve(name: str, x: Tensor, stride: int = 1) -> Tensor:
        # Fitted weights come as arguments, whose first axis has no known length. The kernels are square.
        kernel = weights[f"{name}_kernel"]
        kernel = engine.reshape(kernel, [kernel.shape[1], *kernel.shape[1:]])
        padding = same_padding(x.shape[1:3], kernel.shape[:2], (stride, stride))
        return engine.convolve(x, kernel, (stride, stride), padding, weights[f"{name}_bias"])

    def doubled(x: Tensor, like: Tensor) -> Tensor:
        return engine.depth_to_space(x, 2)[:, : like.shape[1], : like.shape[2]]

    fine = engine.activation("relu", convolve("fine", contrast, stride=2))
    coarse = engine.activation("relu", convolve("coarse", fine, stride=2))
    context = engine.activation("relu", convolve("context", coarse))
    joined = engine.activation("relu", fine + doubled(convolve("up", context), fine))
    return engine.activation("sigmoid", doubled(convolve("mask", joined), contrast))[..., 0]


def _temperature(agent: Agent, scores: np.ndarray) -> float:
    """Logits are a policy as they are. Q-values become one when divided by their usual spread."""
    if agent.spec.usual_action:
        return float(np.linalg.norm(scores.std(0))) or 1.0
    return 1.0 if agent.spec.action_rule == "sampled" else float(np.median(scores.std(-1))) or 1.0


def _mismatch(agent: Agent, wanted: Tensor, scores: Tensor) -> Tensor:
    if agent.spec.usual_action:
        return agent.engine.sum((scores - wanted) ** 2, -1) / 2
    return agent.engine.cross_entropy(agent.engine.activation("softmax", wanted), scores)


def fit_mask(
    agent: Agent,
    states: Batch,
    baseline: Fill,
    steps: Annotated[int, Field(ge=1, le=1_000_000)] = 300,
    sparsity: Annotated[float, Field(ge=0)] = 3.0,
) -> dict[str, np.ndarray]:
    """Train the network that makes the masks, and return its weights."""
    clean_scores = agent.scores(states.observations, states.memories)
    temperature = _temperature(agent, clean_scores)
    engine = agent.engine
    adam = engine.adam(_initial_weights(states.observations.shape[-1]), 1e-7)

    def learn(observations: Tensor, blank: Tensor, memories: Tensor, wanted: Tensor, sparsity_now: Tensor) -> Tensor:
        contrast = engine.scaled(observations) - blank
        with engine.tape() as tape:
            masks = _masks(engine, adam.weights, contrast)
            scores = agent.call(blank + masks[..., None] * contrast, memories)[0]
            mismatch = _mismatch(agent, wanted / temperature, scores / temperature)
            loss = engine.mean(mismatch, 0) + sparsity_now * engine.mean(masks, (0, 1, 2))
        adam.apply(tape.gradient(loss, adam.weights), RATE)
        return loss

    step_once = engine.compiled(learn)
    for step, rows in enumerate(draws(0, "learned mask batches").integers(len(states), size=(steps, BATCH))):
        # At full strength from the start, the penalty would close the mask before it has learnt what to keep.
        sparsity_now = np.float32(sparsity * min(1, 2 * step / steps))
        some = states[rows]
        step_once(some.observations, baseline.inputs(some), some.memories, clean_scores[rows], sparsity_now)
    return adam.arrays()


def _fitted_masks(agent: Agent, names: tuple[str, ...], contrast: Tensor, *weights: Tensor) -> Tensor:
    return _masks(agent.engine, dict(zip(names, weights, strict=True)), contrast)


@saliency_method("gradients", fit=fit_mask, targets="none", baseline="grey", needs_image=True)
def learned_mask(agent: Agent, batch: Batch, fitted: Mapping[str, np.ndarray], baseline: Fill) -> np.ndarray:
    """Map a learnt mask m(state) that minimises cross-entropy(policy(state), policy(m * state)) + `sparsity` * mean(m).

    After Shi et al., "Self-Supervised Discovering of Interpretable Features for Reinforcement Learning" (SSINet), 2020.
    It learns for `steps` batches. Its encoder is its own, not the agent's, so that it needs only gradients.
    """
    contrast = (batch.observations.astype(np.float32) - baseline.pictures(batch)) / agent.spec.game.layout.white
    masks = agent.compiled(_fitted_masks, tuple(fitted))(contrast, *fitted.values())
    # On plain background a mask keeps nothing, whatever its value.
    return masks * baseline.changes(batch)
