"""The figure `decisions`: the chance that deletion changes the action, averaged over log percent and over games."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from atari_saliency.analysis.jackknife import Jackknifed, mean_of_games
from atari_saliency.analysis.measures import Measure, Row
from atari_saliency.analysis.statistics import log_weights
from atari_saliency.core.files import write_csv
from atari_saliency.core.settings import Json
from atari_saliency.environments.background import background_refusal
from atari_saliency.map_tests.assessment.state_test import StateTest
from atari_saliency.map_tests.decisions.measuring import DecisionsExperiment
from atari_saliency.map_tests.decisions.records import DecisionsResult
from atari_saliency.map_tests.interface import AgentVerdict, Verdict
from atari_saliency.presentation.phrases import counted, listed
from atari_saliency.results.result_files import Results
from atari_saliency.study.stages import plot

CURVES = Path("plots/decisions.csv")


def _over_games(result: DecisionsResult, curves: list[tuple[float, ...]]) -> Jackknifed:
    return mean_of_games(np.array(curves) @ log_weights(result.percentages), sum(game.states for game in result.games))


def decisions(result: DecisionsResult) -> Jackknifed:
    return _over_games(result, [game.changed for game in result.games])


def lead_over_random(result: DecisionsResult) -> Jackknifed:
    """(decisions - random's) / (1 - random's)."""
    own = decisions(result)
    chance = _over_games(result, [game.changed_by_chance for game in result.games])
    room = max(1 - chance.value, 1e-9)
    left_out = (own.left_out - chance.left_out) / np.maximum(1 - chance.left_out, 1e-9)
    return Jackknifed((own.value - chance.value) / room, left_out, own.floor / room)


DECISIONS = Measure(
    "decisions",
    "the chance that deleting the map's top pixels changes the agent's action",
    decisions,
    axis="decisions: deleting it changes the action",
    caption="Decisions is the chance that deleting a map's top pixels changes the action.",
    brief=True,
)


class Decisions(DecisionsExperiment, StateTest):
    name = "decisions"
    title = "decisions test"
    version = 1
    measures = (DECISIONS,)
    result = DecisionsResult
    further_keys = {"decisions_effective": None}
    outputs = (plot(CURVES, "decisions", "percent", "changed"),)

    def refusal(self, results: Mapping[str, DecisionsResult]) -> str | None:
        fullest = max(results.values(), key=lambda each: len(each.games))
        return background_refusal(fullest.off_background, "assessment.steps")

    def further_figures(self, result: DecisionsResult) -> Json:
        return {"decisions_effective": float(np.mean([game.effective for game in result.games]))}

    def effective(self, row: Row) -> float | None:
        return row["decisions_effective"]

    def about(self, agent: AgentVerdict) -> Json:
        findings = self.findings_on(agent)
        return {"decisions_refusal": findings and findings.refusal}

    def protocol_text(self, verdict: Verdict) -> str:
        first = next(iter(self.findings_on(next(iter(verdict.values()))).results.values()))
        plan = first.plan
        return (
            f"For decisions, we drew {counted(plan.states, 'state')} from the first {counted(plan.steps, 'step')} of "
            f"each undeleted game, with seeds from {plan.seed} on. We set the top {listed(first.percentages)} % of "
            "each map to the background's grey, and averaged the chance that the action changed over log percent."
        )

    def write_outputs(self, verdict: Verdict, own: Results) -> None:
        curves = [
            {"agent": name, "method": method, "percent": percent, "changed": changed}
            for name, agent in verdict.items()
            if (findings := self.findings_on(agent))
            for method, result in findings.results.items()
            for percent, changed in zip(result.percentages, np.mean([g.changed for g in result.games], 0), strict=True)
        ]
        write_csv(CURVES, ("agent", "method", "percent", "changed"), curves)
