"""The figure `twins`: how far a method's maps prefer each twin's own mark, averaged over the plants."""

import numpy as np

from atari_saliency.core.statistics import DOUBTED_STATES, FEWEST_GAMES, Jackknifed, ratio_of_sums
from atari_saliency.evaluation.twins.records import TOP_SIZES, Plant, TwinsResult

FEWEST_PROVEN = 0.1
"""The share of marked states that must pass for each plant."""
MISSED = 0.5
"""A method misses a plant on which it scores less than this."""
STANDARD_SIZE = TOP_SIZES.index(1.0)


def _sums(result: TwinsResult, size: int) -> tuple[np.ndarray, np.ndarray]:
    """(games, plants): the sum of the states' scores, and their number."""
    states = [[game.twins.get(plant, []) for plant in result.plants] for game in result.games]
    sums = [[sum(state[size] for state in of_plant) for of_plant in of_game] for of_game in states]
    return np.array(sums, float), np.array([[len(of_plant) for of_plant in of_game] for of_game in states])


def twins(result: TwinsResult, size: int = STANDARD_SIZE) -> Jackknifed | None:
    """None unless every plant has a proven state in these games."""
    sums, counts = _sums(result, size)
    if not result.plants or result.misses_the_plant or not counts.sum(0).all():
        return None
    by_plant, left_out = ratio_of_sums(sums, counts)
    # Equal maps for both twins leave nothing to doubt.
    floor = 0.0 if result.twins_alike else DOUBTED_STATES / float(counts.sum())
    errors = ((sums - counts * by_plant) / counts.sum(0) / len(by_plant)).T
    has_pair = np.array(result.seeds()) % result.pairs == np.arange(result.pairs)[:, None]
    by_pair = errors[:, None] * has_pair if result.pairs > 1 else None
    return Jackknifed(float(by_plant.mean()), left_out.mean(1), floor, sums / counts.clip(1), by_pair)


def plant_scores(result: TwinsResult) -> dict[Plant, float]:
    by_plant, _ = ratio_of_sums(*_sums(result, STANDARD_SIZE))
    return dict(zip(result.plants, by_plant.tolist(), strict=True))


def refusal(result: TwinsResult) -> str | None:
    """Why the twin test has no figures for this agent, or None if it has."""
    if not result.provenance.plan["plants"]:
        return "assessment.plants is empty"
    if not result.plants:
        return "the agent's frames are too small for the marks"
    for plant, facts in result.plants.items():
        games = sum(plant in game.twins for game in result.games)
        too_few_games = games < min(FEWEST_GAMES, len(result.games)) and not result.misses_the_branch
        if facts.proven < FEWEST_PROVEN or too_few_games:
            return (
                f"the twins of the {plant} plant act on their own mark alone in only {100 * facts.proven:.0f} % of "
                "the marked states, so the truth is unknown; raise assessment.states or try another assessment.seed"
            )
    return None
