"""Make an agent's twins, prove them on its states, and score a method's maps of them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from atari_saliency.agents.references import AgentRef
from atari_saliency.agents.sources import ShippedStates, shipped_name
from atari_saliency.agents.spec import Level
from atari_saliency.core.settings import Json
from atari_saliency.evaluation.assessment.measuring import EvaluationStates, Experiment, Measured
from atari_saliency.evaluation.examples import MarkedExample
from atari_saliency.evaluation.twins.detector import Detector, TrainDetector
from atari_saliency.evaluation.twins.marks import SMALLEST_FRAME
from atari_saliency.evaluation.twins.networks import Wiring, direction_names, wire
from atari_saliency.evaluation.twins.proof import MarkedStates, ProveStates, proven_states
from atari_saliency.evaluation.twins.records import PAIRS, Plant, PlantFacts, TwinsPlan
from atari_saliency.evaluation.twins.scoring import FitToTwin, OwesToTheAgent, ScoreTwins, TwinScores
from atari_saliency.jobs.job import Workflow, in_groups, result_of, results_of
from atari_saliency.methods.interface import Method
from atari_saliency.methods.references import Fit, MethodRef

FEWEST_ROUNDS = 2
TRIED_STATES = 8
CHEAP_PASSES = 150
CHEAP_BLOCKS = 4
"""A cheap method's time goes into tracing its graphs, which each worker that gets a block repeats. So it gets so many
blocks of states as one."""


@dataclass(frozen=True)
class Planted:
    wiring: Wiring
    facts: PlantFacts
    marked: list[MarkedStates]
    """One for each block of states."""
    _shares: dict[object, list[MarkedStates]] = field(default_factory=dict, init=False)

    def of_games(self, seeds: list[int], chosen: list[int], together: int) -> list[MarkedStates]:
        """Also of the first game that has a proven state, since all methods show their maps of that.

        Methods that take the same games share one copy.
        """
        shown = [game for block in self.marked for game in block.games if game in seeds][:1]
        games = (*shown, *chosen)
        if (games, together) not in self._shares:
            blocks = [own for block in self.marked if len((own := block.of_games(games)).games)]
            self._shares[games, together] = [MarkedStates.joined(parts) for parts in in_groups(blocks, together)]
        return self._shares[games, together]


Plants = dict[Plant, Planted]


def detector_name(seed: int, plant: Plant) -> str:
    return shipped_name("detector", [plant, seed, PAIRS])


def _detector(agent: AgentRef, seed: int, plant: Plant) -> Workflow[Detector]:
    def training() -> Workflow[Detector]:
        states = yield from ShippedStates(agent).training_states()
        return (yield from result_of(TrainDetector(agent, plant, seed, states)))

    return ShippedStates(agent).shipped_or(detector_name(seed, plant), Detector, training())


def _plant(evaluation: EvaluationStates, plant: Plant) -> Workflow[Planted]:
    plan = TwinsPlan.within(evaluation.plan)
    spec = evaluation.agent.spec
    wiring = wire(spec, plant, (yield from _detector(evaluation.agent, plan.seed, plant)), plan.seed)
    proofs = yield from results_of(
        ProveStates(evaluation.agent, wiring, block, block.episodes, plan.twin_states) for block in evaluation.states
    )
    facts = PlantFacts(
        action=", ".join(direction_names(spec)[action] for action in wiring.actions),
        proven=np.concatenate([proof.proven[proof.tried] for proof in proofs]).mean(),
        false_alarms=np.concatenate([proof.false_alarms[proof.tried] for proof in proofs]).mean(),
        merged=wiring.detector.merged,
    )
    marked = [proven_states(spec, block, wiring, proof) for block, proof in zip(evaluation.states, proofs, strict=True)]
    return Planted(wiring, facts, marked)


def _games_for(plant: int, seeds: list[int], share: float) -> list[int]:
    """A method with only a share of the states gets that share of each plant's games, and the plants take turns.

    Games go in rounds of one for each pair of marks.
    """
    share = max(share, FEWEST_ROUNDS * PAIRS / len(seeds))
    rounds = np.arange(len(seeds)) // PAIRS + plant
    return np.compress(np.floor((rounds + 1) * share) > np.floor(rounds * share), seeds).tolist()


def _scores(
    agent: AgentRef, method: MethodRef, wiring: Wiring, blocks: list[MarkedStates]
) -> Workflow[list[TwinScores]]:
    unfitted = replace(method, fit=None)
    fits: Sequence[Fit | None] = (None, None)
    if method.learns and blocks:
        states = yield from ShippedStates(agent).training_states()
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

    def prepare(self, evaluation: EvaluationStates) -> Workflow[Plants]:
        agent = evaluation.agent
        plan = TwinsPlan.within(evaluation.plan)
        plants = plan.plants if min(agent.spec.game.layout.frame_shape) >= SMALLEST_FRAME else ()
        planted = yield from results_of(_plant(evaluation, plant) for plant in plants)
        return dict(zip(plants, planted, strict=True))

    def shipped(self, evaluation: EvaluationStates, prepared: Plants) -> dict[str, object]:
        seed = evaluation.plan["seed"]
        return {detector_name(seed, plant): each.wiring.detector for plant, each in prepared.items()}

    def measure(
        self, evaluation: EvaluationStates, prepared: Plants, method: MethodRef, seeds: list[int]
    ) -> Workflow[Measured]:
        misses_the_branch = _misses_the_branch(prepared, method.load())
        share = evaluation.states_per_game / evaluation.plan["states"]
        is_cheap = method.rough_passes(evaluation.agent.spec) <= CHEAP_PASSES
        together = CHEAP_BLOCKS if is_cheap and not evaluation.agent.spec.game.layout.is_large else 1
        states = {
            plant: planted.of_games(seeds, _games_for(index, seeds, share), together)
            for index, (plant, planted) in enumerate(prepared.items())
            if not misses_the_branch
        }
        scored = yield from results_of(
            _scores(evaluation.agent, method, prepared[plant].wiring, blocks) for plant, blocks in states.items()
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
        alike = any(scored) and all(block.alike for scores in scored for block in scores)
        owes_to_the_agent = alike and (
            yield from result_of(OwesToTheAgent(evaluation.agent, method, evaluation.states[0][:TRIED_STATES]))
        )
        facts = {
            "plants": {plant: each.facts.model_dump() for plant, each in prepared.items()},
            "twins_alike": alike,
            "pairs": PAIRS,
            "misses_the_plant": owes_to_the_agent,
            "misses_the_branch": misses_the_branch,
        }
        return Measured([{"twins": own} for own in by_game.values()], facts, marked=examples)
