"""The decisions test: delete what a map marks, and see whether the action changes."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from atari_saliency.agents.agent import Agent
from atari_saliency.agents.head import ActionHead
from atari_saliency.agents.reference_episodes import Surroundings
from atari_saliency.core.ranks import log_weights, nested_tops
from atari_saliency.core.settings import Json
from atari_saliency.core.statistics import Jackknifed, mean_of_episodes
from atari_saliency.environments.background import MOST_OFF_BACKGROUND, background_refusal
from atari_saliency.environments.states import Batch, States
from atari_saliency.evaluation.interface import Evaluation, MapTest, Measured, Scored
from atari_saliency.evaluation.metrics import Metric
from atari_saliency.evaluation.randomised import randomised_network
from atari_saliency.evaluation.results import Assessment
from atari_saliency.jobs.job import Workflow, result_of, results_of
from atari_saliency.methods.deletion import ShowDeletion, exchanged
from atari_saliency.methods.fills import Fill, FillName, fill_for
from atari_saliency.methods.references import FIT_SECONDS, Fit, MethodJob, MethodRef, fit_to_other
from atari_saliency.methods.registry import find_method

STATIC_PERCENT = 1
LARGE_STATES_AT_A_TIME = 4
RANDOMISED_STATES = 3
"""So many of an episode's states are also explained for a randomised network."""


def _area(result: Assessment, curves: Sequence[Any]) -> Jackknifed:
    return mean_of_episodes(np.array(curves) @ log_weights(result.settings["percentages"]), result.states)


def decisions(result: Assessment) -> Jackknifed:
    """Return the chance that deletion changes the action, averaged over log percent and over episodes."""
    return _area(result, [episode.changed for episode in result.games])


def _share_of_room(result: Assessment, gain: Jackknifed) -> Jackknifed:
    """Return a gain in `decisions` as a share of what random maps leave to gain."""
    chance = _area(result, [episode.changed_by_chance for episode in result.games])
    room = max(1 - chance.value, 1e-9)
    left_out = gain.left_out / np.maximum(1 - chance.left_out, 1e-9)
    return Jackknifed(gain.value / room, left_out, gain.floor / room, gain.measured)


def lead_over_random(result: Assessment) -> Jackknifed:
    """Return how far the method's `decisions` exceeds that of random maps."""
    gains = [np.subtract(episode.changed, episode.changed_by_chance) for episode in result.games]
    return _share_of_room(result, _area(result, gains))


def lead_over_randomised(result: Assessment) -> Jackknifed | None:
    """Return how far it exceeds that of the method's maps of a randomised network, if these were made."""
    lead = result.mean([episode.lead_over_stand_in for episode in result.games])
    return lead and _share_of_room(result, lead)


def fills_of(result: Assessment) -> list[FillName]:
    """Return the fills that were really used."""
    return list(result.games[0].fills) or result.settings["fills"]


SCENERY = Metric(
    "scenery",
    "the share of the map's top 1 % that lies on static background",
    higher_is_better=False,
    brief=True,
)
DECISIONS = Metric(
    "decisions",
    "how often deleting what the map marks changes the action",
    decisions,
    axis="decisions: deleting it changes the action",
    caption="Decisions is the probability that deleting a map's top pixels changes the action.",
    brief=True,
)


@dataclass(frozen=True)
class FitToRandomised(MethodJob[Fit]):
    """Fits a method that learns to the agent's randomised network."""

    states: Batch

    urgent = True
    seconds = FIT_SECONDS

    def run(self) -> Fit:
        return fit_to_other(self.agent.load().once(randomised_network), self.method, self.states)


