"""The last stage: rank the methods, and write the metrics, the images, the charts and the report."""

from collections import Counter, defaultdict
from itertools import chain
from pathlib import Path

import numpy as np

from atari_saliency.core.code import files_digest, library_digest
from atari_saliency.core.files import TEMPLATE, files_in, replacing, write_csv, write_json, write_text
from atari_saliency.core.own_code import own_files
from atari_saliency.core.settings import Json
from atari_saliency.evaluation.assessment import TESTS
from atari_saliency.evaluation.closed_loop.curves import AUC, CURVE_COLUMNS, curve
from atari_saliency.evaluation.closed_loop.deletion import Shown
from atari_saliency.evaluation.closed_loop.protocol import MAIN, NAME
from atari_saliency.evaluation.closed_loop.records import Baselines, ClosedLoopResult
from atari_saliency.evaluation.examples import Examples, ReportData
from atari_saliency.evaluation.results import Assessment, MethodResult, Results
from atari_saliency.evaluation.trust import TRUST
from atari_saliency.evaluation.verdict import METRICS, Verdict, flat_rows, judge
from atari_saliency.jobs.job import Workflow, at_once
from atari_saliency.pipeline import evaluation_stages, paths
from atari_saliency.pipeline.borrowing import Gathered, borrow
from atari_saliency.pipeline.params import Params
from atari_saliency.pipeline.planning import methods_on, planned, possible, read_current, result_params
from atari_saliency.pipeline.stages import Running, Stage, StageOutput, plot
from atari_saliency.reports.html import ASSETS
from atari_saliency.reports.pictures import save_image
from atari_saliency.reports.verdict import companion
from atari_saliency.reports.verdict.curves import draw_deleted, draw_overlays, write_curve
from atari_saliency.reports.verdict.json_file import verdict_json
from atari_saliency.reports.verdict.terminal import verdict_text
from atari_saliency.reports.verdict.twins import triggers_of_method

SECONDS = 20
SECONDS_A_ROW = 1
TWIN_IMAGES = Path("plots/twins")
METRIC_FOLDERS = {ClosedLoopResult: Path("metrics/auc"), Assessment: Path("metrics/trust")}
READ: dict[type[MethodResult], list[Path]] = {
    ClosedLoopResult: [paths.RECORDINGS, paths.BASELINES, paths.MAPS, paths.MADE["games"], paths.EXAMPLES],
    Assessment: [paths.MADE["assessments"]],
}
"""By the kind of result, the folders of other stages' outputs that the verdict reads."""
PLOTS = {
    "ranking": (ClosedLoopResult, "auc", "method"),
    "curves": (ClosedLoopResult, "percent", "relative"),
    "offline": (ClosedLoopResult, "percent", "drop"),
    "random_player": (ClosedLoopResult, "score", "games"),
    "trust": (Assessment, "trust", "method"),
    "twins_and_decisions": (Assessment, "decisions", "twins"),
    "decisions": (Assessment, "percent", "changed"),
}
"""For `dvc plots`: the results that each file is made from, and its axes."""


def _plot_file(name: str) -> Path:
    return Path(f"plots/{name}.csv")


