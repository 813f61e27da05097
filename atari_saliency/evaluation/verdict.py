"""One table for each agent, from the findings of all tests. reports/ puts it into words."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from typing_extensions import TypedDict

from atari_saliency.core.files import rounded
from atari_saliency.core.ranks import mean_rank_correlation
from atari_saliency.core.settings import Json
from atari_saliency.core.statistics import FEWEST_METHODS, Row, Table, is_above_zero
from atari_saliency.evaluation import trust
from atari_saliency.evaluation.assessment import ASSESSMENT_VERSIONS, TESTS
from atari_saliency.evaluation.closed_loop import protocol
from atari_saliency.evaluation.closed_loop.curves import AUC
from atari_saliency.evaluation.closed_loop.findings import CLOSED_LOOP_KEYS, ClosedLoopFindings, judge_played
from atari_saliency.evaluation.closed_loop.records import ClosedLoopResult
from atari_saliency.evaluation.examples import ReportData
from atari_saliency.evaluation.metrics import (
    Comparisons,
    CrossCheck,
    Findings,
    Metric,
    Pair,
    findings_of,
    main_metric,
    order_agreement,
    separated,
)
from atari_saliency.evaluation.results import Assessment, MethodResult, ResultName, Results, other_version
from atari_saliency.evaluation.trust import TRUST, TrustFindings, judge_trust
from atari_saliency.methods.references import Versions
from atari_saliency.methods.registry import CONTROLS

ByRow = Mapping[str, Any]
METRICS = {metric.name: metric for metric in (TRUST, *(each for test in TESTS for each in test.metrics), AUC)}
VERSIONS = {**ASSESSMENT_VERSIONS, protocol.NAME: protocol.VERSION}
BLANK_ROW: Json = {
    **dict.fromkeys(key for metric in METRICS.values() for key in metric.keys),
    **{key: value for test in TESTS for key, value in test.further_keys.items()},
    **trust.FURTHER_KEYS,
    **CLOSED_LOOP_KEYS,
}
"""The row of a method that has faced no test."""


@dataclass(frozen=True)
class AgentVerdict:
    """All that the tests found on one agent."""

    checksum: str
    environment: str
    table: Table
    findings: dict[str, Any]
    """The Findings of each test that ran, by its name."""
    results: dict[str, MethodResult]
    """One for each row, which tells what its method is."""
    versions: Versions
    """The versions of the tests, as they were measured."""
    left_out: dict[str, str]
    """Rows of another version, with what differs."""
    outdated: list[str]
    """Where no result of a kind is current, those are ranked among themselves. This says what is outdated."""
    report_data: ReportData
    focus: str | None
    """The row that the user asked about."""

    @property
    def trust(self) -> TrustFindings | None:
        """What the assessments found together, if there are any."""
        return self.findings.get(TRUST.name)

    @property
    def played(self) -> ClosedLoopFindings | None:
        """What closed-loop deletion found, if it ran."""
        return self.findings.get(protocol.NAME)

    @property
    def methods(self) -> list[str]:
        """The rows that are no controls."""
        return [name for name, row in self.table.items() if not row["control"]]

    @property
    def comparisons(self) -> dict[str, Comparisons]:
        """The pairs of rows, by each metric of the tests that ran."""
        found = {name: each for findings in self.findings.values() for name, each in findings.comparisons.items()}
        return {name: found[name] for name in METRICS if name in found}

    @property
    def metrics(self) -> dict[str, Metric]:
        """The metrics of the tests that ran."""
        return {name: METRICS[name] for name in self.comparisons}

    @property
    def lead(self) -> Metric | None:
        """The metric that orders the table."""
        return main_metric(self.metrics, self.table)

    @property
    def focus_pairs(self) -> dict[str, list[Pair]]:
        """By metric, the family of the focus against all other rows."""
        focus = self.focus
        return {name: each.against(focus, self.table) for name, each in self.comparisons.items()} if focus else {}

    @property
    def assessed_rows(self) -> Table:
        """The rows that faced the tests on recorded states."""
        return {name: row for name, row in self.table.items() if row["assessed_games"]}

    @property
    def played_rows(self) -> Table:
        """The rows with closed-loop episodes, in the order of those."""
        return {name: self.table[name] for name in (self.played.table if self.played else ())}


Verdict = dict[str, AgentVerdict]


def flat_rows(verdict: Verdict) -> list[Json]:
    """Return the rows of all agents, each with its `agent` and its `name`."""
    return [{"agent": agent, "name": name, **row} for agent in verdict for name, row in verdict[agent].table.items()]


def _of_one_version(results: ByRow, as_published: bool) -> tuple[ByRow, dict[str, str], list[str]]:
    """Return the results to rank, why each other is left out, and what is outdated about the ranked ones.

    Results of other versions are ranked only where no current one stands beside them, and only if they agree. A
    published run stays whole when one of its methods moves on.
    """
    outdated = {name: why for name, result in results.items() if (why := result.provenance.other_version(VERSIONS))}
    if len(outdated) < len(results) and not as_published:
        return {name: result for name, result in results.items() if name not in outdated}, outdated, []
    newest = max((result.provenance.versions for result in results.values()), key=lambda each: sum(each.values()))
    left_out = {
        name: outdated[name] for name, each in results.items() if other_version(each.provenance.versions, newest)
    }
    ranked = {name: result for name, result in results.items() if name not in left_out}
    return ranked, left_out, list(dict.fromkeys(outdated[name] for name in ranked if name in outdated))


def _findings(assessments: ByRow, played: ByRow) -> dict[str, Any]:
    found: dict[str, Findings] = {}
    for test in TESTS:
        if faced := {name: result for name, result in assessments.items() if test.is_in(result)}:
            found[test.name] = findings_of(test.metrics, faced, test.refusal(faced.values()), test.further_figures)
    if assessments:
        found[TRUST.name] = judge_trust(dict(assessments), found["decisions"], found["twins"])
    if played:
        found[protocol.NAME] = judge_played(dict(played))
    return found


def _row(name: str, result: MethodResult, findings: Iterable[Findings], borrowed: bool) -> Row:
    row = dict(BLANK_ROW)
    for found in findings:
        row |= found.table.get(name, {})
    method = result.provenance.method
    about = {"method": method.name, "control": method.name in CONTROLS, "borrowed": borrowed}
    return row | {"samples": result.samples, "passes": result.passes, **about}


def _place(row: Row) -> list[float]:
    return [TRUST.badness(row), row["rank"] or np.inf, *(metric.badness(row) for metric in METRICS.values())]


def judge_agent(
    *by_kind: ByRow,
    report_data: ReportData | None = None,
    borrowed: Collection[str] = (),
    focus: str | None = None,
    as_published: bool = False,
) -> AgentVerdict:
    """Rank one agent's rows. Results of one kind must share their settings, apart from the number of episodes."""
    sifted = [_of_one_version(results, as_published) for results in by_kind if results]
    ranked = {type(next(iter(results.values()))): results for results, _, _ in sifted}
    assessments, played = ranked.get(Assessment, {}), ranked.get(ClosedLoopResult, {})
    findings = _findings(assessments, played)
    results = {**assessments, **played}
    table = {name: _row(name, result, findings.values(), name in borrowed) for name, result in results.items()}
    stored = {test: version for result in results.values() for test, version in result.provenance.versions.items()}
    first = next(iter(results.values()))
    return AgentVerdict(
        checksum=first.provenance.agent.checksum,
        environment=first.environment,
        table=dict(sorted(table.items(), key=lambda item: _place(item[1]))),
        findings=findings,
        results=results,
        versions={test: stored.get(test, VERSIONS[test]) for test in findings},
        left_out={name: why for _, left_out, _ in sifted for name, why in left_out.items()},
        outdated=[why for _, _, outdated in sifted for why in outdated],
        report_data=report_data or ReportData(),
        focus=focus if focus in table else None,
    )


