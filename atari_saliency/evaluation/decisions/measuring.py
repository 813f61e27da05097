"""The decisions test: delete what a map marks, as the closed loop does, and ask the agent again."""

from dataclasses import dataclass, replace

import numpy as np

from atari_saliency.agents.agent import Agent
from atari_saliency.agents.head import ActionHead
from atari_saliency.agents.reference_episodes import Surroundings
from atari_saliency.agents.sources import ShippedStates
from atari_saliency.core.ranks import log_weights, nested_tops
from atari_saliency.core.records import Array
from atari_saliency.core.settings import Json
from atari_saliency.environments.background import MOST_OFF_BACKGROUND
from atari_saliency.environments.interface import Layout
from atari_saliency.environments.states import Batch
from atari_saliency.evaluation.assessment.measuring import EvaluationStates, Experiment, Mapped, Measured, shown_states
from atari_saliency.evaluation.decisions.records import DecisionsPlan
from atari_saliency.evaluation.object_edits import Nudged
from atari_saliency.evaluation.randomised import randomised_network
from atari_saliency.jobs.job import Workflow, result_of, results_of
from atari_saliency.methods.deletion import ShowDeletion, exchanged, refuse_empty_percentages
from atari_saliency.methods.fills import Fill, FillName, fill_for
from atari_saliency.methods.references import (
    FIT_SECONDS,
    Fit,
    MethodJob,
    MethodRef,
    TimedMaps,
    fit_to_other,
    timed_maps,
)
from atari_saliency.methods.registry import find_method

SCENERY_PERCENT = 1
LARGE_STATES_AT_A_TIME = 4
RANDOMISED_STATES = 3
"""So many of a game's states are also explained for the stand-in."""


@dataclass(frozen=True)
class Deleting:
    """How all methods' maps of one agent are tried."""

    fills: dict[FillName, Fill]
    percents: tuple[float, ...]
    head: ActionHead


@dataclass(frozen=True)
class Changes:
    changed: Array
    """(states, fills, percentages)."""
    effective: Array
    """The same shape: the share of the chosen pixels that the fill really changed."""
    on_scenery: Array
    """(states,)."""
    on_things: Array
    made: TimedMaps
    """With only the maps of the states in `shown`."""


