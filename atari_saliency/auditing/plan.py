"""The settings of an audit."""

from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator, Field

from atari_saliency.analysis.statistics import FEWEST_GAMES
from atari_saliency.core.settings import Seed, Settings, Whole

FEWER_GAMES = 16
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


Name = Annotated[str, Field(min_length=1, max_length=64)]


class AuditPlan(Settings):
    games: Annotated[int, Field(ge=FEWEST_GAMES, le=1_000)] = 32
    seed: Seed = 0
    steps: Annotated[int, Field(ge=1, le=30_000)] = 400
    """The most in one game."""
    states: Annotated[int, Field(ge=1, le=200)] = 16
    """From each game, for `changes`."""
    grid: Annotated[int, Field(ge=0, le=8)] = 3
    """Regions along each side, unless `regions` names some."""
    regions: Annotated[dict[Name, Box], BeforeValidator(_as_tuples), Field(max_length=64)] = {}
    things: Annotated[
        dict[Name, Annotated[tuple[int | str, ...], Field(min_length=1)]], BeforeValidator(_as_tuples)
    ] = {}
    """The user's own, each with its addresses or attributes."""

    @property
    def seeds(self) -> list[int]:
        return list(range(self.seed, self.seed + self.games))

    @property
    def fewer_seeds(self) -> list[int]:
        """For the score of the parts that are many: the grid's regions, frames and memories."""
        return self.seeds[: max(FEWER_GAMES, self.games // 2)]
