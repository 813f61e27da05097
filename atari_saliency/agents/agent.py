"""The Agent interface, and the policy that lets an agent play."""

from collections.abc import Callable, Hashable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import partial
from types import CodeType
from typing import Any, NamedTuple, TypeVar

import numpy as np

from atari_saliency.agents import layers
from atari_saliency.agents.features import FeatureMap
from atari_saliency.agents.network import Forward, Network, Trace
from atari_saliency.agents.passes import PassCounter
from atari_saliency.agents.rounding import refuse_harmful_rounding
from atari_saliency.agents.spec import Access, AgentSpec, Graph, Level, at_a_time
from atari_saliency.core.errors import InputError
from atari_saliency.core.plugins import optional_library
from atari_saliency.core.runtime import Tensor, compiled, tf
from atari_saliency.core.seeds import draws
from atari_saliency.environments.interface import Environment
from atari_saliency.environments.play import Result, Turn, play
from atari_saliency.environments.rules import Rules

Kept = TypeVar("Kept")
Call = Callable[[Tensor, Tensor], tuple[Tensor, Tensor, Tensor]]


class Outputs(NamedTuple):
    scores: np.ndarray
    """Q-values or logits, (N, actions); or continuous actions, before they are clipped to their bounds."""
    value: np.ndarray
    memories: np.ndarray


def scaled(observations: Tensor) -> Tensor:
    """uint8 observations as the floats in [0, 1] that `Agent.call` takes."""
    return tf.cast(observations, tf.float32) * (1 / 255)


