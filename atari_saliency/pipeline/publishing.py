"""The audits of a published run: docs/results/<run>/audits/ holds their results, and audits.md their page."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from atari_saliency.auditing.records import AuditResult
from atari_saliency.core.errors import InputError
from atari_saliency.core.files import refuse_foreign_files, write_bytes, write_json
from atari_saliency.evaluation.examples import ReportData
from atari_saliency.evaluation.interface import Verdict
from atari_saliency.evaluation.registry import TRACKS
from atari_saliency.evaluation.track import Named, Track
from atari_saliency.pipeline import audit_stage, paths
from atari_saliency.pipeline.borrowing import gather_published
from atari_saliency.pipeline.params import Params
from atari_saliency.pipeline.published import Run
from atari_saliency.pipeline.revisions import WORKSPACE, Revision
from atari_saliency.reports.audit.pages import write_audits_page
from atari_saliency.reports.verdict.companion import companion
from atari_saliency.reports.verdict.figures import write_figures
from atari_saliency.reports.verdict.json_file import META, verdict_json
from atari_saliency.reports.verdict.markdown import write_run_page
from atari_saliency.reports.verdict.page import write_page

AUDITS = audit_stage.RESULTS.name
AUDITS_PAGE = "audits.md"
PAGE = "README.md"
PAIRS = "pairs.json"
MANY_PAIRS = ("trust_pairs", "decisions_pairs", "things_pairs")


def _read_audits(folder: Path, params: Params) -> dict[str, AuditResult]:
    """Of the agents that `params` lists, in that order, each with its checkpoints."""
    files = sorted(folder.glob("*.json"))
    own = [file for agent in audit_stage.agents(params) for file in files if file.stem.partition("@")[0] == agent]
    return {file.stem: AuditResult.read(file) for file in own}


def current_audits(workspace: Revision, fixed: Params) -> dict[str, AuditResult]:
    """Those that are finished, not stale, and made as the run's params say."""
    if not (found := _read_audits(audit_stage.RESULTS, fixed)):
        return {}
    try:
        current = workspace.audits()
    except InputError as error:
        print(f"Left out: {error}")
        return {}
    plan = audit_stage.plan_of(fixed).plain()
    return {name: own for name, own in found.items() if name.partition("@")[0] in current and own.plan == plan}


def published_audits(run: Run) -> dict[str, AuditResult]:
    return _read_audits(run.folder / AUDITS, run.params) if run.params else {}


def rebuild_audits(run: Run) -> bool:
    """Whether the run has any."""
    if results := published_audits(run):
        write_audits_page(run.folder / AUDITS_PAGE, results)
    return bool(results)


class Published(NamedTuple):
    rows: list[Named]
    audits: list[str]
    shown: dict[str, ReportData]
    """What the run can show now, but does not keep."""


def _current(track: Track, params: Params) -> list[Named]:
    """Those of the planned results that are finished and not stale."""
    current = []
    for named in track.planned(params):
        if paths.result(track.made, *named).exists():
            try:
                track.read_current(params, *named)
                current.append(named)
            except InputError as error:
                print(f"Left out: {error}")
    return current


def publish(params: Params, run: Run) -> Published:
    """Copy the finished, current results into `run`. Its params.yaml, once there, fixes what belongs to it."""
    if not run.params and run.folder.exists() and any(run.folder.iterdir()):
        raise InputError(f"{run.folder} holds other things than a published run; choose another name")
    refuse_foreign_files(run.folder / PAGE)
    workspace = Revision(WORKSPACE)
    fixed = run.params or params
    done = {track: _current(track, fixed) for track in TRACKS}
    audits = current_audits(workspace, fixed)
    if not any(done.values()) and not audits:
        raise InputError(
            f"no finished result here fits the params of {run.folder}; run `dvc repro`, or publish under another name"
        )
    if not run.params:
        write_bytes(run.folder / paths.PARAMS, paths.PARAMS.read_bytes())
    run = Run(run.folder)
    for name, result in audits.items():
        result.write(run.folder / AUDITS / f"{name}.json")
    facts = run.map_facts()
    for track, names in done.items():
        seconds = track.seconds(fixed)
        for agent, method in names:
            track.publish(run, agent, method)
            if (agent, method) in seconds:
                facts.seconds.setdefault(agent, {})[method] = seconds[agent, method]
    run.write_map_facts(facts)

    def is_current(agent: str, stages: Sequence[str]) -> bool:
        with suppress(InputError):
            return bool(workspace.current_outputs(agent, stages))
        return False

    shown: dict[str, ReportData] = {}
    for track, names in done.items():
        shown |= track.publish_report_data(params, run, names, is_current)
    return Published(list(dict.fromkeys(named for names in done.values() for named in names)), list(audits), shown)


def _verdict_of(run: Run, shown: Mapping[str, ReportData]) -> Verdict:
    """Empty until the run has a result."""
    gathered = gather_published(run)
    for agent, report_data in shown.items():
        gathered.add_report_data(agent, report_data)
    return gathered.judged(run.params.verdict.focus if run.params else None, as_published=True)


def _write_verdict(run: Run, verdict: Verdict) -> None:
    """The pairs of recorded-state tests would be nine tenths of the file that people cite, so they stand apart."""
    written = verdict_json(verdict)
    write_json(run.folder / PAIRS, {key: written[META].pop(key) for key in MANY_PAIRS})
    write_json(companion().verdict_file(run.folder), written)


def _rebuild(run: Run, shown: Mapping[str, ReportData]) -> Verdict:
    verdict = _verdict_of(run, shown)
    name = run.folder.name
    if rebuild_audits(run) and not verdict:
        return verdict
    if not verdict or not run.params:
        raise InputError(f"{run.folder} holds no results; run `atari-saliency publish {name}` first")
    missing = {
        (agent, method): None
        for track in TRACKS
        for agent, method in track.planned(run.params)
        if agent not in verdict or method not in verdict[agent].rows_of(track.tests[0].name)
    }
    links = companion().links(name)
    write_run_page(run.folder / PAGE, verdict, links, paths.FIGURES.name, missing)
    _write_verdict(run, verdict)
    write_figures(run.folder / paths.FIGURES.name, verdict)
    return verdict


def _write_report(run: Run, verdict: Verdict) -> None:
    name = run.folder.name
    title = (run.params and run.params.sections.verdict.get("title")) or f"The published run “{name}”"
    verdict_file = companion().verdict_file(paths.PUBLISHED / name).as_posix()
    write_page(run.folder / paths.REPORT.name, title, verdict, companion().appendix(run.folder), verdict_file)


def rebuild(runs: Sequence[Run], shown: Mapping[str, ReportData] | None = None) -> list[Verdict]:
    """Each run's verdict, tables, charts and pages, from its results alone."""
    verdicts = {run: _rebuild(run, shown or {}) for run in runs}
    for folder in {run.folder.parent for run in runs}:
        names = [run.folder.name for run in runs if run.folder.parent == folder]
        companion().write_pages(folder, names, lambda run: verdicts.get(run) or _verdict_of(run, {}))
    for run, verdict in verdicts.items():
        if verdict:
            _write_report(run, verdict)
    return list(verdicts.values())
