"""Which of an environment's actions do the same, such as NOOP and FIRE in Pong."""

import numpy as np

from atari_saliency.core.files import array_digest
from atari_saliency.core.seeds import draws
from atari_saliency.environments.interface import Environment, EnvironmentSpec, Snapshot

TRIALS = 40
RUNS = 2
RUN_STEPS = 15
"""Between trials, the player holds each of a few actions this long. One that fired all the time would always have a
shot under way, and its button would seem to do nothing."""
HOLDS = (6, 12)
"""Steps for which each action is held. The longer one serves where the player is in the middle of a move."""
ALIKE = 0.92
"""Two actions are alike if they show the same in this share of the trials in which any action matters."""


def _outcome(game: Environment, start: Snapshot, action: int, hold: int) -> str | None:
    """None if a life is lost, after which a button may only hasten a serve that comes anyway."""
    game.restore(start)
    seen = []
    for _ in range(hold):
        step = game.step(action)
        seen += [game.frames[-1], np.array(step.reward, float)]
        if step.over or step.life_lost:
            return None
    return array_digest(*seen)


def _same_outcomes(game: Environment, actions: int) -> np.ndarray | None:
    """(actions, actions), from where the game stands. None if no action matters there, or a life is at stake."""
    start = game.snapshot()
    for hold in HOLDS:
        outcomes = [_outcome(game, start, action, hold) for action in range(actions)]
        game.restore(start)
        if None in outcomes:
            return None
        if len(set(outcomes)) > 1:
            return np.array(outcomes)[:, None] == np.array(outcomes)
    return None


def action_classes(spec: EnvironmentSpec) -> np.ndarray:
    """For each action, the first one that is like it. It is tried along a seeded random player's games."""
    actions = len(spec.action_names)
    game = spec.open()
    game.reset(0)
    trials = []
    for trial, walk in enumerate(draws(0, "alike actions").integers(actions, size=(TRIALS, RUNS))):
        for action in walk.repeat(RUN_STEPS):
            if game.step(action).over:
                game.reset(trial)
        if (same := _same_outcomes(game, actions)) is not None:
            trials.append(same)
    game.close()
    classes = np.arange(actions)
    if trials:
        for action, is_alike in enumerate(np.mean(trials, 0) >= ALIKE):
            classes[action] = classes[is_alike.argmax()]
    return classes
