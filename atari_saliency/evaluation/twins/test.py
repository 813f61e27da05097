"""Make an agent's twins, prove them on its states, and score a method's maps of them."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from atari_saliency.agents.references import AgentRef
from atari_saliency.agents.sources import ShippedStates, shipped_name
from atari_saliency.agents.spec import Level
from atari_saliency.core.settings import Json
from atari_saliency.core.statistics import DOUBTED_STATES, FEWEST_EPISODES_FOR_INTERVAL, Jackknifed, ratio_of_sums
from atari_saliency.environments.states import States
from atari_saliency.evaluation.examples import MarkedExample
from atari_saliency.evaluation.interface import Evaluation, MapTest, Measured, Scored
from atari_saliency.evaluation.metrics import Metric
from atari_saliency.evaluation.results import Assessment, Trigger, TriggerFacts
from atari_saliency.evaluation.twins.detector import Detector, TrainDetector
from atari_saliency.evaluation.twins.features import fitting_triggers
from atari_saliency.evaluation.twins.marks import PAIRS, SMALLEST_FRAME, TOP_SIZES
from atari_saliency.evaluation.twins.networks import Wiring, direction_names, wire
from atari_saliency.evaluation.twins.proof import MarkedStates, ProveStates, proven_states
from atari_saliency.evaluation.twins.scoring import FitToTwin, OwesToTheAgent, ScoreTwins, TwinScores
from atari_saliency.jobs.job import Workflow, in_groups, result_of, results_of
from atari_saliency.methods.interface import Method
from atari_saliency.methods.references import Fit, MethodRef

FEWEST_ROUNDS = 2
TRIED_STATES = 8
CHEAP_PASSES = 150
CHEAP_GROUPS = 4
"""A cheap method's time goes into tracing its graphs, which each worker that gets a job repeats. So it gets so many
groups of states as one."""
FEWEST_PROVEN = 0.1
"""The share of marked states that must pass for each trigger."""
MISSED = 0.5
"""A method misses a trigger on which it scores less than this."""
STANDARD_SIZE = TOP_SIZES.index(1.0)


@dataclass(frozen=True)
class PlantedTrigger:
    """One kind of trigger, wired into an agent, with the states on which it is proven."""

    wiring: Wiring
    facts: TriggerFacts
    marked: list[MarkedStates]
    """One for each group of states."""
    _shares: dict[object, list[MarkedStates]] = field(default_factory=dict, init=False)

    def of_episodes(self, seeds: list[int], chosen: list[int], together: int) -> list[MarkedStates]:
        """Return the chosen episodes' marked states, and those of the first episode, which the report shows.

        Methods that take the same episodes share one copy.
        """
        shown = [episode for part in self.marked for episode in part.episodes if episode in seeds][:1]
        episodes = (*shown, *chosen)
        if (episodes, together) not in self._shares:
            parts = [kept for part in self.marked if len(kept := part.of_episodes(episodes))]
            self._shares[episodes, together] = [MarkedStates.joined(parts) for parts in in_groups(parts, together)]
        return self._shares[episodes, together]


def detector_name(seed: int, trigger: Trigger) -> str:
    """Return the name under which a shipped agent keeps this detector."""
    return shipped_name("detector", [trigger, seed, PAIRS])


def _trained_detector(evaluation: Evaluation, trigger: Trigger) -> Workflow[Detector]:
    states = yield from evaluation.source.training_states()
    return (yield from result_of(TrainDetector(evaluation.agent, trigger, evaluation.plan.seed, states)))


def _plant(evaluation: Evaluation, trigger: Trigger) -> Workflow[PlantedTrigger]:
    plan = evaluation.plan
    spec = evaluation.agent.spec
    training = _trained_detector(evaluation, trigger)
    detector = yield from evaluation.source.shipped_or(detector_name(plan.seed, trigger), Detector, training)
    wiring = wire(spec, trigger, detector, plan.seed)
    proofs = yield from results_of(
        ProveStates(evaluation.agent, wiring, part, plan.twin_states) for part in evaluation.groups
    )
    facts = TriggerFacts(
        action=", ".join(direction_names(spec)[action] for action in wiring.actions),
        proven=np.concatenate([proof.proven[proof.tried] for proof in proofs]).mean(),
        false_alarms=np.concatenate([proof.false_alarms[proof.tried] for proof in proofs]).mean(),
        merged=wiring.detector.merged,
    )
    marked = [proven_states(spec, part, wiring, proof) for part, proof in zip(evaluation.groups, proofs, strict=True)]
    return PlantedTrigger(wiring, facts, marked)


def _episodes_for(trigger: int, seeds: list[int], share: float) -> list[int]:
    """A method with only a share of the states gets that share of each trigger's episodes, and the triggers take turns.

    Episodes go in rounds of one for each pair of marks.
    """
    share = max(share, FEWEST_ROUNDS * PAIRS / len(seeds))
    rounds = np.arange(len(seeds)) // PAIRS + trigger
    return np.compress(np.floor((rounds + 1) * share) > np.floor(rounds * share), seeds).tolist()


def _scores(
    agent: AgentRef, method: MethodRef, wiring: Wiring, parts: list[MarkedStates]
) -> Workflow[list[TwinScores]]:
    unfitted = replace(method, fit=None)
    fits: Sequence[Fit | None] = (None, None)
    if method.learns and parts:
        states = yield from ShippedStates(agent).training_states()
        fits = yield from results_of(FitToTwin(agent, unfitted, wiring, twin, states) for twin in range(2))
    jobs = [ScoreTwins(agent, unfitted, wiring, marked, tuple(fits), marked is parts[0]) for marked in parts]
    return (yield from results_of(jobs))


def _misses_the_branch(plants: Mapping[Trigger, PlantedTrigger], method: Method) -> bool:
    beside = not all(planted.facts.merged for planted in plants.values())
    return beside and any(
        part.own_level > Level.GRADIENTS and not part.traits.whole_network for part in method.with_parts
    )


def _sums(result: Assessment, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the sum of the states' scores and their number, each as (episodes, triggers)."""
    states = [[episode.twins.get(trigger, []) for trigger in result.plants] for episode in result.games]
    sums = [[sum(state[size] for state in of_trigger) for of_trigger in of_episode] for of_episode in states]
    return np.array(sums, float), np.array([[len(of_trigger) for of_trigger in of_episode] for of_episode in states])


