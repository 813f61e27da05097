"""Agents and networks as plain data, which can be stored, checked and sent without TensorFlow."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Discriminator, Field, Tag

from atari_saliency.agents.factored_head import ButtonsHead, FactoredHead
from atari_saliency.agents.head import ActionHead, ContinuousHead
from atari_saliency.core.settings import Count, Settings, Whole
from atari_saliency.environments.atari.spec import AtariSpec
from atari_saliency.environments.gym.spec import GymSpec
from atari_saliency.environments.interface import Environment, EnvironmentSpec
from atari_saliency.environments.recordings.spec import RecordingSpec

INPUT = "input"
VECTORS = "vectors"
"""The name of the input that holds what a dict observation has beside its image."""
LOW_PRECISION = "low precision"
"""It stands among the kinds of layers of a model that computes with 16 bits."""
PixelLevel = Annotated[int, Field(ge=0, le=255)]


class Level(IntEnum):
    """How much of an agent a method may look into. Each level includes the ones below."""

    OUTPUTS = 1
    GRADIENTS = 2
    CONVOLUTIONS = 3
    """Their feature maps, and the gradients to those."""
    OPERATIONS = 4
    """Each operation of a PyTorch model as it runs, so that a rule can replace its gradient."""
    LAYERS = 5
    """The whole network as our own Graph."""


def _kind_of_environment(game: Any) -> str:
    if isinstance(game, RecordingSpec) or (isinstance(game, dict) and "data" in game):
        return "<recordings>"
    return "<gym>" if isinstance(game, GymSpec) or (isinstance(game, dict) and "env" in game) else "<atari>"


class AgentSpec(Settings):
    """All that is known of an agent apart from its network: its environment, its actions and how it chooses them."""

    game: Annotated[
        Annotated[AtariSpec, Tag("<atari>")]
        | Annotated[GymSpec, Tag("<gym>")]
        | Annotated[RecordingSpec, Tag("<recordings>")],
        Discriminator(_kind_of_environment),
    ]
    actions: Count
    """The number of its scores."""
    fill: PixelLevel | tuple[PixelLevel, ...] | tuple[float, ...] = 0
    """The grey level or the colour of the environment's background."""
    action_rule: Literal["greedy", "sampled"] = "greedy"
    memory: Whole = 0
    """The length of the memory vector; 0 for a feed-forward agent."""
    forget_at_lost_life: bool = False
    usual_action: tuple[float, ...] = ()
    """The mean continuous action over the opening of a few episodes."""
    has_value: bool = True
    """With continuous actions, only a critic gives one."""

    @property
    def memories_length(self) -> int:
        """An observation's vectors follow the memory in one array, since no method changes either."""
        return self.memory + self.game.vector_length

    @property
    def head(self) -> ActionHead:
        """What turns the agent's scores into actions."""
        if self.game.is_continuous:
            return ContinuousHead(self.game, self.actions, usual=self.usual_action)
        kind = ActionHead
        if choices := self.game.action_choices:
            kind = ButtonsHead if len(self.game.action_names) == len(choices) else FactoredHead
        return kind(self.game, self.actions, samples=self.action_rule == "sampled")

    def forgets(self, environment: Environment) -> bool:
        """Say whether the hidden state is cleared after the step that the environment has just taken."""
        return environment.restarted or (environment.life_lost and self.forget_at_lost_life)


@dataclass(frozen=True)
class Access:
    """What an agent offers to methods."""

    environment: EnvironmentSpec
    level: Level = Level.LAYERS
    limit: str = ""
    """Why the level is no higher."""
    has_value: bool = True
    layers: frozenset[str] = frozenset({"conv", "relu"})
    """The kinds and functions that occur among its layers, as far as these can be read."""

    @classmethod
    def of(cls, spec: AgentSpec, level: Level, limit: str, kinds: Iterable[str] | None) -> "Access":
        """Describe what a method may use of an agent with this level and these kinds of layers."""
        known = cls.layers if kinds is None else frozenset(kinds)
        return cls(spec.game, level, limit, spec.has_value, known)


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
    """A leaky ReLU's slope, or the limit of a clip."""
    strides: tuple[int, int] = (1, 1)
    window: tuple[int, int] | None = None
    padding: tuple[int, int, int, int] = (0, 0, 0, 0)
    """Top, bottom, left, right."""
    channels_first: bool = False
    """Flatten channel by channel, as PyTorch does."""


@dataclass
class Graph:
    """A network as layers in running order, over inputs in [0, 1]."""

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
        """Return the layer `name` and all that it depends on, in running order."""
        needed = {name}
        for layer in reversed(self.layers):
            if layer.name in needed:
                needed.update(layer.inputs)
        return [layer for layer in self.layers if layer.name in needed]

    def readers(self, name: str) -> list[Layer]:
        """Return the layers that read the output of `name`."""
        return [layer for layer in self.layers if name in layer.inputs]

    def memory_sizes(self) -> dict[str, int]:
        """Return each recurrent layer's share of the hidden state. An LSTM keeps its output, and then its cell."""
        return {
            layer.name: len(self.weights[f"{layer.name}/recurrent"]) * (2 if layer.kind == "lstm" else 1)
            for layer in self.layers
            if layer.kind in ("lstm", "gru")
        }
