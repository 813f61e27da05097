"""Delete the pixels that a map marks, or do one of the variants of that."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Annotated

import numpy as np
from pydantic import AfterValidator, Field

from atari_saliency.agents.agent import Agent
from atari_saliency.agents.player import decide
from atari_saliency.agents.references import AgentJob
from atari_saliency.core.errors import InputError
from atari_saliency.core.ranks import pixel_count, top_pixels
from atari_saliency.core.records import Array
from atari_saliency.environments.rollout import Intervention, Turn
from atari_saliency.environments.states import Batch, Inputs, backdrop
from atari_saliency.methods.fills import Fill
from atari_saliency.methods.interface import Method

MOST_PERCENTAGES = 3


def _ascending(percentages: tuple[float, ...]) -> tuple[float, ...]:
    return tuple(sorted({float(percent) for percent in percentages}))


Percentages = Annotated[
    tuple[Annotated[float, Field(gt=0, le=100)], ...], Field(max_length=1000), AfterValidator(_ascending)
]


def refuse_empty_percentages(percentages: Iterable[float], pixels: int, where: str) -> None:
    """Refuse a percentage that is less than one pixel."""
    for percent in percentages:
        if not pixel_count(pixels, percent):
            raise InputError(
                f"{where}: {percent:g} % of {pixels:,} pixels deletes none; use at least {100 / pixels:.2g}"
            )


@dataclass(frozen=True)
class Treated:
    """Observations after a deletion, the pixels that were chosen, and the share of those that really changed."""

    observations: np.ndarray
    chosen: np.ndarray
    """(N, H, W): the pixels that the map picked."""
    effective: np.ndarray
    """(N,): the share of those that differ from the fill."""


@dataclass(frozen=True)
class Treatment:
    """What is done to the pixels that a map marks. By default its top ones are deleted."""

    fill: Fill
    least_first: bool = False
    insert: bool = False
    """Keep the chosen pixels and fill all others."""
    changed_only: bool = False
    """Choose only among pixels that the fill really changes."""

    def __call__(self, batch: Batch, maps: np.ndarray, percent: float | np.ndarray) -> Treated:
        """Treat the states, with one percentage for all of them or one for each."""
        observations = batch.observations
        filled = self.fill.pictures(batch)
        maps = -maps if self.least_first else maps
        if self.changed_only:
            maps = np.where((observations != filled).any(-1), maps, -np.inf)
        return exchanged(observations, filled, tops(batch, maps, percent), self.insert)


def tops(batch: Batch, maps: np.ndarray, percent: float | np.ndarray) -> np.ndarray:
    """Return a mask of the top pixels of each state's map."""
    return np.stack(list(map(top_pixels, maps, np.broadcast_to(percent, len(maps)), batch.seeds)))


def exchanged(observations: np.ndarray, filled: np.ndarray, chosen: np.ndarray, insert: bool = False) -> Treated:
    """Fill the chosen pixels, or with `insert` all others."""
    filled = np.broadcast_to(filled, observations.shape)
    where = np.unravel_index(np.flatnonzero(chosen), chosen.shape)
    differs = (observations[where] != filled[where]).any(-1)
    effective = np.bincount(where[0], differs, len(chosen)) / np.bincount(where[0], None, len(chosen)).clip(1)
    seen, source = (filled.copy(), observations) if insert else (observations.copy(), filled)
    seen[where] = source[where]
    return Treated(seen, chosen, effective)


@dataclass(frozen=True)
class Deleted:
    """Some states after the top of one method's maps was deleted. The rest runs over percentages, and then states."""

    percents: tuple[float, ...]
    chosen: Array
    seen: Array
    """What the agent saw, as images to draw."""
    actions: list[list[str]]
    alike: list[list[str]] = field(default_factory=list)
    """The groups of actions that do the same, where no assessment says so."""

    def first(self, states: int) -> "Deleted":
        """Return the first so many states."""
        actions = [texts[:states] for texts in self.actions]
        return Deleted(self.percents, self.chosen[:, :states], self.seen[:, :states], actions, self.alike)


@dataclass(frozen=True)
class ShowDeletion(AgentJob[Deleted]):
    """Deletes the top of some maps, for a page that shows what the agent then sees and does."""

    batch: Batch
    maps: np.ndarray
    fill: Fill
    percents: tuple[float, ...]

    @property
    def seconds(self) -> float:
        return MOST_PERCENTAGES * len(self.batch) * self.agent.speed.network_pass

    def run(self) -> Deleted:
        agent = self.agent.load()
        environment = agent.spec.game
        places = np.unique(np.linspace(0, len(self.percents) - 1, MOST_PERCENTAGES).round().astype(int))
        percents = tuple(self.percents[place] for place in places)
        treated = [Treatment(self.fill)(self.batch, self.maps, percent) for percent in percents]
        best = [agent.best_actions(each.observations, self.batch.memories) for each in treated]
        return Deleted(
            percents,
            environment.layout.shown_maps(np.array([each.chosen for each in treated])),
            np.array([list(map(backdrop, environment.layout.shown(each.observations))) for each in treated]),
            [list(map(environment.action_text, actions)) for actions in best],
        )


@dataclass
class DeleteMarked(Intervention):
    """Explains the agent's best action on the clean observation at each step, and deletes what the map marks."""

    agent: Agent
    method: Method
    treatment: Treatment
    percents: np.ndarray
    """One for each episode."""
    on_treated: Callable[[Turn, Treated], None]
    until: float = math.inf
    """The first step that is left alone."""

    def inputs(self, turn: Turn, given: Inputs) -> Inputs:
        if turn.environments[0].steps >= self.until:
            return given
        decision = decide(self.agent, turn, self.agent.outputs(*given))
        states = turn.states(given.memories, decision.best, decision.actions)
        treated = self.treatment(states, self.method(self.agent, states), self.percents[turn.slots])
        self.on_treated(turn, treated)
        return given._replace(observations=treated.observations)
