"""Gradients along straight paths from a baseline to the state. Signed, and summed over frames."""

from typing import Annotated

import numpy as np
from pydantic import Field

from atari_saliency.agents.agent import Agent, scaled
from atari_saliency.agents.head import Output
from atari_saliency.agents.player import play
from atari_saliency.core.runtime import Tensor, tf
from atari_saliency.core.seeds import derived_seed, draws
from atari_saliency.environments.rollout import Recorder
from atari_saliency.environments.rules import Rules
from atari_saliency.environments.states import Batch, at_a_time
from atari_saliency.methods.fills import Fill
from atari_saliency.methods.gradients import Samples, input_gradient
from atari_saliency.methods.interface import output_weights, saliency_method


def _path_sum(agent: Agent, state: Tensor, memory: Tensor, weight: Tensor, baselines: Tensor, shares: Tensor) -> Tensor:
    memories, weights = (tf.repeat(row, tf.shape(shares)[0], 0) for row in (memory, weight))
    start, shape = tf.reshape(scaled(baselines), [tf.shape(baselines)[0], -1]), [-1, *state.shape[1:]]
    change = tf.reshape(scaled(state), [1, -1]) - start
    gradients = input_gradient(agent, "output", tf.reshape(start + shares[:, None] * change, shape), memories, weights)
    return tf.reduce_sum(gradients * tf.reshape(change, shape), 0)


def _mean_over_paths(
    agent: Agent, state: Batch, output: Output, baselines: np.ndarray, which: np.ndarray, shares: np.ndarray
) -> np.ndarray:
    """The mean over i of (x - b) * gradient(b + shares[i] * (x - b)), where b is baselines[which[i]]."""
    fixed = state.observations, state.memories, output_weights(agent, state.actions, output)
    total = np.zeros(state.observations.shape[1:], np.float32)
    for part in np.array_split(np.arange(len(shares)), -(-len(shares) // at_a_time(total.shape))):
        total += agent.compiled(_path_sum)(*fixed, baselines[which[part]], shares[part].astype(np.float32))
    return total / len(shares)


@saliency_method("gradients", samples="steps", signed=True, baseline="grey", per_frame=True)
def integrated_gradients(
    agent: Agent, batch: Batch, baseline: Fill, steps: Samples = 50, output: Output = "score", per_frame: bool = False
) -> np.ndarray:
    """Integrate gradients by the midpoint rule (Sundararajan et al., 2017). Several baselines take turns."""
    fills = baseline.variants()
    which, shares = np.arange(steps) % len(fills), (np.arange(steps) + 0.5) / steps
    maps = []
    for state in batch.chunks(1):
        starts = np.concatenate([fill.pictures(state) for fill in fills])
        maps.append(_mean_over_paths(agent, state, output, starts, which, shares))
    return np.stack(maps) if per_frame else np.stack(maps).sum(-1)


def recorded_background(agent: Agent, count: int, steps: int) -> np.ndarray:
    """Return `count` states, spread evenly over up to `steps` steps of one fixed episode of the agent."""
    recorder = Recorder()
    with agent.uncounted():
        (trajectory,) = play(agent, Rules(step_limit=steps), [derived_seed(0, "background")], recorder)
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
    recorded, maps = agent.original.once(recorded_background, background, background_steps), []
    for state in batch.chunks(1):
        random = draws(state.seeds[0], "gradient shap")
        which, shares = random.integers(background, size=samples), random.random(samples)
        maps.append(_mean_over_paths(agent, state, output, recorded, which, shares))
    return np.stack(maps) if per_frame else np.stack(maps).sum(-1)