@dataclass(frozen=True)
class Decisions(MapTest):
    """Deletes the top of each map with each fill, and asks the agent again."""

    fills: dict[FillName, Fill]
    percents: tuple[float, ...]
    head: ActionHead
    surroundings: Surroundings

    name = "decisions"
    version = 2
    metrics = (DECISIONS, SCENERY)
    further_keys = {"decisions_effective": None, "fills": {}}

    @classmethod
    def prepare(cls, evaluation: Evaluation) -> Workflow[Self]:
        plan, spec = evaluation.plan, evaluation.agent.spec
        found = yield from results_of(fill_for(evaluation.agent, name) for name in plan.fills)
        fills = dict(zip(plan.fills, found, strict=True))
        # Where the whole image scrolls or turns, the per-pixel mode is no real image.
        if not spec.game.console and "donor" in fills and "usual" in fills:
            off_background = fills["usual"].paints(spec, evaluation.reference.resampled).mean()
            if off_background > MOST_OFF_BACKGROUND / 2:
                del fills["usual"]
        head = evaluation.head if plan.merge_actions else replace(evaluation.head, classes=None)
        return cls(fills, plan.percentages, head, evaluation.reference.surroundings)

    def score(self, agent: Agent, states: States, maps: np.ndarray) -> dict[str, np.ndarray]:
        size = LARGE_STATES_AT_A_TIME if agent.spec.game.layout.is_large else len(states)
        parts = (slice(start, start + size) for start in range(0, len(states), size))
        deleted = [self._deleted(agent, states[part], maps[part]) for part in parts]
        return {name: np.concatenate([part[name] for part in deleted]) for name in deleted[0]}

    def _deleted(self, agent: Agent, states: States, maps: np.ndarray) -> dict[str, np.ndarray]:
        """`changed` and `effective` run over the states, the fills and the percentages."""
        clean = agent.masked_scores(states.observations, states.memories)
        changed, effective = np.zeros((2, len(states), len(self.fills), len(self.percents)))
        percents = (STATIC_PERCENT, *self.percents)
        tops = [nested_tops(saliency, percents, seed) for saliency, seed in zip(maps, states.seeds, strict=True)]
        highest, *chosen = np.stack(tops, 1)
        for place, fill in enumerate(self.fills.values()):
            filled = fill.pictures(states)
            seen = states.observations
            scores = clean.copy()
            for percent, pixels in enumerate(chosen):
                treated = exchanged(states.observations, filled, pixels)
                # Pixels that are as in the fill anyway leave the image as it was, and need no pass.
                if len(new := np.flatnonzero((treated.observations != seen).any((1, 2, 3)))):
                    scores[new] = agent.masked_scores(treated.observations[new], states.memories[new])
                seen = treated.observations
                changed[:, place, percent] = self.head.change(clean, scores)
                effective[:, place, percent] = treated.effective
        scenery = (highest & self.surroundings.scenery(states)).sum((1, 2)) / highest.sum((1, 2)).clip(1)
        return {"changed": changed, "effective": effective, "scenery": scenery}

    def _of_randomised(self, evaluation: Evaluation, method: MethodRef) -> Workflow[Scored]:
        if method.learns:
            states = yield from evaluation.source.training_states()
            fit = yield from result_of(FitToRandomised(evaluation.agent, replace(method, fit=None), states))
            method = replace(method, fit=fit)
        return (yield from evaluation.score(method, [self], of_randomised=True))

    def measure(self, evaluation: Evaluation, method: MethodRef, scored: Scored) -> Workflow[Measured]:
        spec = evaluation.agent.spec
        fewer = evaluation.narrowed(evaluation.plan.games, RANDOMISED_STATES)
        shown = evaluation.groups[0][evaluation.shown]
        by_chance, by_randomised, deleted = yield [
            evaluation.score(MethodRef.of(find_method("random")), [self]),
            self._of_randomised(fewer, method),
            ShowDeletion(evaluation.agent, shown, scored.made.maps, next(iter(self.fills.values())), self.percents),
        ]
        weights = log_weights(self.percents)
        rows = []
        for states, first_states in zip(evaluation.rows_by_episode, fewer.rows_by_episode, strict=True):
            changed = scored.values["changed"][states]
            lead = changed[: len(first_states)] - by_randomised.values["changed"][first_states]
            row = {
                "changed": changed.mean((0, 1)).tolist(),
                "changed_by_chance": by_chance.values["changed"][states].mean((0, 1)).tolist(),
                "effective": scored.values["effective"][states].mean(),
                "fills": dict(zip(self.fills, changed.mean(0) @ weights, strict=True)),
                "lead_over_stand_in": lead.mean((0, 1)) @ weights,
                "scenery": scored.values["scenery"][states].mean(),
            }
            rows.append(row)
        painted = [[fill.paints(spec, each.observations) for each in evaluation.groups] for fill in self.fills.values()]
        facts = {
            "off_background": max(np.concatenate(each).mean() for each in painted),
            "alike_actions": self.head.alike,
        }
        return Measured(rows, facts, deleted)

    @staticmethod
    def refusal(results: Collection[Assessment]) -> str | None:
        fullest = max(results, key=lambda result: len(result.games))
        return background_refusal(fullest.off_background, "assessment.steps", "assessment.fills to [donor]")

    @staticmethod
    def further_figures(result: Assessment) -> Json:
        if len(fills := fills_of(result)) > 1:
            by_fill = {fill: float(np.mean([episode.fills[fill] for episode in result.games])) for fill in fills}
        else:
            by_fill = {fills[0]: decisions(result).value}
        return {
            "decisions_effective": float(np.mean([episode.effective for episode in result.games])),
            "fills": by_fill,
        }
