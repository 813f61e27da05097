"""Make an agent's twins, prove them on its states, and score a method's maps of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from atari_saliency.agents.spec import Level
from atari_saliency.core.settings import Json
from atari_saliency.experiments.fitting import practice_states
from atari_saliency.experiments.interface import Plan, result_of, results_of
from atari_saliency.experiments.references import AgentRef, Fit, MethodRef
from atari_saliency.experiments.shipped import shipped_name, shipped_or
from atari_saliency.map_tests.assessment.measuring import Experiment, Measured, Testbed
from atari_saliency.map_tests.twins.detector import Detector, TrainDetector
from atari_saliency.map_tests.twins.marks import SMALLEST_FRAME, Family
from atari_saliency.map_tests.twins.plants import FAMILIES, Wiring, wire
from atari_saliency.map_tests.twins.proof import MarkedStates, ProveStates, proven_states
from atari_saliency.map_tests.twins.records import Plant, PlantFacts, TwinsPlan
from atari_saliency.map_tests.twins.scoring import FitToTwin, ScoreTwins, TwinScores
from atari_saliency.methods.interface import Method
from atari_saliency.results.exhibits import MarkedExample


@dataclass(frozen=True)
class Planted:
    wiring: Wiring
    facts: PlantFacts
    marked: list[MarkedStates]
    """One for each block of states."""


Plants = dict[Plant, Planted]


def detector_name(seed: int, family: Family) -> str:
    return shipped_name("detector", [family, seed])


def _detector(agent: AgentRef, seed: int, family: Family) -> Plan[Detector]:
    def training() -> Plan[Detector]:
        states = yield from practice_states(agent)
        return (yield from result_of(TrainDetector(agent, family, seed, states)))

    return shipped_or(agent, detector_name(seed, family), Detector, training())


def _plant(testbed: Testbed, wiring: Wiring, per_game: int) -> Plan[Planted]:
    proofs = yield from results_of(ProveStates(testbed.agent, wiring, block.batch) for block in testbed.states)
    facts = PlantFacts(
        action=testbed.agent.spec.game.action_names[wiring.action],
        proven=np.concatenate([proof.proven for proof in proofs]).mean(),
        false_alarms=np.concatenate([proof.false_alarms for proof in proofs]).mean(),
        merged=wiring.detector.merged,
    )
    marked = [
        proven_states(block, wiring, proof, per_game) for block, proof in zip(testbed.states, proofs, strict=True)
    ]
    return Planted(wiring, facts, marked)


def _of_games(planted: Planted, seeds: list[int]) -> list[MarkedStates]:
    blocks = [(marked, np.flatnonzero(np.isin(marked.games, seeds))) for marked in planted.marked]
    return [MarkedStates(each.batch[own], each.boxes[own], each.games[own]) for each, own in blocks if len(own)]


def _scores(agent: AgentRef, method: MethodRef, wiring: Wiring, blocks: list[MarkedStates]) -> Plan[list[TwinScores]]:
    unfitted = replace(method, fit=None)
    fits: Sequence[Fit | None] = (None, None)
    if method.learns and blocks:
        states = yield from practice_states(agent)
        fits = yield from results_of(FitToTwin(agent, unfitted, wiring, twin, states) for twin in range(2))
    return (yield from results_of(ScoreTwins(agent, unfitted, wiring, own, tuple(fits)) for own in blocks))


def _misses_the_branch(plants: Plants, method: Method) -> bool:
    beside = not all(planted.facts.merged for planted in plants.values())
    return beside and any(
        part.own_level > Level.GRADIENTS and not part.traits.whole_network for part in method.with_parts
    )


class TwinsExperiment(Experiment):
    plan = TwinsPlan
    decisive_keys = ("plants",)

    def prepare(self, testbed: Testbed) -> Plan[Plants]:
        agent = testbed.agent
        plan = TwinsPlan.within(testbed.plan)
        plants = plan.plants if min(agent.spec.game.layout.frame_shape) >= SMALLEST_FRAME else ()
        families = list(dict.fromkeys(FAMILIES[plant] for plant in plants))
        detectors = yield from results_of(_detector(agent, plan.seed, family) for family in families)
        wirings = [wire(agent.spec, plant, detectors[families.index(FAMILIES[plant])], plan.seed) for plant in plants]
        planted = yield from results_of(_plant(testbed, wiring, plan.twin_states) for wiring in wirings)
        return dict(zip(plants, planted, strict=True))

    def shipped(self, testbed: Testbed, prepared: Plants) -> dict[str, object]:
        seed = testbed.plan["seed"]
        return {detector_name(seed, FAMILIES[plant]): each.wiring.detector for plant, each in prepared.items()}

    def measure(self, testbed: Testbed, prepared: Plants, method: MethodRef, seeds: list[int]) -> Plan[Measured]:
        misses_the_branch = _misses_the_branch(prepared, method.load())
        states = {plant: _of_games(each, seeds) for plant, each in prepared.items() if not misses_the_branch}
        scored = yield from results_of(
            _scores(testbed.agent, method, prepared[plant].wiring, blocks) for plant, blocks in states.items()
        )
        by_game: dict[int, Json] = {seed: {} for seed in seeds}
        examples = {}
        for (plant, blocks), scores in zip(states.items(), scored, strict=True):
            for marked, block in zip(blocks, scores, strict=True):
                for game, state in zip(marked.games, block.scores, strict=True):
                    by_game[game].setdefault(plant, []).append(state.tolist())
            if blocks:
                examples[str(plant)] = MarkedExample(
                    blocks[0].batch.observations[0], blocks[0].boxes[0], {"": scores[0].example}
                )
        facts = {
            "plants": {plant: each.facts.model_dump() for plant, each in prepared.items()},
            "twins_alike": any(scored) and all(block.alike for scores in scored for block in scores),
            "misses_the_branch": misses_the_branch,
        }
        return Measured([{"twins": own} for own in by_game.values()], facts, marked=examples)
