"""We hold an image as 256 levels. Where that rounds it, every step checks that the agent's action stays the same."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from atari_saliency.agents.agent import Agent, Outputs
from atari_saliency.agents.spec import AgentSpec
from atari_saliency.core.errors import InputError
from atari_saliency.core.seeds import draws
from atari_saliency.environments.gym.observations import as_levels
from atari_saliency.environments.gym.spec import GymSpec
from atari_saliency.environments.interface import Environment
from atari_saliency.environments.play import Result, Turn, play
from atari_saliency.environments.rules import Rules

TIE = 1e-4
"""Two scores that are closer than this share of the largest one may be ordered by rounding."""
SAME_ACTION = 2e-3
"""Continuous actions are the same if they are closer than this share of their ranges."""
ROUND_IT = "round the image to 256 levels in a wrapper, so that your own loop plays the same"


def is_same_choice(spec: AgentSpec, scores: np.ndarray, action: Any) -> bool:
    """Whether an agent with these scores would play this action, up to the rounding of floats."""
    if spec.game.is_continuous:
        return bool(spec.distances(scores, np.ravel(action)) < SAME_ACTION)
    is_known = 0 <= action < len(scores)
    return bool(is_known and scores[action] >= scores.max() - TIE * abs(scores[np.isfinite(scores)]).max())


def _unrounded(spec: GymSpec, game: Any) -> np.ndarray | None:
    """The image in [0, 1] as the environment gave it, or None if holding it has rounded nothing."""
    form = spec.observation
    given = np.asarray(game.given[form.key] if form.key else game.given)
    if given.dtype == np.uint8:
        return None
    levels = as_levels(form.in_our_order(given), form.levels)
    # A difference of over half a level means that a snapshot was restored since this image was given.
    is_rounded = 0.01 < abs(levels - game.observation).max() < 0.51
    return levels / np.float32(255) if is_rounded else None


def refuse_harmful_rounding(
    spec: AgentSpec, scores_of: Callable[[np.ndarray, np.ndarray], np.ndarray], turn: Turn, memories: np.ndarray
) -> None:
    """Raise an InputError if, in one of the turn's episodes, the agent acts otherwise on the unrounded image."""
    if not isinstance(spec.game, GymSpec):
        return
    for game, memory in zip(turn.games, memories, strict=True):
        unrounded = _unrounded(spec.game, game)
        if unrounded is None:
            continue
        action = spec.best_actions(scores_of(game.observation[None], memory[None])[0])
        scores = scores_of(unrounded, memory[None])[0]
        # An agent that gives NaN is refused elsewhere, with that reason.
        if not np.isnan(scores).any() and not is_same_choice(spec, scores, action):
            raise InputError(
                f"at step {game.steps}, the model acts otherwise once its image is rounded to our 256 levels; "
                f"{ROUND_IT}"
            )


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
