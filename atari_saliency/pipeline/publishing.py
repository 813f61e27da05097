"""Copy finished results into a published run, and build its tables, figures and pages."""

import gzip
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from atari_saliency.auditing.records import AuditResult
from atari_saliency.core.errors import InputError
from atari_saliency.core.files import read_json, refuse_foreign_files, write_bytes, write_json
from atari_saliency.core.own_code import changed_files
from atari_saliency.evaluation.closed_loop.records import ClosedLoopResult
from atari_saliency.evaluation.examples import Examples, ReportData
from atari_saliency.evaluation.results import Assessment, MethodResult, ResultName
from atari_saliency.evaluation.verdict import Verdict, judge
from atari_saliency.pipeline import paths
from atari_saliency.pipeline.borrowing import gather_published
from atari_saliency.pipeline.evaluation_stages import read_clip
from atari_saliency.pipeline.params import Params
from atari_saliency.pipeline.planning import deciding_params, is_comparable, planned, read_current, stale_reason
from atari_saliency.pipeline.published import MapFacts, Run, read_audit_files
from atari_saliency.reports import pictures
from atari_saliency.reports.audit.markdown import write_audits_page
from atari_saliency.reports.verdict.companion import companion
from atari_saliency.reports.verdict.figures import write_figures
from atari_saliency.reports.verdict.json_file import META, verdict_json
from atari_saliency.reports.verdict.markdown import write_run_page
from atari_saliency.reports.verdict.page import write_page

PAGE = "README.md"
AUDITS_PAGE = "audits.md"
PAIRS = "pairs.json"
PUBLISHED_STATES = 2


class Published(NamedTuple):
    """What `publish` has copied."""

    rows: list[tuple[str, str]]
    """Each is an agent and a method."""
    audits: list[str]
    shown: dict[str, ReportData]
    """What the run can show now, but does not keep."""


def _current(params: Params) -> list[ResultName]:
    """Return those of the planned results that are finished and not stale."""
    current = []
    for name in (name for name in planned(params) if paths.made(name).exists()):
        try:
            read_current(params, name)
            current.append(name)
        except InputError as error:
            print(f"Left out: {error}")
    return current


def _current_audits(params: Params) -> dict[str, AuditResult]:
    """An audit is as good beside other agents, so their list may differ."""
    current = {}
    for name, audit in read_audit_files(paths.VERDICT.parent, params).items():
        if reason := stale_reason(audit, deciding_params(params, name.partition("@")[0], "audit")):
            print(f"Left out: the audit of {name} is stale: {reason}; run `dvc repro`")
        else:
            current[name] = audit
    return current


def _publish_examples(run: Run, agent: str, methods: list[str]) -> None:
    examples = Examples.read(paths.MADE[Assessment.FOLDER] / agent / paths.ASSESSED_EXAMPLES)
    examples = examples.reduced(PUBLISHED_STATES, pictures.levels)
    if earlier := run.report_data(Assessment, agent).examples:
        examples = earlier.with_maps_of(examples, methods)
    examples.write(run.examples_file(agent), tight=True)


def _clips(params: Params, run: Run, done: Collection[ResultName], facts: MapFacts) -> dict[str, ReportData]:
    """Return the clip of each agent whose methods all have current maps here, even if they played elsewhere.

    The times of those maps replace the other machines', because methods compare only on one.
    """
    played = {name: result for name, result in run.results().items() if name.kind is ClosedLoopResult}
    shown = {}
    for agent in dict.fromkeys(name.agent for name in played):
        names = [name for name in played if name.agent == agent]
        with suppress(InputError, FileNotFoundError):
            if all(_has_maps_of(params, name, played[name]) for name in names):
                maps = read_clip(params, agent, [name.method for name in names], set(names) <= set(done))
                shown[agent] = ReportData(clip=maps.clip)
                facts.agreement[agent] = maps.agreement
                if all(paths.seconds(name).exists() for name in names):
                    _note_seconds(facts, names)
    return shown


def _has_maps_of(params: Params, name: ResultName, result: MethodResult) -> bool:
    """Its episodes may be fewer or more."""
    made, wanted = result.provenance, params.method_ref(name.method).identity
    is_same_agent = made.agent.checksum == params.agent_ref(name.agent).identity.checksum
    is_same_method = made.method.model_copy(update={"files": {}}) == wanted and not changed_files(made.method.files)
    return is_same_agent and is_same_method and is_comparable(params, name.agent, result)


