"""The interface that every agent has, whichever library it came from."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from types import CodeType
from typing import Any, NamedTuple, TypeVar

import numpy as np

from atari_saliency.agents.network import FeatureMap, Forward, Network, Trace, forward
from atari_saliency.agents.spec import Access, AgentSpec, Graph, Level
from atari_saliency.core.errors import InputError
from atari_saliency.core.own_code import optional_library
from atari_saliency.core.runtime import Tensor, compiled, tf
from atari_saliency.environments.states import at_a_time

Kept = TypeVar("Kept")
Call = Callable[[Tensor, Tensor], tuple[Tensor, Tensor, Tensor]]


class PassCounter:
    """Counts the observations that go through an agent's network, also inside compiled graphs."""

    def __init__(self) -> None:
        self._outside_graphs = 0
        self.saved_seconds = 0.0
        """The time that the passes in `charge` first took."""

    @cached_property
    def _in_graphs(self) -> Tensor:
        with tf.init_scope():
            return tf.Variable(0, dtype=tf.int64, trainable=False)

    @property
    def passes(self) -> int:
        """The number of passes so far."""
        return int(self._in_graphs.numpy()) + self._outside_graphs

    def count(self, batch: Tensor) -> None:
        """Count one pass for each row of a tensor."""
        self._in_graphs.assign_add(tf.shape(batch, tf.int64)[0], read_value=False)

    def charge(self, passes: int, seconds: float) -> None:
        """Count answers that were remembered, since a method's cost must not depend on which others ran before it."""
        self._outside_graphs += passes
        self.saved_seconds += seconds

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Count nothing meanwhile. Passes that are spent once are no part of a map's cost."""
        before = self.passes
        yield
        self._outside_graphs -= self.passes - before


class Outputs(NamedTuple):
    """What an agent gives for some observations."""

    scores: np.ndarray
    """Q-values or logits, (N, actions); or continuous actions, before they are clipped to their bounds."""
    value: np.ndarray
    memories: np.ndarray


def scaled(observations: Tensor) -> Tensor:
    """Return uint8 observations as the floats in [0, 1] that `Agent.call` takes."""
    return tf.cast(observations, tf.float32) * (1 / 255)