def judge(
    results: Results,
    report_data: Mapping[str, ReportData] = {},
    borrowed: Collection[ResultName] = (),
    focus: str | None = None,
    as_published: bool = False,
) -> Verdict:
    """Rank the rows of every agent. Those with closed-loop results come first."""
    by_agent: dict[str, dict[type, dict[str, MethodResult]]] = {}
    for name in sorted(results, key=lambda name: name.kind is Assessment):
        by_agent.setdefault(name.agent, {}).setdefault(name.kind, {})[name.method] = results[name]
    return {
        agent: judge_agent(
            *by_kind.values(),
            report_data=report_data.get(agent),
            borrowed=[name.method for name in borrowed if name.agent == agent],
            focus=focus,
            as_published=as_published,
        )
        for agent, by_kind in by_agent.items()
    }


class Skill(NamedTuple):
    """An agent's mean return beside a random policy's."""

    score: float
    chance: float
    beats_chance: bool
    """Whether it leads in points, or in the number of rewards, which one lucky episode sways less."""
    games: int
    steps: int


def skill_of(agent: AgentVerdict) -> Skill | None:
    """Return how well the agent plays, if a result says so."""
    results = agent.trust.results.values() if agent.trust else ()
    if not (returns := next((result.standing for result in results if result.standing), None)):
        return None
    of_agent, chance = np.array(returns.scores), np.array(returns.by_chance)
    means = rounded([of_agent[:, 0].mean(), chance[:, 0].mean()])
    beats_chance = means[0] > means[1] and any(map(is_above_zero, (of_agent - chance).T))
    return Skill(means[0], means[1], bool(beats_chance), len(of_agent), returns.steps)


def _merits(agent: AgentVerdict, figure: str) -> np.ndarray:
    rows = [agent.table[name] for name in agent.methods]
    if figure not in METRICS:
        return np.array([(row["fills"] or {}).get(figure) for row in rows], float)
    return np.array([row[figure] for row in rows], float) * (1 if METRICS[figure].higher_is_better else -1)


def cross_check(agent: AgentVerdict, first: str, second: str) -> CrossCheck:
    """Each is a measure's name, or a fill's for `decisions` under it. Controls would only inflate the correlation."""
    return order_agreement(_merits(agent, first), _merits(agent, second))


class AgainstAuc(TypedDict):
    """How well the quick tests agree with the closed loop, over the rows that have an interval in both."""

    methods: int
    decisions_correlation: float | None
    trust_correlation: float | None
    reversed: list[list[str]]
    """The pairs that `auc` separates, better first, and that `decisions` orders the other way."""


def against_auc(agent: AgentVerdict) -> AgainstAuc | None:
    """Compare the order by `decisions` with the order by the closed-loop test."""
    if not (played := agent.played):
        return None
    table = agent.table
    both = {name: row for name, row in table.items() if row["auc_low"] is not None and row["decisions_low"] is not None}

    def correlation(figures: list[float | None]) -> float | None:
        if len(both) < FEWEST_METHODS or None in figures:
            return None
        return mean_rank_correlation(np.array([figures]), -np.array([[row["auc"] for row in both.values()]]))

    changed = {name: row["decisions"] or 0.0 for name, row in both.items()}
    found = AgainstAuc(
        methods=len(both),
        decisions_correlation=correlation([row["decisions"] for row in both.values()]),
        trust_correlation=correlation([row["trust"] for row in both.values()]),
        reversed=[
            [better, worse]
            for better, worse in sorted(separated(played.by_auc.pairs))
            if better in both and worse in both and changed[better] < changed[worse]
        ],
    )
    return rounded(found)
