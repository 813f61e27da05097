"""Add published results to a study's own, where they were measured on the same agents in the same way."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

from atari_saliency.agents.references import AgentIdentity
from atari_saliency.core.own_code import changed_files, digests_now
from atari_saliency.core.phrases import some_of
from atari_saliency.evaluation.examples import ReportData
from atari_saliency.evaluation.results import Assessment, MethodResult, ResultName, Results, other_version
from atari_saliency.evaluation.verdict import VERSIONS
from atari_saliency.methods.references import MethodIdentity
from atari_saliency.pipeline import paths
from atari_saliency.pipeline.params import Params
from atari_saliency.pipeline.planning import is_comparable, planned, possible
from atari_saliency.pipeline.published import Run

Objection = Callable[[MethodResult], str | None]
"""Says why a published result may not be borrowed."""


@dataclass(frozen=True)
class Gathered:
    """All that a verdict is made from."""

    results: Results
    report_data: dict[str, ReportData] = field(default_factory=lambda: defaultdict(ReportData))
    borrowed: set[ResultName] = field(default_factory=set)

    def take(self, agent: str, published: Results, shown: ReportData) -> None:
        """Add what is missing of one agent's results. One row must not mix two methods that only share a name."""
        present = {name.method: each.provenance.method for name, each in self.results.items() if name.agent == agent}
        taken = {
            name: result
            for name, result in published.items()
            if name not in self.results
            and present.get(name.method, result.provenance.method) == result.provenance.method
        }
        self.results.update(taken)
        self.borrowed.update(taken)
        data = self.report_data[agent]
        if data.examples and shown.examples:
            data = replace(data, examples=data.examples.with_maps_of(shown.examples, [name.method for name in taken]))
        self.report_data[agent] = data | shown


def _borrow(
    params: Params,
    is_agent: Callable[[str, AgentIdentity], bool],
    runs: list[Run],
    objection: Objection,
    into: Gathered,
) -> tuple[bool, dict[str, str]]:
    """Return whether any published result fits, and by row why one that does was passed over."""
    offers = [
        (run, published.agent, published._replace(agent=agent), result)
        for run in runs
        for published, result in run.results().items()
        for agent in (params.agents_of("assessment") if published.kind is Assessment else params.agents)
        if is_agent(agent, result.provenance.agent) and is_comparable(params, agent, result)
    ]
    passed_over = {name.method: why for _, _, name, result in offers if (why := objection(result))}
    allowed = [offer for offer in offers if not objection(offer[-1])]
    accepted: dict[tuple[Run, str, type[MethodResult], str], Results] = {}
    for run, published_agent, name, result in allowed:
        if _is_ambiguous([other.provenance.method for _, _, rival, other in allowed if rival[1:] == name[1:]]):
            passed_over[name.method] = "several versions of its code are published, and none of them is here"
        else:
            accepted.setdefault((run, published_agent, name.kind, name.agent), {})[name] = result
    for (run, published_agent, kind, agent), results in accepted.items():
        into.take(agent, results, run.report_data(kind, published_agent))
    shown = {name.method for name in into.results}
    return bool(offers), {name: why for name, why in passed_over.items() if name not in shown}


def _is_ambiguous(methods: list[MethodIdentity]) -> bool:
    first = methods[0]
    return any(each.name == first.name and each.files != first.files for each in methods) and not _is_here(first.files)


def _is_here(files: Mapping[str, str]) -> bool:
    return digests_now(files) == files


def borrow(params: Params, gathered: Gathered) -> list[str]:
    """Add published results to those of the study in the current folder, and return what the user should know."""
    checksums = {agent: params.agent_ref(agent).identity.checksum for agent in params.agents}
    own_code = {params.method(name).name for name in params.methods if params.method(name).own_parts}
    # Borrowed rows on an agent that no method of this study can explain would keep them all out of the overall table.
    unexplained = {name.agent for name in planned(params)} - {name.agent for name in possible(params)}

    def is_agent(agent: str, identity: AgentIdentity) -> bool:
        return agent not in unexplained and identity.checksum == checksums[agent] and _is_here(identity.files)

    def objection(result: MethodResult) -> str | None:
        method = result.provenance.method
        if version := result.provenance.other_version(VERSIONS):
            return f"it was made with {version}"
        is_other_code = not _is_here(method.files) if method.name in own_code else changed_files(method.files)
        return "it was made with other code than is here now" if is_other_code else None

    any_fits, passed_over = _borrow(params, is_agent, list(map(Run, paths.published_runs())), objection, gathered)
    if not any_fits:
        return [f"Nothing borrowed: no row in {paths.PUBLISHED} has both one of these agents and these settings."]
    by_reason: dict[str, list[str]] = {}
    for name, why in passed_over.items():
        by_reason.setdefault(why, []).append(name)
    return [f"Not borrowed: {some_of(names, 5)}, since {why}." for why, names in by_reason.items()]


def gather_published(run: Run) -> Gathered:
    """Return a run's results with those that it borrows from the runs beside it, in the versions that it has itself."""
    gathered = Gathered(run.results())
    for kind, agent in dict.fromkeys(name[:2] for name in gathered.results):
        gathered.report_data[agent] |= run.report_data(kind, agent)
    for agent, agreement in run.map_facts().agreement.items():
        gathered.report_data[agent] |= ReportData(agreement=agreement)
    if run.params and run.params.verdict.borrow:
        identities = {name.agent: result.provenance.agent for name, result in gathered.results.items()}
        versions = VERSIONS | dict(
            item for each in gathered.results.values() for item in each.provenance.versions.items()
        )
        _borrow(
            run.params,
            lambda agent, identity: identities.get(agent) == identity,
            [Run(folder) for folder in paths.published_runs(run.folder.parent) if folder != run.folder],
            lambda result: other_version(result.provenance.versions, versions),
            gathered,
        )
    return gathered
