"""The layers of a detector: the agent's own where its convolutions form a chain, else a small standard set."""

from dataclasses import dataclass

from atari_saliency.agents.agent import Agent
from atari_saliency.agents.layers import same_padding
from atari_saliency.agents.spec import INPUT, Graph, Layer, Level

CHANNELS = 16
CHANNELWISE = ("activation", "affine", "pad", "max_pool", "average_pool")
BRANCH = ((8, 4), (4, 2), (3, 1))
"""Each convolution's side and stride."""


@dataclass(frozen=True)
class Geometry:
    layers: list[Layer]
    """From the input to the last features, without their flattening."""
    flatten: Layer

    @property
    def convolutions(self) -> list[Layer]:
        return [layer for layer in self.layers if layer.kind == "conv"]


def agent_chain(agent: Agent) -> Geometry | None:
    """None unless further channels can run through the agent's convolutions without anything else reading them."""
    if agent.level < Level.LAYERS:
        return None
    graph = agent.network.graph
    chain: list[Layer] = []
    of_picture = {INPUT}
    for layer in graph.behind(graph.scores):
        if not of_picture.intersection(layer.inputs):
            continue
        of_picture.add(layer.name)
        source = chain[-1].name if chain else INPUT
        widened = any(earlier.kind == "conv" for earlier in chain)
        if layer.inputs != (source,) or (widened and len(graph.readers(source)) > 1):
            return None
        if layer.kind == "flatten":
            weighted = all(reader.kind in ("dense", "lstm", "gru") for reader in graph.readers(layer.name))
            return Geometry(chain, layer) if widened and weighted else None
        if layer.kind not in ("conv", *CHANNELWISE):
            return None
        chain.append(layer)
    return None


def branch(shape: tuple[int, ...]) -> tuple[Geometry, int]:
    """For frames of `shape`. Also returns the number of positions in its last features."""
    graph = Graph()
    for index, (side, stride) in enumerate(BRANCH):
        strides = (stride, stride)
        graph.add("conv", f"twin_conv{index}", strides=strides, padding=same_padding(shape, (side, side), strides))
        graph.add("activation", f"twin_conv{index}_relu", function="relu")
        shape = tuple(-(-length // stride) for length in shape)
    graph.add("flatten", "twin_flatten")
    return Geometry(graph.layers[:-1], graph.layers[-1]), shape[0] * shape[1]
