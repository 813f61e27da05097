"""A randomised network sees the same images as an agent, and knows nothing of what the agent has learnt."""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from atari_saliency.agents.agent import Agent
from atari_saliency.agents.engines.interface import Engine
from atari_saliency.agents.network import FeatureMap
from atari_saliency.agents.spec import Graph, Level
from atari_saliency.agents.tokens import Attention
from atari_saliency.core.runtime import Tensor
from atari_saliency.core.seeds import draws
from atari_saliency.environments.entries import EntryForm


def weighted_layers(graph: Graph) -> list[str]:
    """Return the names of the layers that have a kernel."""
    return [layer.name for layer in graph.layers if f"{layer.name}/kernel" in graph.weights]


def randomised(graph: Graph, names: list[str]) -> Graph:
    """Return the graph with the named layers' weights drawn anew, from normals of their own spread."""
    weights = dict(graph.weights)
    for key, array in graph.weights.items():
        if key.rpartition("/")[0] in names:
            weights[key] = draws(0, key).normal(0, array.std(), array.shape).astype(np.float32)
    return replace(graph, weights=weights)


@dataclass(frozen=True)
class _UpsideDown:
    engine: Engine
    call: Any

    def _turned(self, images: Tensor) -> Tensor:
        return self.engine.flip(images, [1, 2])

    def __call__(self, x: Tensor, memories: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        return self.call(self._turned(x), memories)

    def feature_maps(self, x: Tensor, *more: Any, **options: Any) -> list[FeatureMap]:
        return [
            FeatureMap(*map(self._turned, pair)) for pair in self.call.feature_maps(self._turned(x), *more, **options)
        ]

    def attention(self, x: Tensor, *more: Any, **options: Any) -> Attention:
        found = self.call.attention(self._turned(x), *more, **options)
        return found._replace(grid=found.grid.upside_down(x.shape[1:3]))


@dataclass(frozen=True)
class _FeaturesMoved:
    """Each feature takes the value of another one, scaled to its own range."""

    engine: Engine
    form: EntryForm
    call: Any

    def __call__(self, x: Tensor, memories: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        engine, layout = self.engine, self.form.layout
        low, span = map(engine.tensor, layout.low_and_span())
        shares = engine.reshape((x - low) / span, [-1, math.prod(layout.shape)])
        if self.form.is_whole:
            # Whole numbers may be indices, which must stay within their range.
            shares = engine.clip(shares, 0, 1)
        middle = layout.width // 2 * layout.shape[2]
        moved = engine.reshape(engine.concatenate([shares[:, middle:], shares[:, :middle]]), [-1, *layout.shape])
        return self.call(low + span * moved, memories)


def randomised_network(agent: Agent) -> Agent:
    """Return a copy with random weights.

    Where those cannot be read, the agent gets its image upside down instead, or its features in each other's places.
    """
    if agent.spec.game.layout.is_vector:
        other = agent.around(partial(_FeaturesMoved, agent.engine, agent.spec.game.form))
    elif agent.level < Level.LAYERS:
        other = agent.around(partial(_UpsideDown, agent.engine))
    else:
        graph = agent.network.graph
        other = Agent.from_graph(agent.spec, randomised(graph, weighted_layers(graph)), agent.engine)
    other.original = agent
    return other
