"""One table for each agent, from the findings of all tests. reports/ puts it into words."""

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import numpy as np

from atari_saliency.core.files import rounded
from atari_saliency.core.statistics import is_above_zero
from atari_saliency.evaluation.examples import ReportData
from atari_saliency.evaluation.interface import AgentVerdict, Findings, Verdict
from atari_saliency.evaluation.metrics import CrossCheck, Row, order_agreement
from atari_saliency.evaluation.registry import MEASURES, TESTS, VERSIONS
from atari_saliency.evaluation.results import MethodResult, Results, other_version
from atari_saliency.methods.registry import CONTROLS

ByRow = Mapping[str, MethodResult]


def _of_one_version(results: ByRow, as_published: bool) -> tuple[ByRow, dict[str, str], list[str]]:
    """Of one track's results: those to rank, why each other is left out, and what is outdated about the ranked ones.

    Results of other versions are ranked only where no current one stands beside them, and only if they agree.
    A published run stays whole when one of its methods moves on.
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


def _findings(results: list[ByRow]) -> dict[str, Findings]:
    found: dict[str, Findings] = {}
    for test in TESTS:
        own = {name: each for by_row in results for name, each in by_row.items() if isinstance(each, test.reads)}
        if views := {name: view for name, result in own.items() if (view := test.view(result))}:
            found[test.name] = test.judge(views, found)
    return found


def _row(name: str, result: MethodResult, findings: Mapping[str, Findings], borrowed: bool) -> Row:
    row: dict[str, Any] = dict.fromkeys(key for measure in MEASURES.values() for key in measure.keys)
    for test in TESTS:
        faced = findings[test.name].table if test.name in findings else {}
        row |= faced.get(name) or test.figures(None)
    method = result.provenance.method
    about = {"method": method.name, "control": method.name in CONTROLS, "borrowed": borrowed}
    return row | {"samples": result.samples, "passes": result.passes, **about}


def _order(row: Row) -> list[float]:
    places = [place for test in TESTS for place in test.place(row)]
    return places + [measure.badness(row) for measure in MEASURES.values()]


def judge_agent(
    *by_track: ByRow,
    report_data: ReportData | None = None,
    borrowed: Collection[str] = (),
    focus: str | None = None,
    as_published: bool = False,
) -> AgentVerdict:
    """Within a track, all results must share their settings, apart from the number of games."""
    sifted = [_of_one_version(results, as_published) for results in by_track if results]
    ranked = [results for results, _, _ in sifted]
    findings = _findings(ranked)
    results = {name: result for by_row in reversed(ranked) for name, result in by_row.items()}
    table = {name: _row(name, result, findings, name in borrowed) for name, result in results.items()}
    measured = {measure.name for test in TESTS if test.name in findings for measure in test.measures}
    stored = {test: version for result in results.values() for test, version in result.provenance.versions.items()}
    first = next(iter(results.values()))
    return AgentVerdict(
        checksum=first.provenance.agent.checksum,
        environment=first.environment,
        table=dict(sorted(table.items(), key=lambda item: _order(item[1]))),
        findings=findings,
        measures={name: measure for name, measure in MEASURES.items() if name in measured},
        results=results,
        versions={test: stored.get(test, VERSIONS[test]) for test in findings},
        left_out={name: why for _, left_out, _ in sifted for name, why in left_out.items()},
        outdated=[why for _, _, outdated in sifted for why in outdated],
        report_data=report_data or ReportData(),
        focus=focus if focus in table else None,
    )


def judge(
    *by_track: Results,
    report_data: Mapping[str, ReportData] | None = None,
    borrowed: Mapping[str, Collection[str]] | None = None,
    focus: str | None = None,
    as_published: bool = False,
) -> Verdict:
    return {
        agent: judge_agent(
            *(results.get(agent, {}) for results in by_track),
            report_data=(report_data or {}).get(agent),
            borrowed=(borrowed or {}).get(agent, ()),
            focus=focus,
            as_published=as_published,
        )
        for agent in dict.fromkeys(agent for results in by_track for agent in results)
    }


class Skill(NamedTuple):
    score: float
    chance: float
    beats_chance: bool
    """In points, or in the number of rewards, which one lucky game sways less."""
    games: int
    steps: int


def skill_of(agent: AgentVerdict) -> Skill | None:
    if not (returns := agent.against_random):
        return None
    own, chance = np.array(returns.scores), np.array(returns.by_chance)
    means = rounded([own[:, 0].mean(), chance[:, 0].mean()])
    beats_chance = means[0] > means[1] and any(map(is_above_zero, (own - chance).T))
    return Skill(means[0], means[1], bool(beats_chance), len(own), returns.steps)


def _merits(agent: AgentVerdict, figure: str) -> np.ndarray:
    rows = [agent.table[name] for name in agent.methods]
    if figure not in MEASURES:
        return np.array([(row["fills"] or {}).get(figure) for row in rows], float)
    return np.array([row[figure] for row in rows], float) * (1 if MEASURES[figure].higher_is_better else -1)


def cross_check(agent: AgentVerdict, first: str, second: str) -> CrossCheck:
    """Each is a measure's name, or a fill's for `decisions` under it. Controls would only inflate the correlation."""
    return order_agreement(_merits(agent, first), _merits(agent, second))