@dataclass(frozen=True)
class DeleteAndAsk(MethodJob[Changes]):
    batch: Batch
    deleting: Deleting
    surroundings: Surroundings
    shown: tuple[int, ...] = ()
    things: Nudged | None = None
    of_randomised: bool = False
    """The maps are made for the stand-in. It is still the agent that is asked."""

    @property
    def seconds(self) -> float:
        deletions = len(self.deleting.fills) * len(self.deleting.percents)
        return len(self.batch) * (self.map_seconds + deletions * self.agent.speed.network_pass)

    def run(self) -> Changes:
        agent = self.agent.load()
        batch = self.batch
        if self.of_randomised:
            made = TimedMaps(self.method.load()(agent.once(randomised_network), batch), passes=0, seconds=0)
        else:
            made = timed_maps(agent, self.method, batch)
        size = LARGE_STATES_AT_A_TIME if agent.spec.game.layout.is_large else len(batch)
        parts = (slice(start, start + size) for start in range(0, len(batch), size))
        deleted = [self._deleted(agent, batch[part], made.maps[part]) for part in parts]
        changed, effective, on_scenery = map(np.concatenate, zip(*deleted, strict=True))
        on_things = self.things.shares(batch.seeds, made.maps) if self.things else np.zeros(0)
        return Changes(changed, effective, on_scenery, on_things, replace(made, maps=made.maps[list(self.shown)]))

    def _deleted(self, agent: Agent, batch: Batch, maps: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The first three fields of Changes."""
        deleting = self.deleting
        clean = agent.masked_scores(batch.observations, batch.memories)
        changed, effective = np.zeros((2, len(batch), len(deleting.fills), len(deleting.percents)))
        percents = (SCENERY_PERCENT, *deleting.percents)
        tops = [nested_tops(own, percents, seed) for own, seed in zip(maps, batch.seeds, strict=True)]
        highest, *chosen = np.stack(tops, 1)
        for place, fill in enumerate(deleting.fills.values()):
            filled = fill.pictures(batch)
            seen = batch.observations
            scores = clean.copy()
            for percent, pixels in enumerate(chosen):
                treated = exchanged(batch.observations, filled, pixels)
                # Pixels that are as in the fill anyway leave the picture as it was, and need no pass.
                if len(new := np.flatnonzero((treated.observations != seen).any((1, 2, 3)))):
                    scores[new] = agent.masked_scores(treated.observations[new], batch.memories[new])
                seen = treated.observations
                changed[:, place, percent] = deleting.head.change(clean, scores)
                effective[:, place, percent] = treated.effective
        on_scenery = (highest & self.surroundings.scenery(batch)).sum((1, 2)) / highest.sum((1, 2)).clip(1)
        return changed, effective, on_scenery


@dataclass(frozen=True)
class FitToRandomised(MethodJob[Fit]):
    states: Batch

    urgent = True
    seconds = FIT_SECONDS

    def run(self) -> Fit:
        return fit_to_other(self.agent.load().once(randomised_network), self.method, self.states)


def _changes(
    evaluation: EvaluationStates, deleting: Deleting, method: MethodRef, seeds: list[int]
) -> Workflow[Changes]:
    blocks = yield from results_of(
        DeleteAndAsk(
            evaluation.agent,
            method,
            own,
            deleting,
            evaluation.practice.surroundings,
            shown=() if index else shown_states(own),
            things=evaluation.things_in(own),
        )
        for index, own in enumerate(evaluation.states_of(seeds))
    )
    keys = vars(blocks[0]).keys() - {"made"}
    columns = {key: np.concatenate([getattr(block, key) for block in blocks]) for key in keys}
    return Changes(**columns, made=TimedMaps.joined([block.made for block in blocks]))


def _randomised_changes(
    evaluation: EvaluationStates, deleting: Deleting, method: MethodRef, seeds: list[int]
) -> Workflow[np.ndarray]:
    agent = evaluation.agent
    if method.learns:
        states = yield from ShippedStates(agent).training_states()
        method = replace(method, fit=(yield from result_of(FitToRandomised(agent, replace(method, fit=None), states))))
    blocks = yield from results_of(
        DeleteAndAsk(agent, method, own, deleting, evaluation.practice.surroundings, of_randomised=True)
        for own in evaluation.states_of(seeds)
    )
    return np.concatenate([block.changed for block in blocks])


def _alike_actions(names: tuple[str, ...], classes: np.ndarray) -> list[list[str]]:
    members = [[names[action] for action in np.flatnonzero(classes == first)] for first in np.unique(classes)]
    return [each for each in members if len(each) > 1]


class DecisionsExperiment(Experiment):
    plan = DecisionsPlan
    decisive_keys = ("percentages", "fills", "merge_actions")

    def refuse_misfit(self, plan: Json, layout: Layout, where: str) -> None:
        refuse_empty_percentages(plan["percentages"], layout.pixels, f"{where}percentages")

    def prepare(self, evaluation: EvaluationStates) -> Workflow[Deleting]:
        plan = DecisionsPlan.within(evaluation.plan)
        agent = evaluation.agent
        fills = dict(
            zip(plan.fills, (yield from results_of(fill_for(agent, name) for name in plan.fills)), strict=True)
        )
        if not agent.spec.game.console and "donor" in fills and "usual" in fills:
            # Where the whole picture scrolls or turns, no picture is the usual one.
            is_unreal = (
                fills["usual"].paints(agent.spec, evaluation.practice.resampled).mean() > MOST_OFF_BACKGROUND / 2
            )
            fills = {name: fill for name, fill in fills.items() if name != "usual" or not is_unreal}
        head = (
            evaluation.head
            if plan.merge_actions
            else replace(evaluation.head, classes=tuple(range(agent.spec.actions)))
        )
        return Deleting(fills, plan.percentages, head)

    def measure(
        self, evaluation: EvaluationStates, prepared: Deleting, method: MethodRef, seeds: list[int]
    ) -> Workflow[Measured]:
        fewer = evaluation.with_states(min(evaluation.states_per_game, RANDOMISED_STATES))
        own, by_chance, by_randomised = yield [
            _changes(evaluation, prepared, method, seeds),
            _changes(evaluation, prepared, MethodRef.of(find_method("random")), seeds),
            _randomised_changes(fewer, prepared, method, seeds),
        ]
        weights = log_weights(prepared.percents)
        games = evaluation.games_of(seeds)
        by_game = []
        for seed in seeds:
            changed = own.changed[games == seed]
            of_randomised = by_randomised[fewer.games_of(seeds) == seed]
            by_game.append(
                {
                    "changed": changed.mean((0, 1)).tolist(),
                    "changed_by_chance": by_chance.changed[games == seed].mean((0, 1)).tolist(),
                    "effective": own.effective[games == seed].mean(),
                    "fills": dict(zip(prepared.fills, changed.mean(0) @ weights, strict=True)),
                    "lead_over_stand_in": (changed[: len(of_randomised)] - of_randomised).mean((0, 1)) @ weights,
                    "scenery": own.on_scenery[games == seed].mean(),
                }
            )
        spec = evaluation.agent.spec
        painted = [
            np.concatenate([fill.paints(spec, block.observations) for block in evaluation.states_of(seeds)])
            for fill in prepared.fills.values()
        ]
        facts = {
            "off_background": max(each.mean() for each in painted),
            "alike_actions": _alike_actions(spec.game.action_names, np.array(prepared.head.classes)),
        }
        first = evaluation.states_of(seeds)[0]
        fill = next(iter(prepared.fills.values()))
        shown = first[np.array(shown_states(first))]
        deleted = yield from result_of(ShowDeletion(evaluation.agent, shown, own.made.maps, fill, prepared.percents))
        return Measured(by_game, facts, Mapped(own.made, deleted, own.on_things))
