"""The settings of an audit."""

from typing import Annotated, Any

import numpy as np
from pydantic import AfterValidator, BeforeValidator, Field

from atari_saliency.analysis.statistics import FEWEST_GAMES
from atari_saliency.core.settings import Seed, Settings, Whole

MOST_EPISODES = 32
FEWEST_EPISODES = 12
LONG_EPISODE = 1_000
"""Where episodes last more steps than this on average, an audit plays fewer of them by default."""
STEP_LIMIT = 10_000
STEPS_AN_EPISODE = 500
Box = tuple[Whole, Whole, Whole, Whole]
"""Top, left, bottom and right, in pixels of the agent's own frame. The last two lie just outside it."""


def _as_tuples(values: Any) -> Any:
    """One address or attribute may stand alone."""
    if not isinstance(values, dict):
        return values
    return {
        name: tuple(np.asarray(own, object).tolist())
        if hasattr(own, "__iter__") and not isinstance(own, str)
        else (own,)
        for name, own in values.items()
    }


def _printable(name: str) -> str:
    if not name.isprintable():
        raise ValueError(f"the name {name!r} holds a line break or a control character; remove it")
    return name


Name = Annotated[str, Field(min_length=1, max_length=64), AfterValidator(_printable)]


def _as_names(names: Any) -> Any:
    return (names,) if isinstance(names, str) else names


class AuditPlan(Settings):
    games: Annotated[int, Field(ge=FEWEST_GAMES, le=1_000)] | None = None
    """The number of episodes. By default it depends on their length."""
    seed: Seed = 0
    steps: Annotated[int, Field(ge=1, le=1_000_000)] = STEP_LIMIT
    """An episode that has not ended after so many steps is cut."""
    states: Annotated[int, Field(ge=1, le=200)] = 16
    """From each episode, for `changes`."""
    grid: Annotated[int, Field(ge=0, le=8)] = 3
    """Regions along each side, unless `regions` names some."""
    regions: Annotated[dict[Name, Box], BeforeValidator(_as_tuples), Field(max_length=64)] = {}
    things: Annotated[
        dict[Name, Annotated[tuple[int | str, ...], Field(min_length=1)]], BeforeValidator(_as_tuples)
    ] = {}
    """The user's own, each with its addresses or attributes."""
    only: Annotated[tuple[Name, ...], BeforeValidator(_as_names)] = ()
    """The parts to audit. By default, all."""

    def seeds(self, mean_length: float) -> list[int]:
        fitting = 4 * round(MOST_EPISODES * LONG_EPISODE / mean_length / 4)
        episodes = self.games or min(max(fitting, FEWEST_EPISODES), MOST_EPISODES)
        return list(range(self.seed, self.seed + episodes))


def episodes_at_first(episodes: int, mean_length: float) -> int:
    """How many of an audit's episodes every part is played in: all of them, unless they are long."""
    return min(episodes, max(FEWEST_GAMES, round(episodes * STEPS_AN_EPISODE / mean_length)))
