"""A Batch from the states that a user gives, with whatever they know of each."""

import sys
from typing import Any

import numpy as np

from atari_saliency.agents.agent import Agent
from atari_saliency.agents.spec import AgentSpec
from atari_saliency.agents.states import as_states
from atari_saliency.core.errors import InputError
from atari_saliency.environments.interface import Layout
from atari_saliency.methods.batch import Batch
from atari_saliency.methods.interface import Method

DEFAULT_SEED = 0


def _memories(agent: Agent, count: int, memories: Any, vectors: np.ndarray | None) -> np.ndarray:
    spec = agent.spec
    if memories is None:
        if vectors is None and spec.game.vector_length:
            raise InputError("this agent also reads vectors; give whole observations of its environment, as dicts")
        if spec.memory:
            print("no memories were given, so each state is explained as the first of a game", file=sys.stderr)
        memories = agent.blank_memories(count)
        memories[:, spec.memory :] = vectors if vectors is not None else 0
    if np.shape(memories) != (count, spec.memories_length) or not np.isfinite(memories).all():
        raise InputError(
            f"the memories must be finite and of shape {(count, spec.memories_length)}; record them with this agent"
        )
    return np.array(memories, np.float32)


def _previous(layout: Layout, method: Method, observations: np.ndarray, previous: Any) -> np.ndarray:
    if previous is None:
        if layout.frames == 1 and "motion" in (part.name for part in method.with_parts):
            raise InputError("motion needs the frame before each state; add it to an .npz file as `previous`")
        return layout.frame(observations, max(0, layout.frames - 2))
    frames = layout.frame(as_states(previous, (*layout.frame_shape, layout.colours)))
    if len(frames) != len(observations):
        raise InputError(f"there are {len(frames)} previous frames for {len(observations)} states; give one for each")
    return frames


def _played(spec: AgentSpec, count: int, played: Any) -> np.ndarray:
    if spec.game.is_continuous:
        if np.shape(played) != (count, spec.actions):
            raise InputError(f"`played` must hold one action of {spec.actions} numbers for each state")
        return np.asarray(played, np.float32)
    if np.shape(played) != (count,) or not np.isin(played, range(spec.actions)).all():
        raise InputError(f"`played` must hold one action for each state, from 0 to {spec.actions - 1}")
    return np.asarray(played, int)


def as_batch(
    agent: Agent, method: Method, states: Any, memories: Any = None, previous: Any = None, played: Any = None
) -> Batch:
    layout = agent.spec.game.layout
    pictures, vectors = agent.spec.game.pictures_and_vectors(states)
    observations = as_states(pictures, layout.shape)
    count = len(observations)
    memories = _memories(agent, count, memories, vectors)
    return Batch(
        observations=observations,
        previous=_previous(layout, method, observations, previous),
        memories=memories,
        actions=agent.best_actions(observations, memories),
        seeds=np.full(count, DEFAULT_SEED),
        played=None if played is None else _played(agent.spec, count, played),
    )
