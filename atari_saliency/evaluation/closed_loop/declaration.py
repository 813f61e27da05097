"""Closed-loop deletion in a verdict."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from atari_saliency.agents import storage
from atari_saliency.core.files import replacing, write_csv
from atari_saliency.core.phrases import some_of
from atari_saliency.core.settings import Json
from atari_saliency.core.statistics import FEWEST_GAMES
from atari_saliency.evaluation.closed_loop import paths, stages
from atari_saliency.evaluation.closed_loop.curves import AUC, CURVE_COLUMNS, curve
from atari_saliency.evaluation.closed_loop.deletion import Shown
from atari_saliency.evaluation.closed_loop.findings import FURTHER_KEYS, Played, judge_played, played_on, played_rows
from atari_saliency.evaluation.closed_loop.protocol import MAIN, NAME, VERSION
from atari_saliency.evaluation.closed_loop.records import ClosedLoopResult
from atari_saliency.evaluation.interface import AgentVerdict, Answer, Findings, MapTest, Verdict
from atari_saliency.evaluation.metrics import Row
from atari_saliency.evaluation.results import Results
from atari_saliency.pipeline import paths as study
from atari_saliency.pipeline.stages import StageOutput, plot
from atari_saliency.reports.pictures import save_maps
from atari_saliency.reports.tables import plain
from atari_saliency.reports.verdict import closed_loop, curves
from atari_saliency.reports.verdict.curves import draw_deleted, draw_overlays, write_curve

OVERVIEWS = {
    "ranking": ("auc", "method"),
    "curves": ("percent", "relative"),
    "offline": ("percent", "drop"),
    "random_player": ("score", "games"),
}
"""The axes of each, for `dvc plots`."""


def _overview(name: str) -> Path:
    return Path(f"plots/{name}.csv")


class ClosedLoop(MapTest):
    name = NAME
    title = "closed-loop test"
    version = VERSION
    measures = (AUC,)
    reads = ClosedLoopResult
    further_keys = FURTHER_KEYS
    terms = closed_loop.TERMS
    legend = closed_loop.LEGEND
    introduction = (
        "The auc is what is left of the agent's lead over random play when it plays without what the map marks."
    )
    outputs = (
        StageOutput(paths.OVERLAYS),
        StageOutput(paths.DELETED),
        *(plot(_overview(name), name, *axes) for name, axes in OVERVIEWS.items()),
        plot(paths.CURVES, "curve", "percent", "relative"),
    )

    def judge(self, results: dict[str, ClosedLoopResult], earlier: Mapping[str, Findings]) -> Played:
        return judge_played(results)

    def place(self, row: Row) -> list[float]:
        return [row["rank"] or np.inf]

    def answer(self, agent: AgentVerdict) -> Answer:
        return closed_loop.answer(self.findings_on(agent))

    def remarks(self, agent: AgentVerdict) -> list[str]:
        """The answer already gives a refusal."""
        return [] if agent.against_random else [closed_loop.baselines_text(self.findings_on(agent))]

    def effective(self, row: Row) -> float | None:
        return row["effective"]

    def covers(self, agent: AgentVerdict) -> list[str]:
        opening = "Closed-loop deletion covers" if len(agent.findings) > 1 else "Covers"
        return [closed_loop.covers(self.findings_on(agent), opening)]

    def limits(self, agent: AgentVerdict) -> list[str]:
        if not (rows := played_rows(agent)):
            return ["No game was played with deletions, so it does not show that the changed actions cost points."]
        few = [name for name, row in rows.items() if row["games"] < FEWEST_GAMES]
        who = "Every method" if len(few) == len(rows) else few and some_of(few)
        return [f"{who} played too few games in closed loop for an interval of auc."] if few else []

    def about(self, agent: AgentVerdict) -> Json:
        played = played_on(agent)
        return {
            "protocol": played and played.protocol.plain(),
            "games": played.games if played else 0,
            "distinct_games": played.distinct_games if played else 0,
            "undeleted": played and played.undeleted,
            "chance": played and played.chance,
            "could_be_best_by_auc": played.by_auc.could_be_best(played.methods) if played else [],
            "evidence": played.checks if played else [],
            "evidence_notes": closed_loop.check_notes(played) if played else [],
        }

    def meta(self, verdict: Verdict) -> Json:
        played = {name: own for name, agent in verdict.items() if (own := played_on(agent))}
        return {
            "protocol": next((each.protocol.plain() for each in played.values()), None),
            "pairs": {name: played[name].by_auc.pairs if name in played else [] for name in verdict},
            "refusals": {name: each.refusal for name, each in played.items() if each.refusal},
        }

    def protocol_text(self, verdict: Verdict) -> str:
        return closed_loop.protocol_paragraph({name: self.findings_on(agent) for name, agent in verdict.items()})

    def markdown(self, agent: AgentVerdict) -> list[str]:
        played = self.findings_on(agent)
        notes = "\n".join(f"- {plain(note)}" for note in closed_loop.check_notes(played))
        return [closed_loop.ranking_cells(agent).markdown(), closed_loop.baselines_text(played), notes]

    def page_data(self, agent: AgentVerdict) -> Json:
        return {
            "curves": [[name, curves.curve_cells(result)] for name, result in self.findings_on(agent).results.items()],
            "agreement": [
                [pair["first"], pair["second"], pair["rank_correlation"]] for pair in agent.report_data.agreement
            ],
        }

    def section_values(self, agent: AgentVerdict) -> Json:
        played = self.findings_on(agent)
        return {
            "ranking": closed_loop.ranking_cells(agent),
            "baselines": closed_loop.baselines_text(played),
            "notes": closed_loop.check_notes(played),
            "checks": closed_loop.checks_cells(played_rows(agent)),
            "pointing": closed_loop.pointing_cells(played_rows(agent)),
        }

    def charts(self, agent: AgentVerdict) -> Json:
        scores = agent.report_data.random_scores
        return {"curves": curves.curves(self.findings_on(agent).results), "random": scores and curves.histogram(scores)}

    def write_figures(self, folder: Path, name: str, agent: AgentVerdict, groups: Mapping[str, Sequence[str]]) -> None:
        from atari_saliency.reports.verdict.print_curves import save_charts  # Matplotlib is slow to import

        rows = played_rows(agent)
        save_charts(folder, rows, self.findings_on(agent).results, agent.report_data.random_scores)
        if clip := agent.report_data.clip:
            drawn = [method for method in rows if method in clip.maps]
            ranked = [method for method in self.findings_on(agent).methods if method in drawn]
            extremes = {"extremes": [*ranked[:2], *ranked[-2:]]} if len(ranked) >= 4 else {}
            for group, methods in {"methods": drawn, **groups, **extremes}.items():
                if set(methods) <= set(drawn):
                    maps = {method: clip.maps[method] for method in methods}
                    save_maps(folder / group, name, clip.observations, clip.screens, clip.steps, maps)

    def write_outputs(self, verdict: Verdict, own: Results) -> None:
        played = [
            ({"agent": name, "method": method}, row, self.findings_on(agent).results[method])
            for name, agent in verdict.items()
            for method, row in played_rows(agent).items()
        ]
        ranking = [{**row, **names} for names, row, _ in played]
        curves = [{**names, **point} for names, _, result in played for point in curve(result)]
        offline = [
            {**names, **point.model_dump()} for names, _, result in played for point in result.offline.curves[MAIN]
        ]
        counts = [
            {"agent": name, "score": score, "games": games}
            for name, agent in verdict.items()
            for score, games in sorted(Counter(agent.report_data.random_scores).items())
        ]
        write_csv(_overview("ranking"), ("agent", "method", *AUC.keys, "games"), ranking)
        write_csv(_overview("curves"), ("agent", "method", *CURVE_COLUMNS[:6]), curves)
        write_csv(_overview("offline"), ("agent", "method", "percent", "drop", "actions_changed"), offline)
        write_csv(_overview("random_player"), ("agent", "score", "games"), counts)
        _draw_methods(own)


def _draw_methods(own: Results) -> None:
    with replacing(paths.OVERLAYS) as overlays, replacing(paths.DELETED) as deleted, replacing(paths.CURVES) as curves:
        for agent, results in own.items():
            recording = stages.read_recording(agent)
            for method, result in results.items():
                layout = storage.read_description(study.agent(agent))[0].game.layout
                draw_overlays(overlays, agent, method, layout, recording, stages.read_maps(agent, method))
                draw_deleted(deleted, agent, method, Shown.read(paths.examples(agent, method)).examples)
                write_curve(curves, agent, method, result)
