"""Assess methods on an agent: the decisions test and the twin test, on the same games."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from atari_saliency.agents.spec import Level
from atari_saliency.core.files import rounded
from atari_saliency.experiments.decisions import Changes, Decisions
from atari_saliency.experiments.fitting import practice_states
from atari_saliency.experiments.interface import Plan, in_blocks, result_of, results_of
from atari_saliency.experiments.references import AgentRef, Fit, MethodRef
from atari_saliency.experiments.shipped import shipped_name, shipped_or
from atari_saliency.experiments.states import SampleStates, States
from atari_saliency.experiments.twins.detector import Detector, TrainDetector
from atari_saliency.experiments.twins.marks import SMALLEST_FRAME, Family
from atari_saliency.experiments.twins.plants import FAMILIES, Wiring, wire
from atari_saliency.experiments.twins.proof import MarkedStates, Proof, ProveStates, proven_states
from atari_saliency.experiments.twins.scoring import FitToTwin, ScoreTwins, TwinScores
from atari_saliency.games.background import off_background
from atari_saliency.games.emulator import action_names
from atari_saliency.methods.interface import Method
from atari_saliency.results.assessment import (
    AssessedGame,
    Assessment,
    AssessmentPlan,
    AssessmentProvenance,
    Plant,
    PlantFacts,
)
from atari_saliency.results.twin_examples import AssessmentExamples, TwinExample

BLOCK_GAMES = 8
SHOWN_GAMES = 4
"""The first state of this many games is kept with its maps, for pictures."""
CHANCE = "atari_saliency.methods.controls:random"


def states_name(plan: AssessmentPlan, seeds: Sequence[int]) -> str:
    return shipped_name("states", [list(seeds), plan.steps, plan.states])


def detector_name(plan: AssessmentPlan, family: Family) -> str:
    return shipped_name("detector", [family, plan.seed])


def _states(agent: AgentRef, plan: AssessmentPlan, seeds: tuple[int, ...]) -> Plan[States]:
    sampling = result_of(SampleStates(agent, seeds, plan.steps, plan.states))
    return shipped_or(agent, states_name(plan, seeds), States, sampling)


def _detector(agent: AgentRef, plan: AssessmentPlan, family: Family) -> Plan[Detector]:
    def training() -> Plan[Detector]:
        states = yield from practice_states(agent)
        return (yield from result_of(TrainDetector(agent, family, plan.seed, states)))

    return shipped_or(agent, detector_name(plan, family), Detector, training())


@dataclass(frozen=True)
class Planted:
    wiring: Wiring
    proofs: list[Proof]
    """One for each block of states, as are the marked states."""
    marked: list[MarkedStates]


@dataclass(frozen=True)
class Testbed:
    """What all methods on one agent share."""

    agent: AgentRef
    plan: AssessmentPlan
    states: list[States]
    detectors: dict[Family, Detector]
    planted: dict[Plant, Planted]


def prepare_testbed(agent: AgentRef, plan: AssessmentPlan) -> Plan[Testbed]:
    plants = plan.plants if min(agent.spec.game.shape[:2]) >= SMALLEST_FRAME else ()
    families = list(dict.fromkeys(FAMILIES[plant] for plant in plants))
    trained, states = yield [
        results_of(_detector(agent, plan, family) for family in families),
        results_of(_states(agent, plan, seeds) for seeds in in_blocks(plan.seeds, BLOCK_GAMES)),
    ]
    detectors = dict(zip(families, trained, strict=True))

    def plant(name: Plant) -> Plan[Planted]:
        wiring = wire(agent.spec, name, detectors[FAMILIES[name]], plan.seed)
        proofs = yield from results_of(ProveStates(agent, wiring, block.batch) for block in states)
        marked = map(partial(proven_states, per_game=plan.twin_states), states, [wiring] * len(states), proofs)
        return Planted(wiring, proofs, list(marked))

    planted = yield from results_of(map(plant, plants))
    return Testbed(agent, plan, states, detectors, dict(zip(plants, planted, strict=True)))


@dataclass(frozen=True)
class Assessed:
    assessment: Assessment
    seconds: float
    """Per map."""
    maps: np.ndarray
    """Of the states in `shown_rows`."""
    twin_maps: dict[Plant, np.ndarray]
    """Of each plant's first marked state."""


def shown_rows(states: States) -> tuple[int, ...]:
    return tuple(np.unique(states.games, return_index=True)[1][:SHOWN_GAMES].tolist())


def _decisions(testbed: Testbed, method: MethodRef, seeds: list[int]) -> Plan[list[Changes]]:
    blocks = []
    for index, states in enumerate(testbed.states):
        if len((own := states.of_games(seeds)).games):
            shown = () if index else shown_rows(own)
            blocks.append(Decisions(testbed.agent, method, own.batch, testbed.plan.percentages, shown))
    return results_of(blocks)


def _of_games(marked: MarkedStates, seeds: list[int]) -> MarkedStates:
    rows = np.flatnonzero(np.isin(marked.games, seeds))
    return MarkedStates(marked.batch[rows], marked.boxes[rows], marked.games[rows])


