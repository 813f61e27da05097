"""What a test is, what it finds, and the verdict on one agent that all tests' findings make together."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

from atari_saliency.agents.reference_episodes import ReturnsAgainstRandom
from atari_saliency.core.files import rounded
from atari_saliency.core.settings import Json
from atari_saliency.core.statistics import Estimate
from atari_saliency.evaluation.examples import ReportData
from atari_saliency.evaluation.metrics import Comparisons, Measure, Pair, Row, Table, main_measure
from atari_saliency.evaluation.results import MethodResult, Results
from atari_saliency.methods.references import Versions
from atari_saliency.pipeline.stages import StageOutput
from atari_saliency.reports.tables import Columns


@dataclass(frozen=True)
class Answer:
    """Which method to use."""

    sentences: list[str]
    """The first is the headline."""
    leader: str | None = None
    """The row that the headline recommends, or calls the leader."""


@dataclass(frozen=True)
class Findings:
    """One test's, on one agent. Results and the table are by the rows' names."""

    results: dict[str, Any]
    table: dict[str, Json]
    comparisons: dict[str, Comparisons]
    """By measure."""
    refusal: str | None


@dataclass(frozen=True)
class AgentVerdict:
    checksum: str
    environment: str
    table: Table
    findings: dict[str, Findings]
    """By test, for those that ran."""
    measures: dict[str, Measure]
    """Of those tests."""
    results: dict[str, MethodResult]
    """One for each row, which tells what its method is."""
    versions: Versions
    """Of the tests, as they were measured."""
    left_out: dict[str, str] = field(default_factory=dict)
    """Rows of another version, with what differs."""
    outdated: list[str] = field(default_factory=list)
    """Where no row of a track is current, they are ranked among themselves. This says what is outdated."""
    report_data: ReportData = field(default_factory=ReportData)
    focus: str | None = None
    """The row that the user asked about."""

    @property
    def methods(self) -> list[str]:
        """The rows that are no controls."""
        return [name for name, row in self.table.items() if not row["control"]]

    @property
    def against_random(self) -> ReturnsAgainstRandom | None:
        results = (result for own in self.findings.values() for result in own.results.values())
        return next(filter(None, (getattr(result, "standing", None) for result in results)), None)

    @property
    def lead(self) -> Measure | None:
        return main_measure(self.measures, self.table)

    @property
    def comparisons(self) -> dict[str, Comparisons]:
        """By measure."""
        found = {name: each for own in self.findings.values() for name, each in own.comparisons.items()}
        return {name: found[name] for name in self.measures}

    @property
    def focus_pairs(self) -> dict[str, list[Pair]]:
        """By measure, the family of the focus against all other rows."""
        focus = self.focus
        return {name: each.against(focus, self.table) for name, each in self.comparisons.items()} if focus else {}

    def rows_of(self, test: str) -> dict[str, Row]:
        """Those that faced the test."""
        faced = self.findings[test].table if test in self.findings else {}
        return {name: row for name, row in self.table.items() if name in faced}


Verdict = dict[str, AgentVerdict]


def flat_rows(verdict: Verdict) -> list[Json]:
    return [{"agent": agent, "name": name, **row} for agent in verdict for name, row in verdict[agent].table.items()]


class MapTest:
    """A test declares the first five, and overrides whichever of the rest it needs.

    A folder of its name may hold parts of the report: page.js, section.html for below the ranking, and evidence.html
    for further down.
    """

    name: ClassVar[str]
    title: ClassVar[str]
    """As in "The ... is refused"."""
    version: ClassVar[int]
    """Raise it whenever the test's numbers change. Results of two versions are never ranked together."""
    measures: ClassVar[tuple[Measure, ...]]
    reads: ClassVar[type[MethodResult]]
    """The kind of file that holds its results."""

    further_keys: ClassVar[Json] = {}
    """What it adds to a row besides its measures, each with its value in a row that did not face the test."""
    terms: ClassVar[Mapping[str, str]] = {}
    """For the glossary of its further columns."""
    legend: ClassVar[str] = ""
    """What stands above its tables in Markdown."""
    introduction: ClassVar[str] = ""
    """For the report's first screen."""
    outputs: ClassVar[Sequence[StageOutput]] = ()
    """Of the stage `verdict`, which `write_outputs` makes."""

    def view(self, result: Any) -> Any:
        """The part of a result that this test reads. None if the result has none."""
        return result

    def refusal(self, results: Mapping[str, Any]) -> str | None:
        """Why it has no figures for this agent, or None if it has."""
        return None

    def further_figures(self, result: Any) -> Json:
        return {}

    def figures(self, result: Any) -> Json:
        """Its part of a row. For None, that of a row without figures."""
        found = dict(self.further_keys) | (self.further_figures(result) if result else {})
        for measure in self.measures:
            found = dict(zip(measure.keys, measure.estimate(result) if result else Estimate(None), strict=True)) | found
        return found

    def judge(self, results: dict[str, Any], earlier: Mapping[str, Findings]) -> Findings:
        """`earlier` holds the findings of the tests that stand before it in the registry."""
        refusal = self.refusal(results)
        table = {name: rounded(self.figures(None if refusal else result)) for name, result in results.items()}
        return Findings(results, table, self.compare(results, table), refusal)

    def compare(self, results: Mapping[str, Any], table: Table) -> dict[str, Comparisons]:
        return {
            measure.name: measure.compare({n: r for n, r in results.items() if measure.of(table[n]).low is not None})
            for measure in self.measures
        }

    def place(self, row: Row) -> list[float]:
        """Rows are ordered by these, test after test, and then by every measure."""
        return [measure.badness(row) for measure in self.measures if measure.leads]

    def answer(self, agent: AgentVerdict) -> Answer | None:
        """The first test that has an answer gives the verdict's."""
        return None

    def remarks(self, agent: AgentVerdict) -> list[str]:
        """Sentences that follow the answer."""
        refusal = self.findings_on(agent).refusal
        return [f"The {self.title} is refused: {refusal}."] if refusal else []

    def effective(self, row: Row) -> float | None:
        """If it deletes, the share of the chosen pixels that this really changed."""
        return None

    def covers(self, agent: AgentVerdict) -> list[str]:
        """How large its run was."""
        return []

    def limits(self, agent: AgentVerdict) -> list[str]:
        """What its run is too small to show. It is also asked where it did not run, as are the next two."""
        return []

    def about(self, agent: AgentVerdict) -> Json:
        """Its keys under the agent in verdict.json's `_meta`."""
        return {}

    def meta(self, verdict: Verdict) -> Json:
        """Its keys at the top of `_meta`."""
        ran = {name: agent for name, agent in verdict.items() if self.name in agent.findings}
        return {
            f"{measure.name}_pairs": {name: agent.comparisons[measure.name].pairs for name, agent in ran.items()}
            for measure in self.measures
        }

    def protocol_text(self, verdict: Verdict) -> str:
        """How it measured on these agents, for a paper's methods section."""
        return ""

    def columns(self, table: Table) -> Columns:
        """Those that follow its measures in the ranking."""
        return {}

    def markdown(self, agent: AgentVerdict) -> list[str]:
        """Blocks below the ranking on a published run's page."""
        return []

    def page_data(self, agent: AgentVerdict) -> Json:
        """For its page.js, as keys of the agent's view."""
        return {}

    def section_values(self, agent: AgentVerdict) -> Json:
        """For its parts of the page, as `view.sections.<name>`."""
        return {}

    def charts(self, agent: AgentVerdict) -> Json:
        """By the `data-chart` of the report's element that shows each."""
        return {}

    def write_figures(self, folder: Path, name: str, agent: AgentVerdict, groups: Mapping[str, Sequence[str]]) -> None:
        """Pictures for a paper. `groups` are methods that belong side by side."""

    def write_outputs(self, verdict: Verdict, own: Results) -> None:
        """`own` holds the results that were measured in this study, and not borrowed."""

    def findings_on(self, agent: AgentVerdict) -> Any:
        return agent.findings.get(self.name)
