"""The figure `decisions`: the chance that deletion changes the action, averaged over log percent and over games."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from atari_saliency.core.files import write_csv
from atari_saliency.core.phrases import counted, listed, replaced, some_of
from atari_saliency.core.ranks import log_weights
from atari_saliency.core.settings import Json
from atari_saliency.core.statistics import Jackknifed, mean_of_games
from atari_saliency.environments.background import background_refusal
from atari_saliency.evaluation.assessment.state_test import StateTest
from atari_saliency.evaluation.decisions.measuring import DecisionsExperiment
from atari_saliency.evaluation.decisions.records import DecisionsResult
from atari_saliency.evaluation.interface import AgentVerdict, Verdict
from atari_saliency.evaluation.metrics import Measure, Row
from atari_saliency.evaluation.results import Results
from atari_saliency.pipeline.stages import plot

CURVES = Path("plots/decisions.csv")
CONTINUOUS = (
    "A continuous action counts as changed by how far it moves, up to the distance between two unrelated states' "
    "actions."
)


def _over_games(result: DecisionsResult, curves: Sequence[Any]) -> Jackknifed:
    return mean_of_games(np.array(curves) @ log_weights(result.percentages), sum(game.states for game in result.games))


def decisions(result: DecisionsResult) -> Jackknifed:
    return _over_games(result, [game.changed for game in result.games])


def _share_of_room(result: DecisionsResult, gain: Jackknifed) -> Jackknifed:
    """A gain in `decisions`, as a share of what random maps leave to gain."""
    chance = _over_games(result, [game.changed_by_chance for game in result.games])
    room = max(1 - chance.value, 1e-9)
    left_out = gain.left_out / np.maximum(1 - chance.left_out, 1e-9)
    return Jackknifed(gain.value / room, left_out, gain.floor / room, gain.measured)


def lead_over_random(result: DecisionsResult) -> Jackknifed:
    gains = [np.subtract(game.changed, game.changed_by_chance) for game in result.games]
    return _share_of_room(result, _over_games(result, gains))


def _mean_if_measured(result: DecisionsResult, values: list[float | None]) -> Jackknifed | None:
    return None if None in values else mean_of_games(np.array(values), sum(game.states for game in result.games))


def lead_over_randomised(result: DecisionsResult) -> Jackknifed | None:
    lead = _mean_if_measured(result, [game.lead_over_stand_in for game in result.games])
    return lead and _share_of_room(result, lead)


def scenery(result: DecisionsResult) -> Jackknifed | None:
    return _mean_if_measured(result, [game.scenery for game in result.games])


SCENERY = Measure(
    "scenery",
    "the share of the map's top 1 % that lies on pixels which never change",
    scenery,
    higher_is_better=False,
    brief=True,
)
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
    version = 2
    measures = (DECISIONS, SCENERY)
    result = DecisionsResult
    further_keys = {"decisions_effective": None, "fills": {}}
    outputs = (plot(CURVES, "decisions", "percent", "changed"),)

    def refusal(self, results: Mapping[str, DecisionsResult]) -> str | None:
        fullest = max(results.values(), key=lambda each: len(each.games))
        return background_refusal(fullest.off_background, "assessment.steps", "assessment.fills to [donor]")

    def further_figures(self, result: DecisionsResult) -> Json:
        if len(result.fills) > 1:
            by_fill = {fill: float(np.mean([game.fills[fill] for game in result.games])) for fill in result.fills}
        else:
            by_fill = {result.fills[0]: decisions(result).value}
        return {"decisions_effective": float(np.mean([game.effective for game in result.games])), "fills": by_fill}

    def _any_result(self, agent: AgentVerdict) -> DecisionsResult:
        return next(iter(self.findings_on(agent).results.values()))

    def covers(self, agent: AgentVerdict) -> list[str]:
        result = self._any_result(agent)
        alike = [" = ".join(names) for names in result.alike_actions]
        text = f"Decisions deletes with the {listed(result.fills)} {'fills' if len(result.fills) > 1 else 'fill'}"
        text += f", and counts no change between actions that do the same ({some_of(alike, 3)})." if alike else "."
        if len(result.fills) < len(result.provenance.plan["fills"]):
            text += " The usual fill is left out, since no picture is usual here."
        if result.action_rule == "continuous":
            text += f" {CONTINUOUS}"
        return [text]

    def meta(self, verdict: Verdict) -> Json:
        return {"decisions_pairs": super().meta(verdict)["decisions_pairs"]}

    def effective(self, row: Row) -> float | None:
        return row["decisions_effective"]

    def about(self, agent: AgentVerdict) -> Json:
        findings = self.findings_on(agent)
        alike = self._any_result(agent).alike_actions if findings else []
        return {"decisions_refusal": findings and findings.refusal, "alike_actions": alike}

    def protocol_text(self, verdict: Verdict) -> str:
        first = self._any_result(next(iter(verdict.values())))
        plan = first.plan
        text = (
            f"For decisions, we drew {counted(plan.states, 'state')} from the first {counted(plan.steps, 'step')} of "
            f"each undeleted game, with seeds from {plan.seed} on. The top {listed(first.percentages)} % of "
            f"each map's pixels were {replaced(*first.fills)}. We averaged the chance that the action changed over log "
            "percent"
        )
        text += ", and counted actions that do the same as one." if first.provenance.plan["merge_actions"] else "."
        if any(self._any_result(agent).action_rule == "continuous" for agent in verdict.values()):
            text += f" {CONTINUOUS}"
        return text

    def write_outputs(self, verdict: Verdict, own: Results) -> None:
        curves = [
            {"agent": name, "method": method, "percent": percent, "changed": changed}
            for name, agent in verdict.items()
            if (findings := self.findings_on(agent))
            for method, result in findings.results.items()
            for percent, changed in zip(result.percentages, np.mean([g.changed for g in result.games], 0), strict=True)
        ]
        write_csv(CURVES, ("agent", "method", "percent", "changed"), curves)