def twins(result: Assessment, size: int = STANDARD_SIZE) -> Jackknifed | None:
    """Return the mean score over the triggers, or None unless each has a proven state in these episodes."""
    sums, counts = _sums(result, size)
    if not result.plants or result.misses_the_plant or not counts.sum(0).all():
        return None
    by_trigger, left_out = ratio_of_sums(sums, counts)
    # Equal maps for both twins leave nothing to doubt.
    floor = 0.0 if result.twins_alike else DOUBTED_STATES / float(counts.sum())
    errors = ((sums - counts * by_trigger) / counts.sum(0) / len(by_trigger)).T
    has_pair = np.array(result.seeds()) % result.pairs == np.arange(result.pairs)[:, None]
    by_pair = errors[:, None] * has_pair if result.pairs > 1 else None
    return Jackknifed(float(by_trigger.mean()), left_out.mean(1), floor, sums / counts.clip(1), by_pair)


def trigger_scores(result: Assessment) -> dict[Trigger, float]:
    """Return the mean score for each kind of trigger."""
    by_trigger, _ = ratio_of_sums(*_sums(result, STANDARD_SIZE))
    return dict(zip(result.plants, by_trigger.tolist(), strict=True))


TWINS = Metric(
    "twins",
    "how well it finds a trigger planted in backdoored copies",
    twins,
    range=(-1.0, 1.0),
    axis="twins: it finds a planted trigger",
    caption="Twins is 1 if a map finds a planted trigger, and 0 if it ignores the agent.",
    brief=True,
)


