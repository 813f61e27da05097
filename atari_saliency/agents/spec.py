"""Agents and networks as plain data, which can be stored, checked and sent without TensorFlow."""

from dataclasses import dataclass, field
from enum import IntEnum
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from atari_saliency.core.settings import Count, Settings, Whole
from atari_saliency.environments.atari.spec import AtariSpec

INPUT = "input"
CHUNK = 32
"""Observations per network call: enough to fill the processor, few enough to stay in its cache."""


class Level(IntEnum):
    """How much of an agent a method may look into. Each level includes the ones below."""

    OUTPUTS = 1
    GRADIENTS = 2
    CONVOLUTIONS = 3
    """Their feature maps, and the gradients to those."""
    LAYERS = 4


class AgentSpec(Settings):
    game: AtariSpec
    actions: Count
    fill: Annotated[int, Field(ge=0, le=255)] = 0
    """The grey level of the game's background."""
    action_rule: Literal["greedy", "sampled"] = "greedy"
    memory: Whole = 0
    """The length of the memory vector; 0 for a feed-forward agent."""
    forget_at_lost_life: bool = False


class Layer(Settings):
    """One node of a channels-last network. Its weights are stored as `<name>/<part>`."""

    name: str
    kind: Literal[
        "conv", "dense", "activation", "affine", "flatten", "pad", "max_pool", "average_pool",
        "add", "subtract", "mean", "max", "concatenate", "expectation", "lstm", "gru",
    ]  # fmt: skip
    inputs: tuple[str, ...]
    function: str | None = None
    alpha: float | None = None
    strides: tuple[int, int] = (1, 1)
    window: tuple[int, int] | None = None
    padding: tuple[int, int, int, int] = (0, 0, 0, 0)
    """Top, bottom, left, right."""
    channels_first: bool = False
    """Flatten channel by channel, as PyTorch does."""


@dataclass
class Graph:
    """Layers in running order, over inputs in [0, 1]."""

    layers: list[Layer] = field(default_factory=list)
    weights: dict[str, np.ndarray] = field(default_factory=dict)
    scores: str = ""
    value: str | None = None
    """The critic's layer. Without one, a state's value is its highest score."""

    def add(self, kind: str, name: str, *inputs: str, weights: dict[str, Any] | None = None, **options: Any) -> str:
        """Append a layer that reads `inputs`, by default the last layer, and return its name."""
        sources = inputs or (self.layers[-1].name if self.layers else INPUT,)
        self.layers.append(Layer.parse({"name": name, "kind": kind, "inputs": sources, **options}, name))
        for part, array in (weights or {}).items():
            self.weights[f"{name}/{part}"] = np.array(array, np.float32, order="C")
        return name

    def linear(self, kind: str, name: str, kernel: Any, bias: Any, then: str | None = None, **options: Any) -> str:
        """Append a `conv` or `dense` layer, followed by the activation `then`."""
        self.add(kind, name, *options.pop("inputs", ()), weights={"kernel": kernel, "bias": bias}, **options)
        return self.add("activation", f"{name}_{then}", function=then) if then else name

    def behind(self, name: str) -> list[Layer]:
        """The layer `name` and all that it depends on, in running order."""
        needed = {name}
        for layer in reversed(self.layers):
            if layer.name in needed:
                needed.update(layer.inputs)
        return [layer for layer in self.layers if layer.name in needed]

    def readers(self, name: str) -> list[Layer]:
        return [layer for layer in self.layers if name in layer.inputs]

    def memory_sizes(self) -> dict[str, int]:
        """Each recurrent layer's share of the memory vector. An LSTM keeps its output, then its cell."""
        return {
            layer.name: len(self.weights[f"{layer.name}/recurrent"]) * (2 if layer.kind == "lstm" else 1)
            for layer in self.layers
            if layer.kind in ("lstm", "gru")
        }
