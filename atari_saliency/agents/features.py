"""The feature maps of a network's convolutions, with their gradients: what class activation maps are made of."""

from typing import NamedTuple

from atari_saliency.agents.spec import Graph, Layer
from atari_saliency.core.runtime import Tensor


class FeatureMap(NamedTuple):
    """Both are (N, height, width, channels)."""

    activations: Tensor
    gradients: Tensor


def feature_layers(graph: Graph) -> list[str]:
    """For each convolution behind the scores, the layer after any normalisation, residual sum and activation."""
    path = graph.behind(graph.scores)
    names = {_features_of(layer, path) for layer in path if layer.kind == "conv"}
    return [layer.name for layer in path if layer.name in names]


def _features_of(convolution: Layer, path: list[Layer]) -> str:
    chain = [convolution]
    for layer in path:
        if chain[-1].name in layer.inputs and layer.kind in ("affine", "activation", "add"):
            chain.append(layer)
    block_output = max((place for place, layer in enumerate(chain) if layer.kind == "add"), default=0)
    return next((layer for layer in chain[block_output:] if layer.kind == "activation"), chain[-1]).name
