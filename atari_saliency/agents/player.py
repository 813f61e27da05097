"""An agent as a policy, and `play`, which rolls it out."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from atari_saliency.agents.agent import Agent, Outputs
from atari_saliency.core.seeds import draws
from atari_saliency.environments.interface import Snapshot
from atari_saliency.environments.rollout import Decision, Intervention, Policy, Trajectory, Turn, rollout
from atari_saliency.environments.rules import Rules
from atari_saliency.environments.states import Inputs


def decide(agent: Agent, turn: Turn, outputs: Outputs) -> Decision:
    """Return what the agent does on these outputs. An agent that samples draws by the episode's seed and step."""
    head = agent.spec.head
    scores = head.masked(outputs.scores, turn.vectors)
    generators = (draws(each.seed, "action", each.steps) for each in turn.environments)
    return Decision(head.sample(scores, generators), head.best(scores), outputs.scores, outputs.value)


class Player(Policy):
    """An agent as a policy. It keeps a hidden state for each episode, which follows from what the agent really got."""

    def __init__(self, agent: Agent, seeds: Sequence[int], starts: Mapping[int, Snapshot] | None = None) -> None:
        self.agent = agent
        self.memories = (
            np.stack([starts[seed]["memory"] for seed in seeds]) if starts else agent.blank_memories(len(seeds))
        )

    def recall(self, turn: Turn) -> np.ndarray:
        spec = self.agent.spec
        self.memories[turn.slots[list(map(spec.forgets, turn.environments))]] = 0
        self.memories[turn.slots, spec.memory :] = turn.vectors
        return self.memories[turn.slots]

    def act(self, turn: Turn, inputs: Inputs) -> Decision:
        return self.act_on(turn, self.agent.outputs(*inputs))

    def act_on(self, turn: Turn, outputs: Outputs) -> Decision:
        """Act on outputs that the caller has computed, together with those of other players."""
        self.memories[turn.slots] = outputs.memories
        return decide(self.agent, turn, outputs)


def play(
    agent: Agent, rules: Rules, seeds: Sequence[int], *interventions: Intervention, **options: Any
) -> list[Trajectory]:
    """Roll an agent out in its own environment. The options are those of `rollout`.

    Each snapshot in `starts` also holds the agent's `memory` at that moment.
    """
    environment = agent.spec.game
    return rollout(Player(agent, seeds, options.get("starts")), environment, rules, seeds, *interventions, **options)
