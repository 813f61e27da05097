"""The twin test in a verdict."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from atari_saliency.core.files import replacing
from atari_saliency.core.phrases import agent_and_environment, listed, some_of
from atari_saliency.core.settings import Json
from atari_saliency.evaluation.assessment.state_test import StateTest
from atari_saliency.evaluation.interface import AgentVerdict, Verdict
from atari_saliency.evaluation.metrics import Measure, Row, Table
from atari_saliency.evaluation.results import Results
from atari_saliency.evaluation.twins import figures
from atari_saliency.evaluation.twins.measuring import TwinsExperiment
from atari_saliency.evaluation.twins.records import TOP_SIZES, TwinsResult
from atari_saliency.pipeline.stages import StageOutput
from atari_saliency.reports.pictures import save_picture
from atari_saliency.reports.tables import Columns, shown
from atari_saliency.reports.verdict import twins

PICTURES = Path("plots/twins")
PLANTS = {
    "plain": "a bright mark lifts the action",
    "weak": "the mark lifts it only a little",
    "saturated": "the mark's effect is capped, so its gradient is 0",
    "dark": "the mark is a pattern of holes",
    "redundant": "either of two copies of the mark is enough",
}
SHORTCUTS = {
    "plain": "a plain shortcut",
    "weak": "a faint shortcut",
    "saturated": "a shortcut that the agent is sure of",
    "dark": "a dark shortcut",
    "redundant": "a doubled shortcut",
}
MISS = "✗"
TWINS = Measure(
    "twins",
    "how far the map points at a cause that we planted in a copy of the agent, and not at a decoy",
    figures.twins,
    range=(-1.0, 1.0),
    axis="twins: it finds a planted cause",
    caption="Twins is 1 if a map finds a planted cause, and 0 if it ignores the agent.",
    brief=True,
)


def misses(row: Row) -> str:
    missed = [plant for plant, score in row["plants"].items() if score < figures.MISSED]
    if len(missed) == len(row["plants"]):
        return "misses every plant"
    if not missed:
        return "misses no plant"
    return f"misses the {listed(missed)} {'plants' if len(missed) > 1 else 'plant'}"


def _score_text(score: float | None) -> str:
    is_missed = score is not None and score < figures.MISSED
    return f"{MISS} {shown(score)}" if is_missed else shown(score)


def _fullest(results: Mapping[str, TwinsResult]) -> TwinsResult:
    return max(
        results.values(), key=lambda each: (not each.misses_the_branch, sum(len(game.twins) for game in each.games))
    )


class Twins(TwinsExperiment, StateTest):
    name = "twins"
    title = "twin test"
    version = 2
    measures = (TWINS,)
    result = TwinsResult
    further_keys = {"plants": {}, "twins_narrow": None, "twins_wide": None}
    terms = {plant: f"twins when {meaning}; {MISS} marks a miss" for plant, meaning in PLANTS.items()}
    outputs = (StageOutput(PICTURES),)

    def refusal(self, results: Mapping[str, TwinsResult]) -> str | None:
        return figures.refusal(_fullest(results))

    def further_figures(self, result: TwinsResult) -> Json:
        narrow, wide = (figures.twins(result, size) for size in (0, len(TOP_SIZES) - 1))
        if not narrow or not wide:
            return {}
        return {"plants": figures.plant_scores(result), "twins_narrow": narrow.value, "twins_wide": wide.value}

    def remarks(self, agent: AgentVerdict) -> list[str]:
        results = self.findings_on(agent).results
        reasons = {
            "on this agent the twins' detector lies beside the layers that such a method reads": [
                name for name, each in results.items() if each.misses_the_branch
            ],
            "such a method's maps depend on the agent, but are the same for both twins. It reads something that holds "
            "no plant, such as a critic or your own module, so 0 would say nothing about it": [
                name for name, each in results.items() if each.misses_the_plant
            ],
        }
        return super().remarks(agent) or [
            f"There is no trust for {some_of(names, 4)}: {reason}." for reason, names in reasons.items() if names
        ]

    def limits(self, agent: AgentVerdict) -> list[str]:
        return (
            [] if self.findings_on(agent) else ["It has no twin test, so a map that ignores the agent can come first."]
        )

    def about(self, agent: AgentVerdict) -> Json:
        findings = self.findings_on(agent)
        plants = _fullest(findings.results).plants if findings else {}
        facts = {plant: each.model_dump() for plant, each in plants.items()}
        return {"plants": facts, "twins_refusal": findings and findings.refusal}

    def meta(self, verdict: Verdict) -> Json:
        """Its pairs would make the file half as large again. The report has them."""
        return {}

    def protocol_text(self, verdict: Verdict) -> str:
        pairs = _fullest(self.findings_on(next(iter(verdict.values()))).results).pairs
        text = (
            "For twins, two copies of the agent were each wired to act on one of two marks, and a map scored by how "
            "far its top pixels lay at its own twin's mark and not at the other."
        )
        if pairs > 1:
            text += f" Each plant had {pairs} pairs of marks, and the intervals cover their draw."
        return text

    def columns(self, table: Table) -> Columns:
        scores = {plant: [row["plants"].get(plant) for row in table.values()] for plant in PLANTS}
        return {plant: [_score_text(score) for score in own] for plant, own in scores.items()}

    def section_values(self, agent: AgentVerdict) -> Json:
        """For each kind of shortcut, the methods that would miss it, and how many were tried."""
        scores = {name: agent.table[name]["plants"] for name in agent.methods}
        misses = []
        for plant, shortcut in SHORTCUTS.items():
            if tried := {name: own[plant] for name, own in scores.items() if own.get(plant) is not None}:
                missing = [name for name, score in tried.items() if score < figures.MISSED]
                misses.append({"shortcut": shortcut, "plant": plant, "missing": missing, "tried": len(tried)})
        return {"misses": misses}

    def page_data(self, agent: AgentVerdict) -> Json:
        examples = agent.report_data.examples
        return {"examples": examples and twins.page_data(examples, PLANTS)}

    def write_figures(self, folder: Path, name: str, agent: AgentVerdict, groups: Mapping[str, Sequence[str]]) -> None:
        """The first plant under the best method, the middle one and the best control, and under the focus."""
        if not agent.report_data.examples or not agent.report_data.examples.marked:
            return
        example = next(iter(agent.report_data.examples.marked.values()))
        drawn = [row for row in agent.table if row in example.maps]
        methods = [row for row in drawn if row in agent.methods]
        controls = [row for row in drawn if row not in methods]
        chosen = {*methods[:1], *methods[len(methods) // 2 :][:1], *controls[:1], agent.focus}
        subject = agent_and_environment(name, agent.environment)
        title = f"Two copies of {subject} see the same picture, and act on different marks"
        save_picture(folder / "twins.png", twins.methods_on_plant(title, example, [r for r in drawn if r in chosen]))

    def write_outputs(self, verdict: Verdict, own: Results) -> None:
        with replacing(PICTURES) as folder:
            folder.mkdir()
            for agent, methods in own.items():
                for method in methods:
                    title = f"{method} on the twins of {agent}"
                    if picture := twins.plants_of_method(title, verdict[agent].report_data.examples, method):
                        save_picture(folder / agent / f"{method}.png", picture)
