"""The interface that every agent has, whichever library it came from."""

import math
import sys
from collections.abc import Callable, Hashable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import partial
from types import CodeType
from typing import Any, NamedTuple, TypeVar

import numpy as np

from atari_saliency.agents.engines.choice import default_engine, engine_for
from atari_saliency.agents.engines.interface import Engine, Placement
from atari_saliency.agents.engines.tensorflow_engine import TENSORFLOW
from atari_saliency.agents.entry_view import EntryView, ViewedCall
from atari_saliency.agents.network import FeatureMap, Forward, Network, Trace, forward
from atari_saliency.agents.passes import PassCounter
from atari_saliency.agents.spec import Access, AgentSpec, Graph, Level
from atari_saliency.agents.tensorflow_form import ThroughArrays
from atari_saliency.agents.tokens import Attention
from atari_saliency.core.errors import InputError, one_line, unknown
from atari_saliency.core.own_code import optional_library
from atari_saliency.core.runtime import Tensor
from atari_saliency.environments.background import background
from atari_saliency.environments.described import DescribedSpec
from atari_saliency.environments.states import CHUNK, at_a_time

CUT_GRADIENTS = "its gradients are cut, as by NumPy, detach, no_grad or whole numbers"
Kept = TypeVar("Kept")
Call = Callable[[Tensor, Tensor], tuple[Tensor, Tensor, Tensor]]


class Outputs(NamedTuple):
    """What an agent gives for some observations."""

    scores: np.ndarray
    """Q-values or logits, (N, actions); or continuous actions, before they are clipped to their bounds."""
    value: np.ndarray
    memories: np.ndarray


