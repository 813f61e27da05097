"""Gradients along straight paths from a baseline to the state. Signed, and summed over frames."""

import math
from typing import Annotated

import numpy as np
from pydantic import Field

from atari_saliency.agents.agent import Agent, input_gradient
from atari_saliency.agents.head import Output
from atari_saliency.agents.player import play
from atari_saliency.core.runtime import Tensor
from atari_saliency.core.seeds import draws
from atari_saliency.environments.rollout import Recorder
from atari_saliency.environments.rules import Rules
from atari_saliency.environments.states import Batch
from atari_saliency.methods.fills import Fill
from atari_saliency.methods.gradients import Samples, sample_batches
from atari_saliency.methods.interface import output_weights, saliency_method


def _path_sums(
    agent: Agent,
    observations: Tensor,
    memories: Tensor,
    weights: Tensor,
    baselines: Tensor,
    which: Tensor,
    shares: Tensor,
) -> Tensor:
    """`which` and `shares` have equally many entries for each state, one state after the other."""
    engine = agent.engine
    states = engine.rows(observations)
    memories, weights = (engine.repeat(rows, engine.rows(shares) // states) for rows in (memories, weights))
    # TensorFlow is slow to broadcast along a short last axis, so each image is a flat row.
    length = math.prod(observations.shape[1:])
    starts = engine.reshape(engine.scaled(engine.take(baselines, which)), [states, -1, length])
    changes = engine.reshape(engine.scaled(observations), [states, 1, length]) - starts
    points = starts + engine.reshape(shares, [states, -1, 1]) * changes
    gradients = input_gradient(agent, engine.reshape(points, [-1, *observations.shape[1:]]), memories, weights)
    sums = engine.sum(engine.reshape(gradients, [states, -1, length]) * changes, 1)
    return engine.reshape(sums, [-1, *observations.shape[1:]])


def _mean_over_paths(
    agent: Agent, batch: Batch, output: Output, baselines: np.ndarray, which: np.ndarray, shares: np.ndarray
) -> np.ndarray:
    """Return the mean of (x - b) * gradient(b + share * (x - b)) over each state's row of `which` and `shares`."""
    weights = output_weights(agent, batch.actions, output)
    on_device = agent.engine.tensor(baselines)
    totals = np.zeros(batch.observations.shape, np.float32)
    for rows, part in sample_batches(agent, *shares.shape):
        points = which[rows, part].ravel(), shares[rows, part].ravel().astype(np.float32)
        states = batch.observations[rows], batch.memories[rows], weights[rows]
        totals[rows] += agent.compiled(_path_sums)(*states, on_device, *points)
    return totals / shares.shape[1]


@saliency_method("gradients", samples="steps", signed=True, baseline="grey", per_frame=True)
def integrated_gradients(
    agent: Agent, batch: Batch, baseline: Fill, steps: Samples = 50, output: Output = "score", per_frame: bool = False
) -> np.ndarray:
    """Integrate gradients by the midpoint rule (Sundararajan et al., 2017). Several baselines take turns."""
    variants = [fill.pictures(batch) for fill in baseline.variants()]
    # Each variant has one image for all states, or one for each.
    images = len(variants[0])
    which = np.arange(steps) % len(variants) * images + np.arange(len(batch))[:, None] % images
    shares = np.tile((np.arange(steps) + 0.5) / steps, (len(batch), 1))
    maps = _mean_over_paths(agent, batch, output, np.concatenate(variants), which, shares)
    return maps if per_frame else maps.sum(-1)


def recorded_background(agent: Agent, count: int, steps: int) -> np.ndarray:
    """Return `count` states, spread evenly over up to `steps` steps of one fixed episode of the agent."""
    recorder = Recorder()
    with agent.uncounted():
        rules = Rules(step_limit=agent.spec.game.steps_for(steps, count))
        (trajectory,) = play(agent, rules, agent.spec.game.other_seeds("background", 1), recorder)
    return recorder.states(trajectory).observations[np.linspace(0, len(trajectory) - 1, count).astype(int)]


@saliency_method("gradients", samples="samples", signed=True, per_frame=True)
def gradient_shap(
    agent: Agent,
    batch: Batch,
    samples: Samples = 50,
    background: Annotated[int, Field(ge=1, le=10_000)] = 100,
    background_steps: Annotated[int, Field(ge=1, le=30_000)] = 1_000,
    output: Output = "score",
    per_frame: bool = False,
) -> np.ndarray:
    """Map expected gradients, from random recorded states at random points of the path (Lundberg and Lee, 2017)."""
    recorded = agent.original.once(recorded_background, background, background_steps)
    generators = [draws(seed, "gradient shap") for seed in batch.seeds]
    which = np.stack([random.integers(background, size=samples) for random in generators])
    shares = np.stack([random.random(samples) for random in generators])
    maps = _mean_over_paths(agent, batch, output, recorded, which, shares)
    return maps if per_frame else maps.sum(-1)
