"""The `things` test: does a map give an object a larger share where moving it changes the action?"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from atari_saliency.agents.agent import Agent
from atari_saliency.agents.sources import shipped_name
from atari_saliency.core.seeds import draws
from atari_saliency.core.settings import Json
from atari_saliency.core.statistics import Jackknifed
from atari_saliency.environments.states import States
from atari_saliency.evaluation.interface import Evaluation, MapTest, Measured, Scored
from atari_saliency.evaluation.metrics import Metric
from atari_saliency.evaluation.object_edits import EditObjects, ObjectEdits
from atari_saliency.evaluation.results import Assessment
from atari_saliency.jobs.job import Workflow, at_once, result_of, results_of
from atari_saliency.methods.references import MethodRef

DECISIVE = 0.5
"""The share of its edits that must change the action. For an idle object none does."""
FEWEST_OBJECTS = 10
"""Of decisive ones, and of idle ones."""


def wins(decisive: Sequence[float] | np.ndarray, idle: Sequence[float] | np.ndarray) -> np.ndarray:
    """Say for each pair of a decisive and an idle object whether the first is rated higher. A tie counts half."""
    return (np.sign(np.subtract.outer(decisive, idle)) + 1) / 2


def ceiling(edited: ObjectEdits) -> float | None:
    """Return how well one half of the edits tells what the other half finds."""
    lots = np.where(np.isnan(edited.changed), np.inf, draws(0, "halves of nudges").random(edited.changed.shape))
    shuffled = np.take_along_axis(edited.changed, lots.argsort(), -1)
    halves = [np.nanmean(shuffled[:, start::2], -1) for start in (0, 1)]
    pairs = [
        wins(told[is_own & (found >= DECISIVE)], told[is_own & (found == 0)]).ravel()
        for told, found in (halves, halves[::-1])
        for is_own in edited.things == np.unique(edited.things)[:, None]
    ]
    return float(np.concatenate(pairs).mean()) if sum(map(len, pairs)) else None


def _pooled(by_game: Sequence[Sequence[float]]) -> tuple[np.ndarray, np.ndarray]:
    """Return all shares, and for each a line that says which episode it is from."""
    return np.concatenate(by_game), np.repeat(np.eye(len(by_game)), list(map(len, by_game)), 0)


def things(result: Assessment) -> Jackknifed | None:
    """Return the area under the ROC curve.

    A ball is only compared with balls, or size and motion would give it away.
    """
    won, pairs = np.zeros((2, len(result.games), len(result.games)))
    counts = np.zeros(2)
    for name in {name: None for episode in result.games for name in episode.decisive}:
        decisive, of_decisive = _pooled([episode.decisive.get(name, []) for episode in result.games])
        idle, of_idle = _pooled([episode.idle.get(name, []) for episode in result.games])
        won += of_decisive.T @ wins(decisive, idle) @ of_idle
        pairs += np.outer(of_decisive.sum(0), of_idle.sum(0))
        counts += (len(decisive), len(idle)) if len(idle) else 0
    if counts.min() < FEWEST_OBJECTS:
        return None
    won_without, pairs_without = (each.sum() - each.sum(0) - each.sum(1) + each.diagonal() for each in (won, pairs))
    left_out = won_without / np.where(pairs_without > 0, pairs_without, np.nan)
    return Jackknifed(float(won.sum() / pairs.sum()), left_out, floor=1 / counts.min())


THINGS = Metric(
    "things",
    "how well it marks the objects that decide; compare a control",
    things,
    brief=True,
)


@dataclass(frozen=True)
class Things(MapTest):
    """Sorts a map's shares on objects by whether the environment's own edits of them changed the action."""

    edited: ObjectEdits | None
    """It is None where we know no objects that can be moved."""
    _parts: dict[bytes, "Things"] = field(default_factory=dict, init=False, compare=False)

    name = "things"
    version = 1
    metrics = (THINGS,)

    @classmethod
    def prepare(cls, evaluation: Evaluation) -> Workflow[Self]:
        agent, plan = evaluation.agent, evaluation.plan
        if not agent.spec.game.things or agent.spec.game.why_nothing_moves:
            return cls(None)

        def edited(states: States) -> Workflow[ObjectEdits]:
            name = shipped_name("nudges", [np.unique(states.episodes).tolist(), plan.steps, plan.states])
            return evaluation.source.shipped_or(
                name, ObjectEdits, result_of(EditObjects(agent, states, evaluation.head))
            )

        return cls(ObjectEdits.joined((yield from results_of(map(edited, evaluation.groups)))))

    def on(self, states: States) -> "Things":
        """Return the test for these states. All methods' jobs wait in memory at once, so they share one copy."""
        if (key := states.seeds.tobytes()) not in self._parts:
            self._parts[key] = Things(self.edited and self.edited.in_states(states.seeds))
        return self._parts[key]

    def score(self, agent: Agent, states: States, maps: np.ndarray) -> dict[str, np.ndarray]:
        return {"on_things": self.edited.shares(states.seeds, maps)} if self.edited else {}

    def measure(self, evaluation: Evaluation, method: MethodRef, scored: Scored) -> Workflow[Measured]:
        if not self.edited:
            return at_once(Measured([{}] * evaluation.plan.games))
        rows: dict[int, Json] = {seed: {"decisive": {}, "idle": {}} for seed in evaluation.plan.seeds}
        row_of = {
            seed: rows[each] for some in evaluation.groups for seed, each in zip(some.seeds, some.episodes, strict=True)
        }
        edited = self.edited.in_states(np.array(list(row_of)))
        names = list(evaluation.agent.spec.game.things)
        lines = zip(
            edited.states, edited.things, np.nanmean(edited.changed, -1), scored.values["on_things"], strict=True
        )
        for state, thing, changed, share in lines:
            if changed >= DECISIVE or not changed:
                row_of[state]["decisive" if changed else "idle"].setdefault(names[thing], []).append(
                    float(f"{share:.3g}")
                )
        return at_once(Measured(list(rows.values()), {"things_ceiling": ceiling(edited)}))

    @classmethod
    def is_in(cls, result: Assessment) -> bool:
        return result.things_ceiling is not None
