"""The last stage: rank the methods, and write the metrics, the pictures, the charts and the report."""

from pathlib import Path

from atari_saliency.core.code import files_digest
from atari_saliency.core.files import TEMPLATE, files_in, replacing, write_json, write_text
from atari_saliency.core.own_code import own_files
from atari_saliency.evaluation.interface import MapTest, Verdict
from atari_saliency.evaluation.registry import HEADLINE, TESTS, TRACKS
from atari_saliency.evaluation.results import Results
from atari_saliency.evaluation.track import Track
from atari_saliency.jobs.job import Workflow, at_once
from atari_saliency.pipeline import paths
from atari_saliency.pipeline.borrowing import Gathered, borrow
from atari_saliency.pipeline.params import Params
from atari_saliency.pipeline.stages import Running, Stage, StageOutput, code_digest
from atari_saliency.reports.html import ASSETS
from atari_saliency.reports.verdict import companion
from atari_saliency.reports.verdict.json_file import verdict_json
from atari_saliency.reports.verdict.terminal import verdict_text

SECONDS = 20
SECONDS_A_ROW = 1


def _tests_of(track: Track) -> list[MapTest]:
    return [test for test in dict.fromkeys((HEADLINE, *TESTS)) if test.reads is track.result_type]


def _code(params: Params) -> str:
    """With the pages' parts and the published study's code, and with the user's code, by which rows are borrowed."""
    borrowing = map(params.method_ref, params.methods) if params.verdict.borrow else ()
    own = [own_files(method.own_entries, method.declared) for method in borrowing if method.own_entries]
    modules = [__name__, *(type(test).__module__ for test in TESTS)]
    return code_digest(*modules, versions=[files_digest([ASSETS, TEMPLATE / companion.PACKAGE]), own])


def describe(params: Params) -> Stage:
    deps = [paths.stage_params("verdict", "all"), paths.stage_code("verdict"), *map(paths.agent, params.agents)]
    outs = [StageOutput(paths.VERDICT, committed=True), StageOutput(paths.VERDICT_TEXT, committed=True)]
    outs += [StageOutput(paths.REPORT), StageOutput(paths.FIGURES)]
    for track in TRACKS:
        if track.planned(params):
            deps += track.verdict_deps
            outs += [
                StageOutput(track.committed, committed=True),
                StageOutput(track.metrics, "metrics", committed=True),
            ]
            outs += [output for test in _tests_of(track) for output in test.outputs]
    published = [run / track.committed.name for run in paths.published_runs() for track in TRACKS]
    return Stage(
        "verdict",
        ("verdict",),
        deps,
        outs,
        own_files=[folder for folder in published if folder.is_dir()],
        params=params.present("verdict"),
        code={paths.stage_code("verdict"): _code(params)},
        seconds=SECONDS + SECONDS_A_ROW * sum(len(track.planned(params)) for track in TRACKS),
    )


def _write_for_dvc(track: Track, own: Results, verdict: Verdict) -> None:
    """With one file of metrics for each method, `dvc metrics show` is a table of methods by agents."""
    with replacing(track.committed) as folder:
        for agent, results in own.items():
            for method, result in results.items():
                result.write(paths.result(folder, agent, method))
    tests = _tests_of(track)
    names = [measure.name for test in tests for measure in test.measures]
    by_method: dict[str, dict[str, object]] = {}
    for agent, judged in verdict.items():
        for method, row in judged.rows_of(tests[0].name).items():
            figures = {key: row[key] and round(row[key], 3) for key in names}
            by_method.setdefault(method, {})[agent] = figures if len(names) > 1 else figures[names[0]]
    with replacing(track.metrics) as folder:
        for method, by_agent in by_method.items():
            write_json(folder / f"{method}.json", by_agent)
    for test in tests:
        test.write_outputs(verdict, own)


def _is_a_stages_output(file: Path) -> bool:
    with file.open("rb") as opened:
        start = opened.read(64)
    return start.startswith((b'{"format": ', b"No method lists ")) or b"format.npy" in start


def _remove_leftovers(params: Params) -> None:
    """DVC leaves the outputs of removed stages behind, and hashes these folders once this stage has run.

    Such files would make the verdict stale in any other clone. They stay in DVC's cache, and come back from it.
    """
    for track in TRACKS:
        current = [out.path for stage in track.stages(params) for each in stage.members() for out in each.outs]
        for file in (file for folder in track.verdict_deps for file in files_in(folder)):
            if not any(map(file.is_relative_to, current)) and _is_a_stages_output(file):
                file.unlink()


def verdict(running: Running) -> Workflow[str | None]:
    # Matplotlib and Plotly are slow to import, and no other stage needs them.
    from atari_saliency.reports.verdict.figures import write_figures
    from atari_saliency.reports.verdict.page import write_page

    params = running.params
    own: dict[Track, Results] = {track: {} for track in TRACKS}
    for track in TRACKS:
        for agent, method in track.possible(params):
            own[track].setdefault(agent, {})[method] = track.read_current(params, agent, method)
    _remove_leftovers(params)
    gathered = Gathered.of(own, lambda track, agent: track.report_data(agent, list(own[track][agent])))
    notes = borrow(params, gathered) if params.verdict.borrow else []
    judged = gathered.judged(params.verdict.focus)

    write_json(paths.VERDICT, verdict_json(judged))
    for track, results in own.items():
        if results:
            _write_for_dvc(track, results, judged)
    with replacing(paths.FIGURES) as folder:
        write_figures(folder, judged)
    write_page(paths.REPORT, params.verdict.title, judged)
    write_text(paths.VERDICT_TEXT, text := verdict_text(judged))
    # `atari-saliency run` prints it last, after DVC's own lines.
    lines = [*notes, f"\n{text}"] if running.is_alone else notes
    return (yield from at_once("\n".join(lines)))
