"""Copy finished rows into a published run, and build its tables, figures and pages."""

import shutil
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path

from atari_saliency.analysis.verdict import Verdict
from atari_saliency.core.errors import InputError
from atari_saliency.core.files import replacing
from atari_saliency.pipeline import paths, results
from atari_saliency.pipeline.borrowing import published_contents
from atari_saliency.pipeline.inputs import read_assessment, read_row
from atari_saliency.pipeline.params import Params
from atari_saliency.pipeline.published import Run
from atari_saliency.pipeline.revisions import WORKSPACE, Revision
from atari_saliency.report import pictures
from atari_saliency.report.contents import Contents
from atari_saliency.report.figures import write_figures
from atari_saliency.report.markdown import write_run_page
from atari_saliency.report.page import write_page
from atari_saliency.report.papers.page import write_claims
from atari_saliency.report.verdict_file import write_verdict
from atari_saliency.report.viewer import Clip
from atari_saliency.results.rows import Row
from atari_saliency.results.twin_examples import AssessmentExamples

CLAIM_RUNS = ("full", "thesis", "benchmark")
"""The runs that decide the papers' claims."""
CLAIMS_PAGE = "claims.md"
PUBLISHED_STATES = 2


def _copy(source: Path, target: Path) -> None:
    with replacing(target) as scratch:
        shutil.copyfile(source, scratch)


def _current(
    planned: list[tuple[str, str]], file: Callable[[str, str], Path], read: Callable[[str, str], object]
) -> list[tuple[str, str]]:
    """Those of the planned results that are finished and not stale."""
    current = []
    for agent, method in planned:
        if file(agent, method).exists():
            try:
                read(agent, method)
                current.append((agent, method))
            except InputError as error:
                print(f"Left out: {error}")
    return current


def _publish_examples(run: Run, agent: str, methods: list[str]) -> None:
    examples = AssessmentExamples.read(paths.assessment_examples(agent)).reduced(PUBLISHED_STATES, pictures.levels)
    earlier = run.examples(agent)
    (earlier.with_maps_of(examples, methods) if earlier else examples).write(run.examples_file(agent))


def publish_rows(params: Params, run: Run) -> list[tuple[str, str]]:
    """Copy the finished, current results into `run`. Its params.yaml, once there, fixes what belongs to it."""
    fixed = run.params() or params
    planned = [(agent, method) for agent in fixed.assessed_agents for method in fixed.assessed_methods(agent)]
    played = _current(fixed.rows(), paths.row, partial(read_row, fixed))
    assessed = _current(planned, paths.assessment, partial(read_assessment, fixed))
    if not played and not assessed:
        raise InputError(
            f"no finished row here fits the params of {run.folder}; run `dvc repro`, or publish under another name"
        )
    for agent, method in played:
        _copy(paths.row(agent, method), run.row_file(agent, method))
        _copy(paths.baselines(agent), run.baselines_file(agent))
    for agent, method in assessed:
        _copy(paths.assessment(agent, method), run.assessment_file(agent, method))
    for agent in dict(assessed):
        _publish_examples(run, agent, [method for owner, method in assessed if owner == agent])
    done = list(dict.fromkeys(played + assessed))
    facts = run.map_facts()
    seconds = results.measured_seconds(fixed)
    for agent, method in done:
        if (agent, method) in seconds:
            facts.seconds.setdefault(agent, {})[method] = seconds[agent, method]
    run.write_map_facts(facts)
    if fixed is params:
        _copy(paths.PARAMS, run.params_file)
    return done


def _has_maps_of(params: Params, workspace: Revision, agent: str, method: str, row: Row) -> bool:
    workspace.current_outputs(agent, method, "saliency")
    made = row.provenance
    return (
        made.method == params.method_ref(method).identity
        and made.agent == params.agent_identity(agent)
        and made.protocol.is_comparable(params.protocol_of(agent))
    )


def publish_maps(params: Params, run: Run) -> dict[str, Clip]:
    """Store the agreement of each agent whose methods all have current maps here, and return their clips.

    The games may have been played elsewhere: the `saliency_` stages are enough. Their times replace those
    of the other machines, because methods compare only on one.
    """
    facts = run.map_facts()
    workspace = Revision(WORKSPACE)
    clips = {}
    seconds = results.measured_seconds(params)
    for agent, rows in run.rows().items():
        with suppress(InputError):
            if all(_has_maps_of(params, workspace, agent, *item) for item in rows.items()):
                compared = results.compare_maps(agent, list(rows))
                clips[agent] = compared.clip
                facts.agreement[agent] = compared.agreement
                if all((agent, method) in seconds for method in rows):
                    facts.seconds.setdefault(agent, {}).update({method: seconds[agent, method] for method in rows})
    run.write_map_facts(facts)
    return clips


def rebuild_claims(rebuilt: Mapping[Run, Verdict]) -> None:
    """The papers' claims, beside each of the rebuilt runs that has a part in deciding them."""
    for folder in {run.folder.parent for run in rebuilt if run.folder.name in CLAIM_RUNS}:
        runs = [Run(folder / name) for name in CLAIM_RUNS]
        full, thesis, benchmark = (rebuilt.get(run) or published_contents(run)[0] for run in runs)
        of_thesis = Run(folder / "thesis")
        seconds = of_thesis.map_facts().seconds.get("agent2", {})
        write_claims(folder / CLAIMS_PAGE, full, thesis, benchmark, seconds, of_thesis.random_scores("agent2"))


def rebuild(run: Run, clips: dict[str, Clip]) -> Verdict:
    """The run's verdict, tables, charts and pages, from its rows alone."""
    verdict, gathered = published_contents(run)
    if not verdict:
        raise InputError(f"{run.folder} holds no rows; run `atari-saliency publish {run.folder.name}` first")
    verdict_file = paths.published_verdict(run.folder)
    params = run.params()
    contents = Contents(
        title=(params and (params.raw.get("verdict") or {}).get("title")) or f"The published run “{run.folder.name}”",
        verdict=verdict,
        random_scores=gathered.random_scores,
        clips=clips,
        examples=gathered.examples,
        links={"The two papers' claims beside our figures": f"../{CLAIMS_PAGE}"}
        if run.folder.name in CLAIM_RUNS
        else {},
        verdict_file=paths.published_verdict(paths.PUBLISHED / run.folder.name).as_posix(),
    )
    write_verdict(verdict_file, verdict)
    write_figures(run.folder / paths.FIGURES.name, contents)
    write_run_page(run.folder / "README.md", contents, paths.FIGURES.name, run.planned())
    write_page(run.folder / paths.REPORT.name, contents)
    return verdict