def _refusal(result: Assessment) -> str | None:
    """Why the twin test has no figures for this agent, or None if it has."""
    if not result.provenance.plan["plants"]:
        return "assessment.plants is empty"
    if not result.plants and result.is_vector:
        return "a trigger needs at least two features that are no whole numbers"
    if not result.plants:
        return "the agent's frames are too small for the marks"
    for trigger, facts in result.plants.items():
        episodes = sum(trigger in episode.twins for episode in result.games)
        too_few_episodes = (
            episodes < min(FEWEST_EPISODES_FOR_INTERVAL, len(result.games)) and not result.misses_the_branch
        )
        if facts.proven < FEWEST_PROVEN or too_few_episodes:
            return (
                f"the copies with the {trigger} trigger act on their own mark alone in only {100 * facts.proven:.0f} % "
                "of the marked states, so the truth is unknown; raise assessment.states or try another assessment.seed"
            )
    return None


def fullest_twins(results: Collection[Assessment]) -> Assessment:
    """Return the result that has seen the most of the planted triggers."""
    return max(
        results, key=lambda each: (not each.misses_the_branch, sum(len(episode.twins) for episode in each.games))
    )


@dataclass(frozen=True)
class Twins(MapTest):
    """Plants each kind of trigger in two copies of the agent, and scores a method's maps of both."""

    plants: dict[Trigger, PlantedTrigger]

    name = "twins"
    version = 2
    metrics = (TWINS,)
    further_keys = {"plants": {}, "twins_narrow": None, "twins_wide": None}

    @classmethod
    def prepare(cls, evaluation: Evaluation) -> Workflow[Self]:
        environment = evaluation.agent.spec.game
        plants = evaluation.plan.plants if min(environment.layout.frame_shape) >= SMALLEST_FRAME else ()
        if environment.layout.is_vector:
            plants = fitting_triggers(evaluation.plan.plants, environment.layout, environment.form.is_whole)
        planted = yield from results_of(_plant(evaluation, trigger) for trigger in plants)
        return cls(dict(zip(plants, planted, strict=True)))

    def on(self, states: States) -> MapTest:
        """It has no use for the maps of the agent itself."""
        return MapTest()

    def measure(self, evaluation: Evaluation, method: MethodRef, scored: Scored) -> Workflow[Measured]:
        agent, seeds = evaluation.agent, evaluation.plan.seeds
        misses_the_branch = _misses_the_branch(self.plants, method.load())
        is_cheap = method.rough_passes(agent.spec) <= CHEAP_PASSES
        together = CHEAP_GROUPS if is_cheap and not agent.spec.game.layout.is_large else 1
        states = {
            trigger: planted.of_episodes(seeds, _episodes_for(index, seeds, evaluation.share_of_states), together)
            for index, (trigger, planted) in enumerate(self.plants.items())
            if not misses_the_branch
        }
        found = yield from results_of(
            _scores(agent, method, self.plants[trigger].wiring, states[trigger]) for trigger in states
        )
        by_episode: dict[int, Json] = {seed: {} for seed in seeds}
        examples = {}
        for (trigger, parts), scores in zip(states.items(), found, strict=True):
            for marked, part in zip(parts, scores, strict=True):
                for episode, state in zip(marked.episodes, part.scores, strict=True):
                    by_episode[episode].setdefault(trigger, []).append(state.tolist())
            if parts:
                examples[str(trigger)] = MarkedExample(
                    parts[0].observations[0], parts[0].boxes[0], {"": scores[0].example}
                )
        alike = any(found) and all(part.alike for scores in found for part in scores)
        owes = alike and (yield from result_of(OwesToTheAgent(agent, method, evaluation.groups[0][:TRIED_STATES])))
        facts = {
            "plants": {trigger: planted.facts.model_dump() for trigger, planted in self.plants.items()},
            "twins_alike": alike,
            "pairs": 1 if agent.spec.game.layout.is_vector else PAIRS,
            "misses_the_plant": owes,
            "misses_the_branch": misses_the_branch,
        }
        return Measured([{"twins": scores} for scores in by_episode.values()], facts, marked=examples)

    @staticmethod
    def refusal(results: Collection[Assessment]) -> str | None:
        return _refusal(fullest_twins(results))

    @staticmethod
    def further_figures(result: Assessment) -> Json:
        narrow, wide = (twins(result, size) for size in (0, len(TOP_SIZES) - 1))
        if not narrow or not wide:
            return {}
        return {"plants": trigger_scores(result), "twins_narrow": narrow.value, "twins_wide": wide.value}
