"""The Agent interface, and the policy that lets an agent play."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from atari_saliency.agents.network import Network
from atari_saliency.agents.spec import AgentSpec, Graph, Level
from atari_saliency.games.play import Result, Turn, play
from atari_saliency.games.seeds import draws
from atari_saliency.games.spec import Rules
from atari_saliency.runtime import Tensor, compiled, tf

Call = Callable[[Tensor, Tensor], tuple[Tensor, Tensor, Tensor]]


class Outputs(NamedTuple):
    scores: np.ndarray
    """Q-values or logits, (N, actions)."""
    value: np.ndarray
    memories: np.ndarray


def scaled(observations: Tensor) -> Tensor:
    """uint8 observations as the floats in [0, 1] that `Agent.call` takes."""
    return tf.cast(observations, tf.float32) * (1 / 255)


class Agent:
    """Observations and memories in; action scores, a state value and new memories out.

    `call(x, memories)` does that on tensors, with `x` in [0, 1], and is differentiable from
    Level.GRADIENTS up. At Level.LAYERS it is a Network. `limit` says why the level is no higher.
    """

    def __init__(self, spec: AgentSpec, call: Call, level: Level, limit: str = "") -> None:
        self.spec, self.call, self.level, self.limit = spec, call, level, limit
        self._graphs: dict[Hashable, Callable[..., Any]] = {}

    @classmethod
    def from_graph(cls, spec: AgentSpec, graph: Graph) -> "Agent":
        return cls(spec, Network(graph), Level.LAYERS)

    @property
    def network(self) -> Network:
        assert isinstance(self.call, Network), "the method must declare that it needs Level.LAYERS"
        return self.call

    def blank_memories(self, count: int) -> np.ndarray:
        return np.zeros((count, self.spec.memory), np.float32)

    def outputs(self, observations: np.ndarray, memories: np.ndarray | None = None) -> Outputs:
        """For uint8 observations (N, H, W, frames), or float32 ones in [0, 1]. Memories default to blank."""
        if memories is None:
            memories = self.blank_memories(len(observations))
        return Outputs(*self.graph(_outputs)(observations, memories))

    def graph(self, function: Callable[..., Any], *constants: Hashable) -> Callable[..., Any]:
        """`function(agent, *constants, *tensors)`, compiled once and then called on arrays."""
        key = (function, constants)
        if key not in self._graphs:
            self._graphs[key] = compiled(lambda *tensors: function(self, *constants, *tensors))
        return self._graphs[key]


def _outputs(agent: Agent, observations: Tensor, memories: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    return agent.call(scaled(observations) if observations.dtype == tf.uint8 else observations, memories)


class Player:
    """An agent as a policy. It keeps one memory per game, fed by what the agent really saw."""

    def __init__(self, agent: Agent, memories: np.ndarray) -> None:
        self.agent, self.memories = agent, memories.copy()

    def __call__(self, turn: Turn) -> np.ndarray:
        return self.act(turn, self.agent.outputs(turn.observations, self.memories[turn.slots]))

    def act(self, turn: Turn, outputs: Outputs) -> np.ndarray:
        self.memories[turn.slots] = outputs.memories
        if self.agent.spec.action_rule == "greedy":
            return outputs.scores.argmax(-1)
        # The largest of logits plus Gumbel noise is a draw from their softmax.
        noise = [draws(game.seed, "action", game.steps).gumbel(size=self.agent.spec.actions) for game in turn.games]
        return (outputs.scores + noise).argmax(-1)


def play_games(agent: Agent, rules: Rules, seeds: Sequence[int]) -> list[Result]:
    """One block of undisturbed games from their beginnings."""
    return play(agent.spec.game, rules, seeds, Player(agent, agent.blank_memories(len(seeds))))
