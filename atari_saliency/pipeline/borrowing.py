"""Add published results to a study's own, where they were measured on the same agents in the same way."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

from atari_saliency.agents.references import AgentIdentity
from atari_saliency.core.own_code import changed_files, digests_now
from atari_saliency.core.phrases import some_of
from atari_saliency.evaluation.examples import ReportData
from atari_saliency.evaluation.interface import Verdict
from atari_saliency.evaluation.registry import TRACKS, VERSIONS
from atari_saliency.evaluation.results import MethodResult, Results, other_version
from atari_saliency.evaluation.track import Track
from atari_saliency.evaluation.verdict import judge
from atari_saliency.methods.references import MethodIdentity
from atari_saliency.pipeline import paths
from atari_saliency.pipeline.params import Params
from atari_saliency.pipeline.published import Run

Objection = Callable[[MethodResult], str | None]
"""Why a published result may not be borrowed."""


@dataclass(frozen=True)
class Gathered:
    results: dict[Track, Results]
    report_data: dict[str, ReportData] = field(default_factory=dict)
    borrowed: dict[str, set[str]] = field(default_factory=dict)
    """By agent, the rows with a borrowed figure."""

    @classmethod
    def of(cls, own: Mapping[Track, Results], report_data_of: Callable[[Track, str], ReportData]) -> "Gathered":
        gathered = cls(
            {track: {agent: dict(each) for agent, each in results.items()} for track, results in own.items()}
        )
        for track, results in own.items():
            for agent in results:
                gathered.add_report_data(agent, report_data_of(track, agent))
        return gathered

    def add_report_data(self, agent: str, report_data: ReportData) -> None:
        self.report_data[agent] = self.report_data.get(agent, ReportData()) | report_data

    def take(self, track: Track, agent: str, published: Mapping[str, MethodResult], report_data: ReportData) -> None:
        """Add what is missing. One row must not mix two methods that only share a name."""
        present = {name: result for results in self.results.values() for name, result in results.get(agent, {}).items()}
        taken = {
            name: result
            for name, result in published.items()
            if name not in self.results[track].get(agent, {})
            and present.get(name, result).provenance.method == result.provenance.method
        }
        if taken:
            self.results[track].setdefault(agent, {}).update(taken)
            self.borrowed.setdefault(agent, set()).update(taken)
        own = self.report_data.get(agent, ReportData())
        if own.examples and report_data.examples:
            own = replace(own, examples=own.examples.with_maps_of(report_data.examples, taken))
        self.report_data[agent] = own | report_data

    def judged(self, focus: str | None, as_published: bool = False) -> Verdict:
        return judge(
            *self.results.values(),
            report_data=self.report_data,
            borrowed=self.borrowed,
            focus=focus,
            as_published=as_published,
        )


def _borrow(
    params: Params,
    is_agent: Callable[[str, AgentIdentity], bool],
    runs: list[Run],
    objection: Objection,
    into: Gathered,
) -> tuple[bool, dict[str, str]]:
    """Whether any published result fits, and by row why one that does was passed over."""
    offers = [
        (track, agent, run, published_name, name, result)
        for run in runs
        for track in TRACKS
        for published_name, results in track.published(run).items()
        for agent in track.agents(params)
        for name, result in results.items()
        if is_agent(agent, result.provenance.agent) and track.is_comparable(params, agent, result)
    ]
    passed_over = {}
    accepted: dict[tuple[Track, str, Run, str], dict[str, MethodResult]] = {}
    codes: dict[tuple[str, str], list[MethodIdentity]] = {}
    for track, agent, run, published_name, name, result in offers:
        if why := objection(result):
            passed_over[name] = why
        else:
            accepted.setdefault((track, agent, run, published_name), {})[name] = result
            codes.setdefault((agent, name), []).append(result.provenance.method)
    for (track, agent, run, published_name), results in accepted.items():
        for name in list(results):
            if _is_ambiguous(codes[agent, name]):
                passed_over[name] = "several versions of its code are published, and none of them is here"
                del results[name]
        into.take(track, agent, results, track.published_report_data(run, published_name))
    shown = {name for results in into.results.values() for own in results.values() for name in own}
    return bool(offers), {name: why for name, why in passed_over.items() if name not in shown}


def _is_ambiguous(methods: list[MethodIdentity]) -> bool:
    first = methods[0]
    return any(each.name == first.name and each.files != first.files for each in methods) and not _is_here(first.files)


def _is_here(files: Mapping[str, str]) -> bool:
    return digests_now(files) == files


def borrow(params: Params, gathered: Gathered) -> list[str]:
    """For the study in the current folder. Returns what the user should know."""
    checksums = {agent: params.agent_ref(agent).identity.checksum for agent in params.agents}
    own_code = {params.method(name).name for name in params.methods if params.method(name).own_parts}
    # Borrowed rows on an agent that no method of this study can explain would keep them all out of the overall table.
    planned = {agent for track in TRACKS for agent, _ in track.planned(params)}
    unexplained = planned - {agent for track in TRACKS for agent, _ in track.possible(params)}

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
    """With what it borrows from the runs beside it, in the versions that it has itself."""
    own = {track: track.published(run) for track in TRACKS}
    gathered = Gathered.of(own, lambda track, agent: track.published_report_data(run, agent))
    for agent, agreement in run.map_facts().agreement.items():
        gathered.add_report_data(agent, ReportData(agreement=agreement))
    if run.params and run.params.verdict.borrow:
        made = [
            (agent, each.provenance)
            for results in own.values()
            for agent in results
            for each in results[agent].values()
        ]
        identities = {agent: provenance.agent for agent, provenance in made}
        versions = VERSIONS | {test: version for _, provenance in made for test, version in provenance.versions.items()}
        _borrow(
            run.params,
            lambda agent, identity: identities.get(agent) == identity,
            [Run(folder) for folder in paths.published_runs(run.folder.parent) if folder != run.folder],
            lambda result: other_version(result.provenance.versions, versions),
            gathered,
        )
    return gathered