class Agent:
    """An agent turns observations and hidden states into action scores, state values and new hidden states.

    `load_agent` makes one. `outputs` works on arrays. `call` works on tensors, and is differentiable from
    Level.GRADIENTS up. `feature_maps` needs Level.CONVOLUTIONS, and `trace` needs Level.LAYERS.

    Attributes:
        spec: the agent's environment and actions.
        level: how much of the network methods can see.
        limit: why the level is no higher.
        engine: the library that runs it, and on which device.
    """

    def __init__(
        self, spec: AgentSpec, call: Call, level: Level, limit: str = "", engine: Engine | None = None
    ) -> None:
        self.spec = spec
        self._call: Any = call
        self.level = level
        self.limit = limit
        self.engine = engine or default_engine()
        self.original = self
        """A backdoored copy or a randomised network names here the agent that it was made from, which plays for it."""
        self.checksum: str | None = None
        """The checksum of the agent's folder, or None for a live model."""
        self.own_code: CodeType | None = None
        """Of the user's function, if the agent is one."""
        self.runs_only_our_code = False
        """Whether it is a foreign model that its folder alone decides."""
        self.counter = PassCounter()
        self._kept: dict[Hashable, Any] = {}
        self._most_rows = sys.maxsize
        """It is lowered whenever the memory runs out."""

    @classmethod
    def from_graph(cls, spec: AgentSpec, graph: Graph, engine: Engine | None = None) -> "Agent":
        """Return the agent that runs this graph of layers."""
        network = Network(graph, engine or default_engine())
        return cls(spec, network, Level.LAYERS, engine=network.engine)

    def placed(self, placement: Placement) -> "Agent":
        """Return the same agent on this device and in this precision. What the placement leaves open stays as it is."""
        if placement == Placement():
            return self
        if not hasattr(self._call, "on"):
            raise InputError(f"PyTorch cannot run this agent, since {self.limit}; leave `device` and `precision` out")
        engine = engine_for(placement.model_copy(update={"device": placement.device or self.engine.placement.device}))
        placed = self.with_spec(self.spec)
        placed._call = self._call.on(engine)
        placed.engine = engine
        return placed

    @property
    def network(self) -> Network:
        """The agent's layers. An agent whose layers cannot be read refuses this."""
        self.refuse_below(Level.LAYERS)
        assert isinstance(self._call, Network)
        return self._call

    @property
    def access(self) -> Access:
        """What a method may use of this agent."""
        kinds = getattr(self.original._call, "kinds", None) if self.level > Level.GRADIENTS else None
        return Access.of(self.spec, self.level, self.limit, kinds)

    def refuse_below(self, level: Level) -> None:
        """Refuse a method that needs to see more of the network than this agent shows."""
        if self.level < level:
            raise InputError(f"this method reads the agent's {level.name.lower()}, but {self.limit}; choose another")

    def as_torch(self) -> Any:
        """Return a torch.nn.Module from frames (N, frames, H, W) in [0, 1], and any memories, to action scores."""
        optional_library("torch", "Agent.as_torch")
        return self.once(_torch_form)

    @property
    def shares_weights(self) -> bool:
        """Whether it is a model too large to copy, which therefore changes as its user trains it further."""
        return getattr(self.original._call, "is_large", False)

    @property
    def passes(self) -> int:
        """How many observations have gone through the network so far."""
        return self.counter.passes

    def call(self, x: Tensor, memories: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Run the network on TensorFlow's tensors. An agent that runs in PyTorch also takes PyTorch's.

        Args:
            x: float32 observations (N, H, W, channels). Those that a Batch holds as uint8 are divided by 255.
            memories: the hidden states, (N, length).

        Returns:
            The action scores, the state values and the new hidden states.
        """
        self.counter.count(memories)
        return self._call_for(x)(x, memories)

    def _call_for(self, x: Tensor) -> Any:
        return self._call if self.engine.owns(x) else self.once(_tensorflow_form)

    def trace(self, x: Tensor, memories: Tensor, forward: Forward = forward) -> Trace:
        """Run the network as `call` does, and keep every layer's output."""
        self.refuse_below(Level.LAYERS)
        self.counter.count(memories)
        return self._call_for(x).trace(x, memories, forward)

    def feature_maps(self, x: Tensor, memories: Tensor, weights: Tensor, last_only: bool = False) -> list[FeatureMap]:
        """Return each convolution's activations in running order, with the gradients of sum(weights * scores).

        The tokens that enter a layer of attention count as the activations of one.
        """
        self.refuse_below(Level.CONVOLUTIONS)
        self.counter.count(memories)
        found = self._call_for(x).feature_maps(x, memories, weights, last_only)
        if not found:
            raise InputError("this network has no convolution with more than one place; choose another method")
        return found

    def attention(self, x: Tensor, memories: Tensor, weights: Tensor | None = None) -> Attention:
        """Return the attention over the image's tokens, with any gradients of sum(weights * scores)."""
        self.counter.count(memories)
        return self._call.attention(x, memories, weights)

    def of_value(self) -> "Agent":
        """Return the same agent with one action, whose score is the state's value. Its passes count as this agent's."""
        spec = self.spec.model_copy(update={"actions": 1, "usual_action": ()})
        if self.level == Level.LAYERS:
            graph = replace(self.network.graph, layers=list(self.network.graph.layers))
            graph.scores = graph.value or graph.add("max", "highest_score", graph.scores)
            valuer = Agent.from_graph(spec, graph, self.engine)
        else:
            valuer = Agent(spec, _ValueAsScore(self._call), self.level, self.limit, self.engine)
        valuer.counter = self.counter
        valuer.original = self.original
        return valuer

    def of_entry(self, entry: str) -> "Agent":
        """Return the same agent with maps made of this entry of its observation, while the others stay as they are."""
        forms = self.spec.game.form.forms
        if entry not in forms:
            raise unknown("entry", entry, forms)
        return self if entry == self.spec.game.form.name else self.once(_entry_view, entry)

    def with_spec(self, spec: AgentSpec) -> "Agent":
        """Return the same network with another description, such as that of recordings of its environment."""
        other = Agent(spec, self._call, self.level, self.limit, self.engine)
        other.checksum = self.checksum
        other.own_code = self.own_code
        other.runs_only_our_code = self.runs_only_our_code
        return other

    def around(self, wrapper: Callable[[Call], Call]) -> "Agent":
        """Return another agent, which runs this one's model inside `wrapper`."""
        return Agent(self.spec, wrapper(self._call), self.level, self.limit, self.engine)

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
            observations: (N, H, W, channels) as a Batch holds them, or as float32 in [0, 1] in place of uint8.
            memories: the hidden states, (N, length). They are blank by default.

        Returns:
            The action scores, the state values and the new hidden states.
        """
        if memories is None:
            memories = self.blank_memories(len(observations))
        return self._in_parts(observations, memories, self._most_rows)

    def scores(self, observations: np.ndarray, memories: np.ndarray) -> np.ndarray:
        """Return the action scores of any number of observations, which are run a batch at a time."""
        return self._in_parts(observations, memories, self.batch_size()).scores

    def _in_parts(self, observations: np.ndarray, memories: np.ndarray, size: int) -> Outputs:
        run = self.compiled(_outputs)
        parts = list(self.in_batches(len(observations), lambda rows: run(observations[rows], memories[rows]), size))
        return Outputs(*(parts[0] if len(parts) == 1 else map(np.concatenate, zip(*parts, strict=True))))

    def batch_size(self, usual: int = CHUNK) -> int:
        """Return how many observations to run at once, where `usual` would suit a small CNN in TensorFlow."""
        size = self.once(_batch_size)
        return min(self._most_rows, max(1, size * usual // CHUNK) if self.engine is TENSORFLOW else size)

    def in_batches(self, count: int, run: Callable[[slice], Kept], size: int) -> Iterator[Kept]:
        """Yield `run(rows)` for slices of `count` rows. Whenever the memory runs out, all batches are halved."""
        start = 0
        while start < count:
            rows = slice(start, min(count, start + size, start + self._most_rows))
            try:
                result = run(rows)
            except Exception as error:
                if not self.engine.is_out_of_memory(error):
                    raise
                self._halve_batches(error)
            else:
                yield result
                start = rows.stop

    def _halve_batches(self, error: Exception) -> None:
        if self._most_rows == 1:
            raise InputError(
                f"a single observation does not fit into the memory ({one_line(error)[:120]}); free some, or choose "
                "a lower `precision` or another `device`"
            ) from None
        self._most_rows = max(1, self.batch_size() // 2)

    def masked_scores(self, observations: np.ndarray, memories: np.ndarray) -> np.ndarray:
        """Return the action scores, with those of forbidden actions so low that they are never chosen."""
        return self.spec.head.masked(self.scores(observations, memories), memories)

    def best_actions(self, observations: np.ndarray, memories: np.ndarray) -> np.ndarray:
        """Return the best allowed action for each observation."""
        return self.spec.head.best(self.masked_scores(observations, memories))

    def compiled(self, function: Callable[..., Any], *constants: Hashable) -> Callable[..., Any]:
        """Return `function(agent, *constants, *tensors)` as the engine compiles it, to be called on arrays."""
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

    def attention(self, x: Tensor, memories: Tensor, weights: Tensor | None) -> Attention:
        return self.call.attention(x, memories, weights, of_value=True)


def input_gradient(agent: Agent, x: Tensor, memories: Tensor, to_scores: Tensor, to_value: Tensor = None) -> Tensor:
    """Return the gradient to the input of sum(to_scores * scores), plus any sum(to_value * value)."""
    engine = agent.engine
    with engine.tape() as tape:
        x = tape.watch(x)
        scores, value, _ = agent.call(x, memories)
        if to_value is not None:
            scores = engine.concatenate([scores, value[:, None]])
            to_scores = engine.concatenate([to_scores, to_value[:, None]])
    return tape.gradient(scores, x, to_scores)


def _entry_view(agent: Agent, entry: str) -> Agent:
    assert isinstance(agent.spec.game, DescribedSpec)
    environment = agent.spec.game.of_entry(entry)
    view = EntryView(agent.spec, entry)
    call: Any = ViewedCall(view, agent.engine, agent._call)
    level, limit = min(agent.level, Level.GRADIENTS), agent.limit or "its layers are read only from its first image"
    has_gradients = not environment.form.is_whole
    if hasattr(agent._call, "of_entry"):
        call = agent._call.of_entry(view)
        level = Level.OPERATIONS if agent.limit == CUT_GRADIENTS else agent.level
        has_gradients = call.has_gradients
    if level > Level.OUTPUTS and not has_gradients:
        level, limit = Level.OUTPUTS, CUT_GRADIENTS
    spec = agent.spec.model_copy(update={"game": environment, "fill": background(environment)})
    viewed = Agent(spec, call, level, limit, agent.engine)
    viewed.counter = agent.counter
    viewed.own_code = agent.own_code
    return viewed


def _flat_feature_maps(agent: Agent, last_only: bool, *tensors: Tensor) -> list[Tensor]:
    return [tensor for found in agent.feature_maps(*tensors, last_only=last_only) for tensor in found]  # type: ignore[misc]


def _uncounted(agent: Agent, function: Callable[..., Any], *constants: Hashable) -> Callable[..., Any]:
    def run(*arrays: np.ndarray) -> Any:
        with agent.uncounted():
            return agent.compiled(function, *constants)(*arrays)

    return run


def _tensorflow_form(agent: Agent) -> Call:
    if agent.level == Level.LAYERS:
        return agent.network.on(TENSORFLOW)
    features = partial(_uncounted, agent, _flat_feature_maps)
    return ThroughArrays(_uncounted(agent, _outputs), _uncounted(agent, input_gradient), features, agent.spec.actions)


def _torch_form(agent: Agent) -> Any:
    from atari_saliency.agents.torch_form import LayerModule, native_module, wrapped_module

    def gradient(*arrays: np.ndarray) -> np.ndarray:
        agent.refuse_below(Level.GRADIENTS)
        return _uncounted(agent, input_gradient)(*arrays)

    length = agent.spec.memories_length
    if agent.level == Level.LAYERS:
        return LayerModule(agent.network.graph, agent.counter, length)
    if agent.engine is not TENSORFLOW:
        return native_module(agent.call, agent.engine, length)
    return wrapped_module(lambda *arrays: agent.outputs(*arrays).scores, gradient, length)


def _batch_size(agent: Agent) -> int:
    def run_one() -> None:
        _uncounted(agent, _outputs)(np.zeros((1, *shape), np.uint8), agent.blank_memories(1))

    shape = agent.spec.game.layout.shape
    return agent.engine.batch_size(run_one, at_a_time([math.prod(shape) + agent.spec.game.vector_length]))


def _compiled(agent: Agent, function: Callable[..., Any], *constants: Hashable) -> Callable[..., Any]:
    return agent.engine.compiled(partial(function, agent, *constants))


def _outputs(agent: Agent, observations: Tensor, memories: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    return agent.call(agent.engine.scaled(observations), memories)