def _note_seconds(facts: MapFacts, names: Iterable[ResultName]) -> None:
    for name in (name for name in names if paths.seconds(name).exists()):
        seconds = read_json(paths.seconds(name), "delete it")["seconds_per_map"]
        facts.seconds.setdefault(name.agent, {})[name.method] = seconds


def publish(params: Params, run: Run) -> Published:
    """Copy the finished, current results into `run`. Its params.yaml, once there, fixes what belongs to it."""
    if not run.params and run.folder.exists() and any(run.folder.iterdir()):
        raise InputError(f"{run.folder} holds other files than a published run; choose another name")
    refuse_foreign_files(run.folder / PAGE)
    done = _current(run.params or params)
    audits = _current_audits(run.params or params)
    if not done and not audits:
        raise InputError(
            f"no finished result here fits the params of {run.folder}; run `dvc repro`, or publish under another name"
        )
    if not run.params:
        write_bytes(run.folder / paths.PARAMS, paths.PARAMS.read_bytes())
    run = Run(run.folder)
    for audited, audit in audits.items():
        audit.write(run.folder / AuditResult.FOLDER / f"{audited}.json")
    for name in done:
        contents = paths.made(name).read_bytes()
        write_bytes(run.file_of(name), gzip.compress(contents, mtime=0) if run.is_packed else contents)
    for kind, agent in dict.fromkeys(name[:2] for name in done):
        if kind is Assessment:
            _publish_examples(run, agent, [name.method for name in done if name[:2] == (kind, agent)])
        else:
            write_bytes(run.baselines_file(agent), paths.recorded(agent)[2].read_bytes())
    facts = run.map_facts()
    _note_seconds(facts, done)
    shown = _clips(params, run, done, facts)
    run.write_map_facts(facts)
    return Published(list(dict.fromkeys((name.agent, name.method) for name in done)), list(audits), shown)


def _verdict_of(run: Run, shown: Mapping[str, ReportData]) -> Verdict:
    """It is empty until the run has a result."""
    gathered = gather_published(run)
    for agent, report_data in shown.items():
        gathered.report_data[agent] |= report_data
    focus = run.params.verdict.focus if run.params else None
    return judge(gathered.results, gathered.report_data, gathered.borrowed, focus, as_published=True)


def _write_verdict(run: Run, verdict: Verdict) -> None:
    """The pairs of recorded-state tests would be nine tenths of the file that people cite, so they stand apart."""
    written = verdict_json(verdict)
    write_json(
        run.folder / PAIRS, {key: written[META].pop(key) for key in ("trust_pairs", "decisions_pairs", "things_pairs")}
    )
    write_json(companion().verdict_file(run.folder), written)


def _write_report(run: Run, verdict: Verdict) -> None:
    name = run.folder.name
    title = (run.params and run.params.sections.verdict.get("title")) or f"The published run “{name}”"
    verdict_file = companion().verdict_file(paths.PUBLISHED / name).as_posix()
    write_page(run.folder / paths.REPORT.name, title, verdict, companion().appendix(run.folder), verdict_file)


def _has_row(verdict: Verdict, name: ResultName) -> bool:
    agent = verdict.get(name.agent)
    return bool(agent and name.method in (agent.assessed_rows if name.kind is Assessment else agent.played_rows))


def _rebuild(run: Run, shown: Mapping[str, ReportData]) -> Verdict:
    verdict = _verdict_of(run, shown)
    if audits := run.audits():
        write_audits_page(run.folder / AUDITS_PAGE, audits)
    if verdict and run.params:
        missing = {(name.agent, name.method): None for name in planned(run.params) if not _has_row(verdict, name)}
        write_run_page(run.folder / PAGE, verdict, companion().links(run.folder.name), paths.FIGURES.name, missing)
        _write_verdict(run, verdict)
        write_figures(run.folder / paths.FIGURES.name, verdict)
    elif not audits:
        raise InputError(f"{run.folder} holds no results; run `atari-saliency publish {run.folder.name}` first")
    return verdict


def rebuild(runs: Sequence[Run], shown: Mapping[str, ReportData] | None = None) -> list[Verdict]:
    """Each run's verdict, tables, charts and pages, from its results alone."""
    verdicts = {run: _rebuild(run, shown or {}) for run in runs}
    for folder in {run.folder.parent for run in runs}:
        names = [run.folder.name for run in runs if run.folder.parent == folder]
        companion().write_pages(folder, names, lambda run: verdicts.get(Run(run)) or _verdict_of(Run(run), {}))
    for run, verdict in verdicts.items():
        if verdict:
            _write_report(run, verdict)
    return list(verdicts.values())
