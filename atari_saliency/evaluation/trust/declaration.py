"""`trust` in a verdict."""

from collections.abc import Mapping
from pathlib import Path

from atari_saliency.core.files import rounded, write_csv
from atari_saliency.core.phrases import counted, departures, some_of
from atari_saliency.core.settings import Json
from atari_saliency.core.statistics import ALPHA, Difference
from atari_saliency.evaluation.assessment.records import Assessment
from atari_saliency.evaluation.closed_loop.findings import played_on
from atari_saliency.evaluation.decisions.declaration import DECISIONS, Decisions
from atari_saliency.evaluation.interface import AgentVerdict, Answer, Findings, MapTest, Verdict, flat_rows
from atari_saliency.evaluation.metrics import Table, significant
from atari_saliency.evaluation.results import Results
from atari_saliency.evaluation.trust.definition import FULL_CREDIT, NO_CREDIT, TRUST, TrustResult, bounds, share_owed
from atari_saliency.evaluation.trust.findings import TrustFindings, against_auc
from atari_saliency.evaluation.twins.declaration import TWINS, Twins
from atari_saliency.methods.registry import CONTROLS
from atari_saliency.pipeline.stages import plot
from atari_saliency.reports import charts
from atari_saliency.reports.verdict import trust

RANKING = Path("plots/trust.csv")
BOTH_TESTS = Path("plots/twins_and_decisions.csv")


def _against_zero(result: TrustResult) -> Difference | None:
    """For the least certain of its bounds. None unless all are above 0."""
    differences = [found for bound in bounds(result) if (found := bound.against_zero())]
    if not differences or any(each.value <= 0 for each in differences):
        return None
    return max(differences, key=lambda each: each.p)


def _games_needed(differences: list[Difference], methods: int) -> int | None:
    needed = [each.games + more for each in differences if (more := each.more_games(ALPHA / methods))]
    return min(needed, default=None)


class Trust(MapTest):
    name = "trust"
    title = "trust"
    version = 2
    measures = (TRUST,)
    reads = Assessment
    further_keys = {"could_be_best": False, "assessed_games": 0, "fitting_passes": None, "owed_to_agent": None}
    legend = (
        "Trust: 1 is best, and a map that ignores the agent gets 0. Decisions: the chance that deleting the map's top "
        "pixels changes the action. Twins: how far the map points at a planted cause and not at its decoy, followed by "
        "each plant's score. Passes: through the network, per map."
    )
    introduction = (
        f"{TRUST.sentence} A plant is one of five kinds of cause that we wire into copies of the agent, so that we "
        "know what a true map must show."
    )
    about_chart = (
        "Each point is a method, and a true map lies at the top right. Across: the chance that deleting what it marks "
        "changes the action. Up: how well it finds a cause that we planted in a copy of the agent. Squares are "
        "controls that ignore the agent. Trust joins the two."
    )
    outputs = (plot(RANKING, "trust", "trust", "method"), plot(BOTH_TESTS, "twins_and_decisions", "decisions", "twins"))

    def view(self, result: Assessment) -> TrustResult:
        return TrustResult.model_validate(result, from_attributes=True, extra="ignore")

    def judge(self, results: dict[str, TrustResult], earlier: Mapping[str, Findings]) -> TrustFindings:
        refusal = earlier[Decisions.name].refusal or earlier[Twins.name].refusal
        table = {
            name: rounded(self.figures(None if refusal else result))
            | {"assessed_games": len(result.games), "fitting_passes": result.fitting_passes}
            | {"owed_to_agent": None if earlier[Decisions.name].refusal else rounded(share_owed(result))}
            for name, result in results.items()
        }
        comparisons = self.compare(results, table)
        methods = [
            name
            for name, result in results.items()
            if table[name]["trust_low"] is not None and result.provenance.method.name not in CONTROLS
        ]
        for name in comparisons[TRUST.name].could_be_best(methods):
            table[name]["could_be_best"] = True
        above = {name: found for name in methods if (found := _against_zero(results[name]))}
        above_blind = significant({name: above[name].p if name in above else 1.0 for name in methods})
        needed = _games_needed(list(above.values()), len(methods))
        return TrustFindings(results, table, comparisons, None, above_blind, needed)

    def answer(self, agent: AgentVerdict) -> Answer | None:
        if TRUST.is_in(agent.table):
            return trust.answer(agent, self.findings_on(agent))
        if played_on(agent):
            return None
        return Answer(["No method can be recommended for this agent: trust needs both tests."])

    def _fullest(self, agent: AgentVerdict) -> TrustResult:
        return max(self.findings_on(agent).results.values(), key=lambda each: sum(game.states for game in each.games))

    def covers(self, agent: AgentVerdict) -> list[str]:
        plan = self._fullest(agent).plan
        results = self.findings_on(agent).results
        fewer = [
            name
            for name, each in results.items()
            if len(each.games) < plan.games or "own_states" in each.provenance.plan
        ]
        return [
            f"Decisions and twins use {counted(plan.states, 'state')} from the first {counted(plan.steps, 'step')} of "
            f"each of {counted(plan.games, 'game')}" + (f", and fewer for {some_of(fewer, 5)}." if fewer else ".")
        ]

    def about(self, agent: AgentVerdict) -> Json:
        findings = self.findings_on(agent)
        return {
            "best": findings and trust.best_method(agent, findings),
            "assessment": findings and self._fullest(agent).provenance.plan,
            "against_auc": findings and against_auc(agent),
        }

    def protocol_text(self, verdict: Verdict) -> str:
        text = (
            "Trust is the geometric mean of twins and of the lead in decisions over random maps, so a map that ignores "
            "the agent gets 0. "
        )
        if all(agent.versions[self.name] > 1 for agent in verdict.values()):
            text += (
                f"That lead counts in full if {100 * FULL_CREDIT:g} % of it is lost when the maps are made for a "
                f"stand-in that knows nothing of these pictures, and not at all below {100 * NO_CREDIT:g} %. "
            )
        text += "Intervals are 95 % jackknife intervals with the game as the unit."
        text += departures({name: self._fullest(agent).provenance.plan for name, agent in verdict.items()}, "ran")
        if len({agent.environment for agent in verdict.values()}) > 1:
            text += (
                " Over all agents, we averaged each environment's agents first. Those intervals are t intervals with "
                "the environment as the unit."
            )
        return text

    def chart(self, table: Table) -> Json:
        """A true map lies at the top right. Blind maps lie on the line where twins is 0."""
        traces = []
        for name, row in table.items():
            if row["trust"] is not None:
                lines = [charts.hover_line(row, measure) for measure in (TRUST, DECISIONS, TWINS)]
                bars = {"error_x": charts.bars(row, DECISIONS), "error_y": charts.bars(row, TWINS)}
                text = [charts.escape(name)]
                traces.append(charts.point(name, row, row["decisions"], row["twins"], lines, text=text, **bars))
        lowest = min([0, *(trace["y"][0] for trace in traces)])
        x = {"title": DECISIONS.axis, "range": [0, 1.03]}
        return charts.figure(traces, x, {"title": TWINS.axis, "range": [lowest - 0.06, 1.1]}, 440)

    def write_outputs(self, verdict: Verdict, own: Results) -> None:
        rows = [{**row, "method": row["name"]} for row in flat_rows(verdict) if row["assessed_games"]]
        write_csv(RANKING, ("agent", "method", *TRUST.keys), rows)
        write_csv(BOTH_TESTS, ("agent", "method", "decisions", "twins"), rows)
