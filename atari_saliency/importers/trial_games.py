"""Settle by play what cannot be read from a model or from a first look at its environment."""

from collections.abc import Callable
from typing import Any

import numpy as np

from atari_saliency.agents.agent import Agent, play_games
from atari_saliency.environments.gym.spec import GymSpec
from atari_saliency.environments.play import Result, play, random_policy
from atari_saliency.environments.rules import Rules
from atari_saliency.importers.imported import Imported
from atari_saliency.importers.options import ImportOptions
from atari_saliency.importers.whole_episodes import check_over_whole_episodes

SEEDS = range(6)
STEPS = 500
CLEAR_LEAD = 4
"""In standard errors. A wrong switch would be worse than none."""


def _clipped(games: list[Result]) -> np.ndarray:
    return np.array([game.clipped for game in games], float)


def _clearly_above(scores: np.ndarray, others: np.ndarray) -> bool:
    # Games that happen to agree prove no certainty, so each counts as off by a point.
    error = np.sqrt((scores.var(ddof=1) + others.var(ddof=1) + 1) / len(scores))
    return bool(scores.mean() - others.mean() > CLEAR_LEAD * error)


def _with_setting(imported: Imported, key: str, value: Any) -> Imported:
    if key in ImportOptions.model_fields:
        return Imported(imported.source, imported.given, imported.options.model_copy(update={key: value}))
    return Imported(imported.source, {**imported.given, key: value}, imported.options)


def _agent_with(imported: Imported, key: str, value: Any) -> Agent:
    """Another range needs no second import, which takes a second."""
    if key == "input_max":
        return imported.agent.around(lambda call: lambda x, memories: call(value * x, memories))
    return _with_setting(imported, key, value).agent


def settled_by_play(imported: Imported, say: Callable[[str], None] = lambda _: None) -> Imported:
    """The import with the other setting if that plays clearly better, also than chance. Its notes say so."""
    if isinstance(imported.spec.game, GymSpec):
        say("playing whole episodes, to check that we play them as your own loop does")
        check_over_whole_episodes(imported)
    for key, value in list(imported.doubts):
        say(f"playing {len(SEEDS)} short games with and without {key} = {value}")
        own = _clipped(play_games(imported.agent, Rules(step_limit=STEPS), SEEDS))
        others = _clipped(play_games(_agent_with(imported, key, value), Rules(step_limit=STEPS), SEEDS))
        rewards = f"{others.mean():.1f} rewards in short games against {own.mean():.1f}"
        if _clearly_above(own, others):
            imported.doubts.remove((key, value))
            imported.notes.append(f"{key} = {value} plays worse ({rewards})")
        elif _clearly_above(others, own) and _beats_chance(imported, others):
            imported = _with_setting(imported, key, value)
            imported.notes.append(f"{key} = {value} was chosen, since it plays better ({rewards})")
    return imported


def _beats_chance(imported: Imported, scores: np.ndarray) -> bool:
    return _clearly_above(scores, _clipped(play(imported.spec.game, Rules(step_limit=STEPS), SEEDS, random_policy)))