class Agent:
    """An agent turns observations and hidden states into action scores, state values and new hidden states.

    `load_agent` makes one. `outputs` works on arrays. `call` works on tensors, and is differentiable from
    Level.GRADIENTS up. `feature_maps` needs Level.CONVOLUTIONS, and `trace` needs Level.LAYERS.

    Attributes:
        spec: the agent's environment and actions.
        level: how much of the network methods can see.
        limit: why the level is no higher.
    """

    def __init__(self, spec: AgentSpec, call: Call, level: Level, limit: str = "") -> None:
        self.spec, self._call, self.level, self.limit = spec, call, level, limit
        self.original = self
        """A backdoored copy or a randomised network names here the agent that it was made from, which plays for it."""
        self.checksum: str | None = None
        """The checksum of the agent's folder, or None for a live model."""
        self.own_code: CodeType | None = None
        """Of the user's function, if the agent is one."""
        self.counter = PassCounter()
        self._kept: dict[Hashable, Any] = {}

    @classmethod
    def from_graph(cls, spec: AgentSpec, graph: Graph) -> "Agent":
        """Return the agent that runs this graph of layers."""
        return cls(spec, Network(graph), Level.LAYERS)

    @property
    def network(self) -> Network:
        """The agent's layers. An agent whose layers cannot be read refuses this."""
        self.refuse_below(Level.LAYERS)
        assert isinstance(self._call, Network)
        return self._call

    @property
    def access(self) -> Access:
        """What a method may use of this agent."""
        layers = self.network.graph.layers if self.level == Level.LAYERS else None
        return Access.of(self.spec, self.level, self.limit, layers)

    def refuse_below(self, level: Level) -> None:
        """Refuse a method that needs to see more of the network than this agent shows."""
        if self.level < level:
            raise InputError(f"this method reads the agent's {level.name.lower()}, but {self.limit}; choose another")

    def as_torch(self) -> Any:
        """Return a torch.nn.Module from frames (N, frames, H, W) in [0, 1], and any memories, to action scores."""
        optional_library("torch", "Agent.as_torch")
        return self.once(_torch_form)

    @property
    def passes(self) -> int:
        """How many observations have gone through the network so far."""
        return self.counter.passes

    def call(self, x: Tensor, memories: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Run the network on tensors.

        Args:
            x: float32 observations in [0, 1], (N, H, W, channels).
            memories: the hidden states, (N, length).

        Returns:
            The action scores, the state values and the new hidden states.
        """
        self.counter.count(memories)
        return self._call(x, memories)

    def trace(self, x: Tensor, memories: Tensor, forward: Forward = forward) -> Trace:
        """Run the network as `call` does, and keep every layer's output."""
        self.counter.count(memories)
        return self.network.trace(x, memories, forward)

    def feature_maps(self, x: Tensor, memories: Tensor, weights: Tensor, last_only: bool = False) -> list[FeatureMap]:
        """Return each convolution's activations in running order, with the gradients of sum(weights * scores)."""
        self.refuse_below(Level.CONVOLUTIONS)
        self.counter.count(memories)
        found = self._call.feature_maps(x, memories, weights, last_only)  # type: ignore[attr-defined]
        if not found:
            raise InputError("this network has no convolution with more than one place; choose another method")
        return found

    def of_value(self) -> "Agent":
        """Return the same agent with one action, whose score is the state's value. Its passes count as this agent's."""
        spec = self.spec.model_copy(update={"actions": 1, "usual_action": ()})
        if self.level == Level.LAYERS:
            graph = replace(self.network.graph, layers=list(self.network.graph.layers))
            graph.scores = graph.value or graph.add("max", "highest_score", graph.scores)
            valuer = Agent.from_graph(spec, graph)
        else:
            valuer = Agent(spec, _ValueAsScore(self._call), self.level, self.limit)
        valuer.counter = self.counter
        valuer.original = self.original
        return valuer

    def around(self, wrapper: Callable[[Call], Call]) -> "Agent":
        """Return another agent, which runs this one's model inside `wrapper`."""
        return Agent(self.spec, wrapper(self._call), self.level, self.limit)

    def uncounted(self) -> AbstractContextManager[None]:
        """Return a context in which passes are not counted."""
        return self.counter.paused()

    def blank_memories(self, count: int, vectors: np.ndarray | float = 0) -> np.ndarray:
        """Return `memories` for the first step of `count` episodes, whose observations hold these `vectors`."""
        memories = np.zeros((count, self.spec.memories_length), np.float32)
        memories[:, self.spec.memory :] = vectors
        return memories

    def outputs(self, observations: np.ndarray, memories: np.ndarray | None = None) -> Outputs:
        """Run the network on arrays.

        Args:
            observations: (N, H, W, channels), as uint8 or as float32 in [0, 1].
            memories: the hidden states, (N, length). They are blank by default.

        Returns:
            The action scores, the state values and the new hidden states.
        """
        if memories is None:
            memories = self.blank_memories(len(observations))
        return Outputs(*self.compiled(_outputs)(observations, memories))

    def scores(self, observations: np.ndarray, memories: np.ndarray) -> np.ndarray:
        """Return the action scores of any number of observations, which are run a chunk at a time."""
        size = at_a_time(observations.shape[1:])
        parts = [slice(start, start + size) for start in range(0, len(observations), size)]
        return np.concatenate([self.outputs(observations[part], memories[part]).scores for part in parts])

    def masked_scores(self, observations: np.ndarray, memories: np.ndarray) -> np.ndarray:
        """Return the action scores, with those of forbidden actions so low that they are never chosen."""
        return self.spec.head.masked(self.scores(observations, memories), memories)

    def best_actions(self, observations: np.ndarray, memories: np.ndarray) -> np.ndarray:
        """Return the best allowed action for each observation."""
        return self.spec.head.best(self.masked_scores(observations, memories))

    def compiled(self, function: Callable[..., Any], *constants: Hashable) -> Callable[..., Any]:
        """Return `function(agent, *constants, *tensors)` as a graph that is traced once, and is called on arrays."""
        return self.once(_compiled, function, *constants)

    def once(self, function: Callable[..., Kept], *constants: Hashable) -> Kept:
        """Return `function(agent, *constants)`, which is computed on first use and kept as long as the agent."""
        key = (function, constants)
        if key not in self._kept:
            self._kept[key] = function(self, *constants)
        return self._kept[key]


@dataclass(frozen=True)
class _ValueAsScore:
    call: Any

    def __call__(self, x: Tensor, memories: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        _, value, new_memories = self.call(x, memories)
        return value[:, None], value, new_memories

    def feature_maps(self, x: Tensor, memories: Tensor, weights: Tensor, last_only: bool) -> list[FeatureMap]:
        return self.call.feature_maps(x, memories, weights, last_only, of_value=True)


def _gradient(agent: Agent, x: Tensor, memories: Tensor, above: Tensor) -> Tensor:
    with tf.GradientTape() as tape:
        tape.watch(x)
        scores = agent.call(x, memories)[0]
    return tape.gradient(scores, x, above)


def _torch_form(agent: Agent) -> Any:
    from atari_saliency.agents.torch_form import LayerModule, wrapped_module

    def gradient(*arrays: np.ndarray) -> np.ndarray:
        agent.refuse_below(Level.GRADIENTS)
        with agent.uncounted():
            return agent.compiled(_gradient)(*arrays)

    if agent.level == Level.LAYERS:
        return LayerModule(agent.network.graph, agent.counter, agent.spec.memories_length)
    return wrapped_module(lambda *arrays: agent.outputs(*arrays).scores, gradient, agent.spec.memories_length)


def _compiled(agent: Agent, function: Callable[..., Any], *constants: Hashable) -> Callable[..., Any]:
    return compiled(partial(function, agent, *constants))


def _outputs(agent: Agent, observations: Tensor, memories: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    return agent.call(scaled(observations) if observations.dtype == tf.uint8 else observations, memories)
