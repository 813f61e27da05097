"""Add published results to a study's own, where they were measured on the same agents in the same way."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import TypeVar

from atari_saliency.analysis.verdict import Verdict, judge
from atari_saliency.pipeline import paths
from atari_saliency.pipeline.params import Params
from atari_saliency.pipeline.published import Run
from atari_saliency.results.assessment import Assessment, Assessments
from atari_saliency.results.provenance import AgentIdentity
from atari_saliency.results.rows import Row, Study
from atari_saliency.results.twin_examples import AssessmentExamples

Result = TypeVar("Result", Row, Assessment)


@dataclass(frozen=True)
class Gathered:
    """By agent."""

    rows: Study
    assessments: Assessments
    random_scores: dict[str, list[float]]
    examples: dict[str, AssessmentExamples]
    borrowed: dict[str, set[str]] = field(default_factory=dict)
    """The rows with a borrowed figure."""

    def take(self, agent: str, published: Mapping[str, Result], into: dict[str, dict[str, Result]]) -> list[str]:
        """Add what is missing. One line of the table must not mix two methods that only share a name."""
        present: dict[str, Row | Assessment] = {**self.rows.get(agent, {}), **self.assessments.get(agent, {})}
        taken = [
            name
            for name, result in published.items()
            if name not in into.get(agent, {})
            and present.get(name, result).provenance.method == result.provenance.method
        ]
        for name in taken:
            into.setdefault(agent, {})[name] = published[name]
            self.borrowed.setdefault(agent, set()).add(name)
        return taken


def _fitting(
    published: Mapping[str, Mapping[str, Result]],
    agents: Mapping[str, AgentIdentity],
    fits: Callable[[str, Result], bool],
) -> Iterator[tuple[str, str, dict[str, Result]]]:
    """Our name for an agent, its published name, and those of its results that fit our study."""
    for published_name, results in published.items():
        for agent, identity in agents.items():
            fitting = {
                name: each for name, each in results.items() if each.provenance.agent == identity and fits(agent, each)
            }
            if fitting:
                yield agent, published_name, fitting


def _borrow(params: Params, agents: Mapping[str, AgentIdentity], runs: list[Run], gathered: Gathered) -> bool:
    """Whether any published result fits."""
    assessed = {agent: agents[agent] for agent in params.assessed_agents if agent in agents}

    def same_protocol(agent: str, row: Row) -> bool:
        return row.provenance.protocol.is_comparable(params.protocol_of(agent))

    def same_plan(agent: str, assessment: Assessment) -> bool:
        return assessment.provenance.plan.is_comparable(params.assessment_of(agent))

    any_fits = False
    for run in runs:
        for agent, published_name, rows in _fitting(run.rows(), agents, same_protocol):
            any_fits = True
            gathered.take(agent, rows, gathered.rows)
            gathered.random_scores.setdefault(agent, run.random_scores(published_name))
        for agent, published_name, assessments in _fitting(run.assessments(), assessed, same_plan):
            any_fits = True
            taken = gathered.take(agent, assessments, gathered.assessments)
            if agent in gathered.examples and (examples := run.examples(published_name)):
                gathered.examples[agent] = gathered.examples[agent].with_maps_of(examples, taken)
    return any_fits


def borrow(params: Params, gathered: Gathered) -> None:
    """For the study in the current folder."""
    agents = {agent: params.agent_identity(agent) for agent in params.agents}
    if not _borrow(params, agents, list(map(Run, paths.published_runs())), gathered):
        print(f"Nothing borrowed: no row in {paths.PUBLISHED} has both one of these agents and this protocol.")


def published_contents(run: Run) -> tuple[Verdict, Gathered]:
    """With what it borrows from the runs beside it. The verdict is empty until the run has a result."""
    params = run.params()
    rows = run.rows()
    assessments = run.assessments()
    examples = {agent: found for agent in assessments if (found := run.examples(agent))}
    gathered = Gathered(rows, assessments, {agent: run.random_scores(agent) for agent in rows}, examples)
    if params and params.verdict.borrow:
        own: dict[str, Mapping[str, Row | Assessment]] = {**rows, **assessments}
        agents = {agent: next(iter(results.values())).provenance.agent for agent, results in own.items()}
        others = [Run(folder) for folder in paths.published_runs(run.folder.parent) if folder != run.folder]
        _borrow(params, agents, others, gathered)
    focus = params.verdict.focus if params else None
    return judge(rows, run.map_facts().agreement, assessments, gathered.borrowed, focus), gathered
