"""The things test: sort a map's shares on things by whether nudging them changed the action."""

from collections.abc import Sequence

import numpy as np

from atari_saliency.core.seeds import draws
from atari_saliency.evaluation.assessment.measuring import EvaluationStates, Experiment, Measured
from atari_saliency.evaluation.object_edits import Nudged
from atari_saliency.jobs.job import Workflow, at_once
from atari_saliency.methods.references import MethodRef

DECISIVE = 0.5
"""The share of its nudges that must change the action. For an idle thing none does."""


def wins(decisive: Sequence[float] | np.ndarray, idle: Sequence[float] | np.ndarray) -> np.ndarray:
    """For each pair of a decisive and an idle thing, whether the first is rated higher. A tie counts half."""
    return (np.sign(np.subtract.outer(decisive, idle)) + 1) / 2


def ceiling(nudged: Nudged) -> float | None:
    """How well one half of the nudges tells what the other half finds."""
    lots = np.where(np.isnan(nudged.changed), np.inf, draws(0, "halves of nudges").random(nudged.changed.shape))
    shuffled = np.take_along_axis(nudged.changed, lots.argsort(), -1)
    halves = [np.nanmean(shuffled[:, start::2], -1) for start in (0, 1)]
    pairs = [
        wins(told[is_own & (found >= DECISIVE)], told[is_own & (found == 0)]).ravel()
        for told, found in (halves, halves[::-1])
        for is_own in nudged.things == np.unique(nudged.things)[:, None]
    ]
    return float(np.concatenate(pairs).mean()) if sum(map(len, pairs)) else None


class ThingsExperiment(Experiment):
    def measure(
        self, evaluation: EvaluationStates, prepared: None, method: MethodRef, seeds: list[int]
    ) -> Workflow[Measured]:
        """It makes no maps of its own."""
        return at_once(Measured([{}] * len(seeds)))

    def weigh(self, evaluation: EvaluationStates, on_things: np.ndarray, seeds: list[int]) -> Measured:
        blocks = evaluation.states_of(seeds)
        nudged = Nudged.joined([things for block in blocks if (things := evaluation.things_in(block))])
        game_of = {state: game for block in blocks for state, game in zip(block.seeds, block.episodes, strict=True)}
        names = list(evaluation.agent.spec.game.things)
        by_game: dict[int, dict[str, dict[str, list[float]]]] = {seed: {"decisive": {}, "idle": {}} for seed in seeds}
        lines = zip(nudged.states, nudged.things, np.nanmean(nudged.changed, -1), on_things, strict=True)
        for state, thing, changed, share in lines:
            if changed >= DECISIVE or not changed:
                by_thing = by_game[game_of[state]]["decisive" if changed else "idle"]
                by_thing.setdefault(names[thing], []).append(float(f"{share:.3g}"))
        return Measured(list(by_game.values()), {"things_ceiling": ceiling(nudged)})
