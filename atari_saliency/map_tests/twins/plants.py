"""The five ways in which a detector is wired to an action, each scaled to the agent."""

from dataclasses import dataclass

import numpy as np
import scipy

from atari_saliency.agents.spec import AgentSpec
from atari_saliency.core.seeds import draws
from atari_saliency.map_tests.twins.detector import Detector
from atari_saliency.map_tests.twins.marks import Marks
from atari_saliency.map_tests.twins.records import PAIRS, Plant

CAPPED = ("saturated", "redundant")
CAP = 3.0
"""The logit beyond which a capped bonus no longer grows."""
STRONG_SPANS = 2.5
CAPPED_SPANS = 2.0
"""The usual bonus, in spans from the worst action's score to the best one's."""
WEAK_GAPS = 10
"""The weak bonus, in usual gaps between the best two actions."""
LEAST_LOGIT_BONUS = 2.0
"""Less could not double a probability by much, however flat the policy."""
LEAST_MOVE = 0.25
"""Of the mean distance between two states' continuous actions, which is also the weak bonus."""
LEAST_DISTANCE = 1e-3


@dataclass(frozen=True)
class Wiring:
    """A twin adds gain * relu(logit) to an action's score, or with a cap gain * (relu(logit) - relu(logit - cap))."""

    plant: Plant
    detector: Detector
    actions: tuple[int, ...]
    gains: tuple[float, ...]
    """Both are for each pair of marks. An action is a line of `directions`."""
    least_move: float = 0.0
    """By which a continuous action must follow its mark."""

    def marks(self, pairs: np.ndarray) -> list[Marks]:
        return [self.detector.marks[pair] for pair in pairs]

    @property
    def capped(self) -> bool:
        return self.plant in CAPPED

    @property
    def copies(self) -> int:
        return 2 if self.plant == "redundant" else 1


def directions(spec: AgentSpec) -> np.ndarray:
    """In which a bonus can move the scores: one for each action, or each continuous dimension up and then down."""
    if not spec.game.is_continuous:
        return np.eye(spec.actions)
    return np.concatenate([np.diag(spec.action_units), -np.diag(spec.action_units)])


def direction_names(spec: AgentSpec) -> list[str]:
    names = list(spec.game.action_names)
    return [f"{name} {way}" for way in ("up", "down") for name in names] if spec.game.is_continuous else names


def explained_actions(spec: AgentSpec, actions: np.ndarray) -> np.ndarray:
    """As a batch names them."""
    return (spec.usual_action + directions(spec)[actions]).astype(np.float32) if spec.game.is_continuous else actions


def takes(
    spec: AgentSpec, actions: np.ndarray | int, twin_scores: np.ndarray, own_scores: np.ndarray, least_move: float = 0
) -> np.ndarray:
    """Whether it is the twin's best action; for one that samples, also with twice the agent's own probability."""
    if spec.game.is_continuous:
        moves = (spec.best_actions(twin_scores) - spec.best_actions(own_scores)) / spec.action_units
        return (moves * np.sign(directions(spec)[actions])).sum(-1) >= least_move
    best = twin_scores.argmax(-1) == actions
    if spec.action_rule == "greedy":
        return best
    chosen = np.arange(len(best)), actions
    twin, own = (scipy.special.log_softmax(scores, axis=-1)[chosen] for scores in (twin_scores, own_scores))
    return best & (twin - own >= np.log(2))


def _distances(spec: AgentSpec, scores: np.ndarray) -> tuple[float, float]:
    """Between two states' continuous actions: the mean, and a span that few exceed."""
    distances = spec.distances(scores[:, None], scores)
    return max(float(distances.mean()), LEAST_DISTANCE), max(float(np.quantile(distances, 0.95)), LEAST_DISTANCE)


def _usual_bonus(spec: AgentSpec, plant: Plant, scores: np.ndarray) -> float:
    if spec.game.is_continuous:
        mean, span = _distances(spec, scores)
        return mean if plant == "weak" else span * (CAPPED_SPANS if plant in CAPPED else STRONG_SPANS)
    span = float(np.quantile(np.ptp(scores, axis=-1), 0.95)) or 1.0
    bonus = span * (CAPPED_SPANS if plant in CAPPED else STRONG_SPANS)
    if plant == "weak":
        second, best = np.sort(scores, axis=-1)[:, -2:].T
        bonus = min(bonus, WEAK_GAPS * float(np.median(best - second))) or bonus
    return max(bonus, LEAST_LOGIT_BONUS) if spec.action_rule == "sampled" else bonus


def wire(spec: AgentSpec, plant: Plant, detector: Detector, seed: int) -> Wiring:
    scores = detector.agent_scores
    bonus = _usual_bonus(spec, plant, scores)
    least = LEAST_MOVE * _distances(spec, scores)[0] if spec.game.is_continuous else 0.0
    # An action that the agent takes anyway, or that the bonus cannot lift, would leave few states to prove.
    provable = np.array(
        [
            (
                takes(spec, action, scores + bonus * unit, scores, least) & ~takes(spec, action, scores, scores, least)
            ).mean()
            for action, unit in enumerate(directions(spec))
        ]
    )
    actions = draws(seed, f"{plant} action").choice(np.flatnonzero(provable >= provable.max() / 2), PAIRS)
    gains = bonus / (np.full(PAIRS, CAP) if plant in CAPPED else detector.usual_logits.clip(1))
    return Wiring(plant, detector, tuple(actions.tolist()), tuple(gains.tolist()), least)