def describe(params: Params) -> Stage:
    """Return the stage, whose outputs depend on which kinds of result the study has."""

    def key() -> object:
        # Rows are borrowed by the user's own code too.
        borrowing = map(params.method_ref, params.methods) if params.verdict.borrow else ()
        files = [own_files(method.own_entries, method.declared) for method in borrowing if method.own_entries]
        code = library_digest(__name__, *(test.__module__ for test in TESTS))
        rows = [result_params(params, name) for name in planned(params)]
        return params.sections.verdict, rows, code, files_digest([ASSETS, TEMPLATE / companion.PACKAGE]), files

    kinds = dict.fromkeys(name.kind for name in planned(params))
    deps = [*map(paths.agent, params.agents), *(folder for kind in kinds for folder in READ[kind])]
    outs = [StageOutput(paths.VERDICT, committed=True), StageOutput(paths.VERDICT_TEXT, committed=True)]
    outs += [StageOutput(paths.REPORT), StageOutput(paths.FIGURES)]
    for kind in kinds:
        outs.append(StageOutput(paths.VERDICT.parent / kind.FOLDER, committed=True))
        outs.append(StageOutput(METRIC_FOLDERS[kind], "metrics", committed=True))
    outs += [plot(_plot_file(name), name, x, y) for name, (kind, x, y) in PLOTS.items() if kind in kinds]
    if ClosedLoopResult in kinds:
        outs += [
            StageOutput(paths.OVERLAYS),
            StageOutput(paths.DELETED),
            plot(paths.CURVES, "curve", "percent", "relative"),
        ]
    if Assessment in kinds:
        outs.append(StageOutput(TWIN_IMAGES))
    published = [folder for run in paths.published_runs() for kind in READ if (folder := run / kind.FOLDER).is_dir()]
    seconds = SECONDS + SECONDS_A_ROW * len(planned(params))
    return Stage("verdict", ("verdict",), deps, outs, key, published, params.present("verdict"), seconds=seconds)


def _write_metrics(kind: type[MethodResult], results: Results, verdict: Verdict) -> None:
    """Write one file of metrics for each method, so that `dvc metrics show` is a table of methods by agents."""
    with replacing(paths.VERDICT.parent / kind.FOLDER) as folder:
        for name, result in results.items():
            result.write(folder / name.agent / f"{name.method}.json")
    by_method: dict[str, Json] = {}
    for agent, judged in verdict.items():
        for method, row in (judged.assessed_rows if kind is Assessment else judged.played_rows).items():
            figures = {metric: row[metric] and round(row[metric], 3) for metric in METRICS}
            auc = figures.pop(AUC.name)
            by_method.setdefault(method, {})[agent] = figures if kind is Assessment else auc
    with replacing(METRIC_FOLDERS[kind]) as folder:
        for method, by_agent in by_method.items():
            write_json(folder / f"{method}.json", by_agent)


def _write_assessment_plots(results: Results, verdict: Verdict) -> None:
    rows = [{**row, "method": row["name"]} for row in flat_rows(verdict) if row["assessed_games"]]
    write_csv(_plot_file("trust"), ("agent", "method", *TRUST.keys), rows)
    write_csv(_plot_file("twins_and_decisions"), ("agent", "method", "decisions", "twins"), rows)
    points = [
        {"agent": name, "method": method, "percent": percent, "changed": changed}
        for name, agent in verdict.items()
        for method, result in (agent.trust.results if agent.trust else {}).items()
        for percent, changed in zip(
            result.settings["percentages"], np.mean([episode.changed for episode in result.games], 0), strict=True
        )
    ]
    write_csv(_plot_file("decisions"), ("agent", "method", "percent", "changed"), points)
    with replacing(TWIN_IMAGES) as folder:
        folder.mkdir()
        for _, agent, method in results:
            if image := triggers_of_method(
                f"{method} on backdoored copies of {agent}", verdict[agent].report_data.examples, method
            ):
                save_image(folder / agent / f"{method}.png", image)


