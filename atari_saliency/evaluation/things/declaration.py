"""The figure `things`: the chance that a map gives a thing a larger share where it decides than where it is idle."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from atari_saliency.core.files import rounded
from atari_saliency.core.settings import Json
from atari_saliency.core.statistics import ALPHA, Jackknifed
from atari_saliency.evaluation.assessment.records import AssessedGame, Assessment
from atari_saliency.evaluation.assessment.state_test import StateTest
from atari_saliency.evaluation.interface import AgentVerdict, Verdict
from atari_saliency.evaluation.metrics import CrossCheck, Measure, order_agreement
from atari_saliency.evaluation.things.measuring import ThingsExperiment, wins

FEWEST_THINGS = 10
"""Of decisive ones, and of idle ones."""


class ThingsGame(AssessedGame):
    decisive: dict[str, list[float]] = {}
    idle: dict[str, list[float]] = {}
    """By thing, the map's share on it in each such state."""


class ThingsResult(Assessment):
    games: list[ThingsGame]  # type: ignore[assignment]
    things_ceiling: float | None = None


def _pooled(by_game: Sequence[Sequence[float]]) -> tuple[np.ndarray, np.ndarray]:
    """All shares, and for each a line that says which game it is from."""
    return np.concatenate(by_game), np.repeat(np.eye(len(by_game)), list(map(len, by_game)), 0)


def things(result: ThingsResult) -> Jackknifed | None:
    """The area under the ROC curve. A ball is only compared with balls, or size and motion would give it away."""
    won, pairs = np.zeros((2, len(result.games), len(result.games)))
    counts = np.zeros(2)
    for name in {name: None for game in result.games for name in game.decisive}:
        decisive, of_decisive = _pooled([game.decisive.get(name, []) for game in result.games])
        idle, of_idle = _pooled([game.idle.get(name, []) for game in result.games])
        won += of_decisive.T @ wins(decisive, idle) @ of_idle
        pairs += np.outer(of_decisive.sum(0), of_idle.sum(0))
        counts += (len(decisive), len(idle)) if len(idle) else 0
    if counts.min() < FEWEST_THINGS:
        return None
    won_without, pairs_without = (each.sum() - each.sum(0) - each.sum(1) + each.diagonal() for each in (won, pairs))
    left_out = won_without / np.where(pairs_without > 0, pairs_without, np.nan)
    return Jackknifed(float(won.sum() / pairs.sum()), left_out, floor=1 / counts.min())


THINGS = Measure(
    "things",
    "the chance that the map favours an object more where moving it changes the action than where it does not",
    things,
    brief=True,
)


def _against_trust(agent: AgentVerdict) -> CrossCheck:
    """Controls would only inflate the correlation."""
    trust, own = (np.array([agent.table[name].get(key) for name in agent.methods]) for key in ("trust", "things"))
    return order_agreement(trust, own)


class Things(ThingsExperiment, StateTest):
    name = "things"
    title = "things test"
    version = 1
    measures = (THINGS,)
    result = ThingsResult

    def view(self, result: Assessment) -> Any:
        own = super().view(result)
        return own if own and own.things_ceiling is not None else None

    def _ceiling(self, agent: AgentVerdict) -> float:
        results = self.findings_on(agent).results.values()
        return max(results, key=lambda each: sum(game.states for game in each.games)).things_ceiling

    def remarks(self, agent: AgentVerdict) -> list[str]:
        rated = {name: row["things"] for name, row in agent.table.items() if row["things_low"] is not None}
        controls = [name for name in rated if agent.table[name]["control"]]
        first = next(iter(agent.methods), "")
        if first not in rated or not controls:
            return []
        is_ahead = all(agent.comparisons[self.name].p_better(first, control) <= ALPHA for control in controls)
        rival = max(controls, key=rated.__getitem__)
        sentences = [
            f"When the game itself moves its objects, {first} is {'shown' if is_ahead else 'not shown'} to find the "
            f"decisive ones better than blind maps: things {rated[first]:.2f}, against {rated[rival]:.2f} for {rival} "
            f"and a ceiling of {self._ceiling(agent):.2f}."
        ]
        correlation, count = _against_trust(agent)
        if correlation is not None:
            sentences.append(f"Over {count} methods, things has a rank correlation of {correlation:z.2f} with trust.")
        return sentences

    def covers(self, agent: AgentVerdict) -> list[str]:
        return [] if THINGS.is_in(agent.table) else ["Too few objects were decisive or idle for the things test."]

    def about(self, agent: AgentVerdict) -> Json:
        if not self.findings_on(agent):
            return {"things": None}
        correlation, count = _against_trust(agent)
        about = {"ceiling": self._ceiling(agent), "methods": count, "trust_correlation": correlation}
        return {"things": rounded(about)}

    def protocol_text(self, verdict: Verdict) -> str:
        return (
            "For things, the emulator drew each object of those states 5 and 10 units elsewhere. The figure is the "
            "area under the ROC curve with which a map's share on an object tells states in which half of these nudges "
            "changed the action from states in which none did."
        )
