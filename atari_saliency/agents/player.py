"""An agent as a policy, and `play`, which rolls it out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from atari_saliency.agents.agent import Agent, Outputs
from atari_saliency.core.errors import InputError
from atari_saliency.core.seeds import draws
from atari_saliency.environments.gym.observations import ObservationForm, as_levels
from atari_saliency.environments.gym.spec import GymSpec
from atari_saliency.environments.interface import Snapshot
from atari_saliency.environments.rollout import Decision, Intervention, Policy, Trajectory, Turn, rollout
from atari_saliency.environments.rules import Rules
from atari_saliency.environments.states import Inputs

ROUND_IT = "round the image to 256 levels in a wrapper, so that your own loop plays the same"
LEAST_ROUNDING = 0.01
MOST_ROUNDING = 0.51
"""A difference of more levels means that a snapshot was restored since the environment gave its image."""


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


@dataclass(frozen=True)
class _RoundingCheck(Intervention):
    """We hold an image as 256 levels. Where that rounds it, every step checks that the agent's action is the same."""

    agent: Agent
    form: ObservationForm

    def _unrounded(self, environment: Any) -> np.ndarray | None:
        """Return the image in [0, 1] as the environment gave it, or None if holding it has rounded nothing."""
        given = np.asarray(environment.given[self.form.key] if self.form.key else environment.given)
        if given.dtype == np.uint8:
            return None
        levels = as_levels(self.form.in_our_order(given), self.form.levels)
        is_rounded = LEAST_ROUNDING < abs(levels - environment.observation).max() < MOST_ROUNDING
        return levels / np.float32(255) if is_rounded else None

    def observe(self, turn: Turn, true: Inputs, decision: Decision) -> None:
        images = {row: image for row, image in enumerate(map(self._unrounded, turn.environments)) if image is not None}
        if not images:
            return
        rounded = true.only(list(images))
        with self.agent.uncounted():
            actions = self.agent.best_actions(*rounded)
            scores = self.agent.masked_scores(np.concatenate(list(images.values())), rounded.memories)
        for row, action, unrounded in zip(images, actions, scores, strict=True):
            # An agent that gives NaN is refused elsewhere, with that reason.
            if not np.isnan(unrounded).any() and not self.agent.spec.head.is_best(unrounded, action):
                raise InputError(
                    f"at step {turn.environments[row].steps}, the model acts otherwise once its image is rounded to "
                    f"our 256 levels; {ROUND_IT}"
                )


def play(
    agent: Agent, rules: Rules, seeds: Sequence[int], *interventions: Intervention, **options: Any
) -> list[Trajectory]:
    """Roll an agent out in its own environment. The options are those of `rollout`.

    Each snapshot in `starts` also holds the agent's `memory` at that moment.
    """
    environment = agent.spec.game
    if isinstance(environment, GymSpec):
        interventions += (_RoundingCheck(agent, environment.observation),)
    return rollout(Player(agent, seeds, options.get("starts")), environment, rules, seeds, *interventions, **options)