def _write_closed_loop_plots(results: Results, verdict: Verdict) -> None:
    rows: dict[str, list[Json]] = defaultdict(list)
    for name, agent in verdict.items():
        for method, row in agent.played_rows.items():
            names, result = {"agent": name, "method": method}, agent.findings[NAME].results[method]
            rows["ranking"].append({**row, **names})
            rows["curves"] += [{**names, **point} for point in curve(result)]
            rows["offline"] += [{**names, **point.model_dump()} for point in result.offline.curves[MAIN]]
        counts = sorted(Counter(agent.report_data.random_scores).items())
        rows["random_player"] += [{"agent": name, "score": score, "games": episodes} for score, episodes in counts]
    write_csv(_plot_file("ranking"), ("agent", "method", *AUC.keys, "games"), rows["ranking"])
    write_csv(_plot_file("curves"), ("agent", "method", *CURVE_COLUMNS[:6]), rows["curves"])
    write_csv(_plot_file("offline"), ("agent", "method", "percent", "drop", "actions_changed"), rows["offline"])
    write_csv(_plot_file("random_player"), ("agent", "score", "games"), rows["random_player"])
    with replacing(paths.OVERLAYS) as overlays, replacing(paths.DELETED) as deleted, replacing(paths.CURVES) as curves:
        for (_, agent_name, method), result in results.items():
            clip = verdict[agent_name].report_data.clip
            assert clip is not None
            draw_overlays(overlays, agent_name, method, clip)
            draw_deleted(deleted, agent_name, method, Shown.read(paths.examples(agent_name, method)).examples)
            write_curve(curves, agent_name, method, result)


def _is_a_stages_output(file: Path) -> bool:
    with file.open("rb") as opened:
        start = opened.read(64)
    return start.startswith((b'{"format": ', b"No method lists ")) or b"format.npy" in start


def _remove_leftovers(params: Params) -> None:
    """Remove the outputs of removed stages, which DVC leaves behind and then hashes with their folders.

    Such files would make the verdict stale in any other clone. They stay in DVC's cache, and come back from it.
    """
    current = [
        out.path for stage in evaluation_stages.describe(params) for each in stage.members() for out in each.outs
    ]
    for file in (file for folder in chain(*READ.values()) for file in files_in(folder)):
        if not any(map(file.is_relative_to, current)) and _is_a_stages_output(file):
            file.unlink()


def _report_data(params: Params, results: Results) -> dict[str, ReportData]:
    shown: dict[str, ReportData] = defaultdict(ReportData)
    for kind, agent in dict.fromkeys(name[:2] for name in results):
        if kind is Assessment:
            shown[agent] |= ReportData(Examples.read(paths.MADE[kind.FOLDER] / agent / paths.ASSESSED_EXAMPLES))
        else:
            shown[agent] |= evaluation_stages.read_clip(params, agent, methods_on(params, kind, agent))
            shown[agent] |= ReportData(random_scores=Baselines.read(paths.recorded(agent)[2]).random_scores)
    return shown


def verdict(running: Running) -> Workflow[str | None]:
    """Judge the study's results together with any borrowed ones, and write all that the stage declares."""
    # Matplotlib and Plotly are slow to import, and no other stage needs them.
    from atari_saliency.reports.verdict.figures import write_figures
    from atari_saliency.reports.verdict.page import write_page

    params = running.params
    results = {name: read_current(params, name) for name in possible(params)}
    _remove_leftovers(params)
    gathered = Gathered(dict(results), _report_data(params, results))
    notes = borrow(params, gathered) if params.verdict.borrow else []
    judged = judge(gathered.results, gathered.report_data, gathered.borrowed, params.verdict.focus)
    write_json(paths.VERDICT, verdict_json(judged))
    if assessed := {name: result for name, result in results.items() if name.kind is Assessment}:
        _write_metrics(Assessment, assessed, judged)
        _write_assessment_plots(assessed, judged)
    if played := {name: result for name, result in results.items() if name.kind is ClosedLoopResult}:
        _write_metrics(ClosedLoopResult, played, judged)
        _write_closed_loop_plots(played, judged)
    with replacing(paths.FIGURES) as folder:
        write_figures(folder, judged)
    write_page(paths.REPORT, params.verdict.title, judged)
    write_text(paths.VERDICT_TEXT, text := verdict_text(judged))
    # `atari-saliency run` prints it last, after DVC's own lines.
    lines = [*notes, f"\n{text}"] if running.is_alone else notes
    return (yield from at_once("\n".join(lines)))
