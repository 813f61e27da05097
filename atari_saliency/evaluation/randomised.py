"""A randomised network sees the same images as an agent, and knows nothing of what the agent has learnt."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from atari_saliency.agents.agent import Agent
from atari_saliency.agents.network import FeatureMap
from atari_saliency.agents.spec import Graph, Level
from atari_saliency.core.runtime import Tensor, tf
from atari_saliency.core.seeds import draws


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
    call: Any

    def __call__(self, x: Tensor, memories: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        return self.call(tf.reverse(x, [1, 2]), memories)

    def feature_maps(self, x: Tensor, *more: Any, **options: Any) -> list[FeatureMap]:
        found = self.call.feature_maps(tf.reverse(x, [1, 2]), *more, **options)
        return [FeatureMap(*(tf.reverse(each, [1, 2]) for each in pair)) for pair in found]


def randomised_network(agent: Agent) -> Agent:
    """Return a copy with random weights. Where those cannot be read, the agent gets its image upside down instead."""
    if agent.level < Level.LAYERS:
        other = agent.around(_UpsideDown)
    else:
        graph = agent.network.graph
        other = Agent.from_graph(agent.spec, randomised(graph, weighted_layers(graph)))
    other.original = agent
    return other