class Agent:
    """Observations and memories in; action scores, a state value and new memories out.

    `outputs` works on arrays. `call` works on tensors, and is differentiable from Level.GRADIENTS up.
    `feature_maps` needs Level.CONVOLUTIONS. `trace` also gives every layer's output, at Level.LAYERS.
    `limit` says why the level is no higher.
    """

    def __init__(self, spec: AgentSpec, call: Call, level: Level, limit: str = "") -> None:
        self.spec, self._call, self.level, self.limit = spec, call, level, limit
        self.original = self
        """For a twin or a stand-in, the agent that it was made from. Play that one for states, so all get the same."""
        self.checksum: str | None = None
        """Of the folder that it came from."""
        self.own_code: CodeType | None = None
        """Of the user's function, if the agent is one."""
        self.counter = PassCounter()
        self._kept: dict[Hashable, Any] = {}

    @classmethod
    def from_graph(cls, spec: AgentSpec, graph: Graph) -> "Agent":
        return cls(spec, Network(graph), Level.LAYERS)

    @property
    def network(self) -> Network:
        self.refuse_below(Level.LAYERS)
        assert isinstance(self._call, Network)
        return self._call

    @property
    def access(self) -> Access:
        layers = self.network.graph.layers if self.level == Level.LAYERS else None
        return Access.of(self.spec, self.level, self.limit, layers)

    def refuse_below(self, level: Level) -> None:
        if self.level < level:
            raise InputError(f"this method reads the agent's {level.name.lower()}, but {self.limit}; choose another")

    def as_torch(self) -> Any:
        """A torch.nn.Module from frames (N, frames, H, W) in [0, 1], and optionally memories, to the action scores."""
        optional_library("torch", "Agent.as_torch")
        return self.once(_torch_form)

    @property
    def passes(self) -> int:
        """How many observations have gone through the network so far."""
        return self.counter.passes

    def call(self, x: Tensor, memories: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Scores, value and new memories for float32 observations in [0, 1]."""
        self.counter.count(memories)
        return self._call(x, memories)

    def trace(self, x: Tensor, memories: Tensor, forward: Forward = layers.forward) -> Trace:
        self.counter.count(memories)
        return self.network.trace(x, memories, forward)

    def feature_maps(self, x: Tensor, memories: Tensor, weights: Tensor, last_only: bool = False) -> list[FeatureMap]:
        """Of the convolutions in running order, with the gradients of sum(weights * scores)."""
        self.refuse_below(Level.CONVOLUTIONS)
        self.counter.count(memories)
        found = self._call.feature_maps(x, memories, weights, last_only)  # type: ignore[attr-defined]
        if not found:
            raise InputError("this network has no convolution with more than one place; choose another method")
        return found

    def of_value(self) -> "Agent":
        """The same agent with one action, whose score is the state's value. Its passes count as this agent's."""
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
        """Another agent, which runs this one's model inside `wrapper`."""
        return Agent(self.spec, wrapper(self._call), self.level, self.limit)

    def uncounted(self) -> AbstractContextManager[None]:
        return self.counter.paused()

    def blank_memories(self, count: int) -> np.ndarray:
        return np.zeros((count, self.spec.memories_length), np.float32)

    def outputs(self, observations: np.ndarray, memories: np.ndarray | None = None) -> Outputs:
        """For uint8 observations (N, H, W, frames), or float32 ones in [0, 1]. Memories default to blank."""
        if memories is None:
            memories = self.blank_memories(len(observations))
        return Outputs(*self.compiled(_outputs)(observations, memories))

    def scores(self, observations: np.ndarray, memories: np.ndarray) -> np.ndarray:
        """The action scores of any number of observations, a chunk at a time."""
        size = at_a_time(observations.shape[1:])
        parts = [slice(start, start + size) for start in range(0, len(observations), size)]
        return np.concatenate([self.outputs(observations[part], memories[part]).scores for part in parts])

    def masked_scores(self, observations: np.ndarray, memories: np.ndarray) -> np.ndarray:
        return self.spec.masked(self.scores(observations, memories), memories)

    def best_actions(self, observations: np.ndarray, memories: np.ndarray) -> np.ndarray:
        return self.spec.best_actions(self.masked_scores(observations, memories))

    def compiled(self, function: Callable[..., Any], *constants: Hashable) -> Callable[..., Any]:
        """`function(agent, *constants, *tensors)`, compiled once and then called on arrays."""
        return self.once(_compiled, function, *constants)

    def once(self, function: Callable[..., Kept], *constants: Hashable) -> Kept:
        """`function(agent, *constants)`, computed on first use and kept as long as the agent."""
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


class Player:
    """An agent as a policy. It keeps one memory per game, fed by what the agent really saw."""

    def __init__(self, agent: Agent, memories: np.ndarray) -> None:
        self.agent, self.memories = agent, memories.copy()

    def __call__(self, turn: Turn) -> np.ndarray:
        return self.act(turn, self.agent.outputs(turn.observations, self.recall(turn)))

    def forgets(self, game: Environment) -> bool:
        return game.restarted or (game.life_lost and self.agent.spec.forget_at_lost_life)

    def recall(self, turn: Turn) -> np.ndarray:
        """The memories with which the running games' observations are seen."""
        self.memories[turn.slots[list(map(self.forgets, turn.games))]] = 0
        self.memories[turn.slots, self.agent.spec.memory :] = turn.vectors
        memories = self.memories[turn.slots]
        with self.agent.uncounted():
            refuse_harmful_rounding(self.agent.spec, self.agent.masked_scores, turn, memories)
        return memories

    def act(self, turn: Turn, outputs: Outputs) -> np.ndarray:
        self.memories[turn.slots] = outputs.memories
        return self.choose(turn, outputs.scores)

    def choose(self, turn: Turn, scores: np.ndarray) -> np.ndarray:
        if self.agent.spec.game.has_action_masks:
            scores = self.agent.spec.masked(scores, turn.vectors)
        if self.agent.spec.action_rule == "greedy":
            return self.agent.spec.best_actions(scores)
        # The largest of logits plus Gumbel noise is a draw from their softmax.
        noise = [draws(game.seed, "action", game.steps).gumbel(size=self.agent.spec.actions) for game in turn.games]
        return (scores + noise).argmax(-1)


def play_games(agent: Agent, rules: Rules, seeds: Sequence[int]) -> list[Result]:
    """One block of undisturbed games from their beginnings."""
    return play(agent.spec.game, rules, seeds, Player(agent, agent.blank_memories(len(seeds))))
