"""The figure `decisions`: the chance that deletion changes the action, averaged over log percent and over games."""

import numpy as np

from atari_saliency.analysis.jackknife import DOUBTED_STATES, Jackknifed, ratio_of_sums
from atari_saliency.analysis.statistics import log_weights
from atari_saliency.results.assessment import AssessedGame, Assessment

MOST_OFF_BACKGROUND = 0.1
"""The share of states with another background up to which deletion still counts as erasing."""


def _over_games(assessment: Assessment, curves: list[tuple[float, ...]], states: int) -> Jackknifed:
    per_game = np.array(curves) @ log_weights(assessment.provenance.plan.percentages)
    value, left_out = ratio_of_sums(per_game, np.ones(len(per_game)))
    return Jackknifed(float(value), left_out, floor=DOUBTED_STATES / states)


def decisions(assessment: Assessment, games: list[AssessedGame]) -> Jackknifed:
    return _over_games(assessment, [game.changed for game in games], sum(game.states for game in games))


def lead_over_random(assessment: Assessment, games: list[AssessedGame]) -> Jackknifed:
    """(decisions - random's) / (1 - random's)."""
    own = decisions(assessment, games)
    chance = _over_games(assessment, [game.changed_by_chance for game in games], 1)
    room = max(1 - chance.value, 1e-9)
    left_out = (own.left_out - chance.left_out) / np.maximum(1 - chance.left_out, 1e-9)
    return Jackknifed((own.value - chance.value) / room, left_out, own.floor / room)


def background_refusal(off_background: float, setting: str) -> str | None:
    if off_background <= MOST_OFF_BACKGROUND:
        return None
    return (
        f"the game's background changes, and in {100 * off_background:.0f} % of the states deletion would paint "
        f"instead of erasing; lower {setting} to a stretch before the change"
    )