def _twin_scores(testbed: Testbed, method: MethodRef, seeds: list[int], planted: Planted) -> Plan[list[TwinScores]]:
    agent = testbed.agent
    unfitted = replace(method, fit=None)
    blocks = [own for marked in planted.marked if len((own := _of_games(marked, seeds)).games)]
    fits: Sequence[Fit | None] = (None, None)
    if method.learns and blocks:
        states = yield from practice_states(agent)
        fits = yield from results_of(FitToTwin(agent, unfitted, planted.wiring, twin, states) for twin in range(2))
    return (yield from results_of(ScoreTwins(agent, unfitted, planted.wiring, own, tuple(fits)) for own in blocks))


def _misses_the_branch(testbed: Testbed, method: Method) -> bool:
    beside = not all(detector.merged for detector in testbed.detectors.values())
    return beside and any(
        part.own_level > Level.GRADIENTS and not part.traits.whole_network for part in method.with_parts
    )


def _plant_facts(testbed: Testbed, planted: Planted) -> PlantFacts:
    return PlantFacts(
        action=action_names(testbed.agent.spec.game)[planted.wiring.action],
        proven=rounded(np.concatenate([proof.proven for proof in planted.proofs]).mean()),
        false_alarms=rounded(np.concatenate([proof.false_alarms for proof in planted.proofs]).mean()),
        merged=planted.wiring.detector.merged,
    )


def assess_method(testbed: Testbed, method: MethodRef, games: int) -> Plan[Assessed]:
    """On the testbed's first `games` games. `method` has been fitted to the agent, if it learns."""
    agent = testbed.agent
    plan = testbed.plan.model_copy(update={"games": games})
    loaded = method.load()
    misses_the_branch = _misses_the_branch(testbed, loaded)
    planted = {} if misses_the_branch else testbed.planted
    own, by_chance, scored = yield [
        _decisions(testbed, method, plan.seeds),
        _decisions(testbed, MethodRef.of(Method("random", CHANCE, {})), plan.seeds),
        results_of(_twin_scores(testbed, method, plan.seeds, each) for each in planted.values()),
    ]
    twins: dict[Plant, list[TwinScores]] = dict(zip(planted, scored, strict=True))
    states = [block.of_games(plan.seeds) for block in testbed.states]
    count = sum(len(block.games) for block in states)
    changed_background = np.concatenate(
        [off_background(agent.spec.game, agent.spec.fill, block.observations) for block in states]
    )
    assessment = Assessment(
        game=agent.spec.game.rom,
        provenance=AssessmentProvenance(agent=agent.identity, method=method.identity, plan=plan),
        action_rule=agent.spec.action_rule,
        recurrent=bool(agent.spec.memory),
        samples=loaded.samples(agent.spec.game.size),
        passes=rounded(sum(block.passes for block in own) / count),
        fitting_passes=method.fit.passes if method.fit else None,
        off_background=rounded(changed_background.mean()),
        plants={name: _plant_facts(testbed, each) for name, each in testbed.planted.items()},
        twins_alike=any(scored) and all(block.alike for blocks in scored for block in blocks),
        misses_the_branch=misses_the_branch,
        games=_by_game(testbed, plan.seeds, own, by_chance, twins),
    )
    seconds = sum(block.seconds for block in own) / count
    return Assessed(assessment, seconds, own[0].examples, {name: got[0].example for name, got in twins.items() if got})


def _by_game(
    testbed: Testbed,
    seeds: list[int],
    own: list[Changes],
    by_chance: list[Changes],
    twins: dict[Plant, list[TwinScores]],
) -> list[AssessedGame]:
    games = np.concatenate([states.of_games(seeds).games for states in testbed.states])
    changed = np.concatenate([block.changed for block in own])
    effective = np.concatenate([block.effective for block in own])
    changed_by_chance = np.concatenate([block.changed for block in by_chance])
    scores: dict[int, dict[Plant, list[tuple[float, float, float]]]] = {seed: {} for seed in seeds}
    for plant, blocks in twins.items():
        marked_games = [game for marked in testbed.planted[plant].marked for game in marked.games if game in scores]
        for game, state in zip(marked_games, (state for block in blocks for state in block.scores), strict=True):
            scores[game].setdefault(plant, []).append(rounded(state.tolist()))
    return [
        AssessedGame(
            seed=seed,
            states=int((games == seed).sum()),
            changed=rounded(changed[games == seed].mean(0).tolist()),
            changed_by_chance=rounded(changed_by_chance[games == seed].mean(0).tolist()),
            effective=rounded(effective[games == seed].mean()),
            twins=scores[seed],
        )
        for seed in seeds
    ]


def gather_examples(testbed: Testbed, assessed: dict[str, Assessed]) -> AssessmentExamples:
    twins = {}
    for plant, planted in testbed.planted.items():
        maps = {name: each.twin_maps[plant] for name, each in assessed.items() if plant in each.twin_maps}
        if maps:
            first = next(marked for marked in planted.marked if len(marked.games))
            twins[plant] = TwinExample(first.batch.observations[0], first.boxes[0], maps)
    shown = min(len(each.maps) for each in assessed.values())
    observations = testbed.states[0].observations[list(shown_rows(testbed.states[0])[:shown])]
    return AssessmentExamples(observations, {name: each.maps[:shown] for name, each in assessed.items()}, twins)
