"""Rank the methods, and write the metrics, the pictures, the charts and the report."""

from atari_saliency.analysis.verdict import judge
from atari_saliency.core.files import files_in, replacing
from atari_saliency.pipeline import paths, results
from atari_saliency.pipeline.inputs import read_maps, read_recording
from atari_saliency.pipeline.params import Params
from atari_saliency.pipeline.published import borrow
from atari_saliency.pipeline.row_pictures import draw_deleted, draw_overlays, write_curve
from atari_saliency.report.figures import write_figures
from atari_saliency.report.page import write_page
from atari_saliency.report.papers.ratings import print_ratings
from atari_saliency.report.tables import print_verdict
from atari_saliency.report.verdict_file import write_verdict
from atari_saliency.results.examples import read_examples
from atari_saliency.results.rows import Baselines, Study


def main(params: Params) -> None:
    study = results.local_study(params)
    _remove_leftovers(params)
    results.write_games(paths.GAMES, study)
    _draw_rows(study)
    compared = {agent: results.compare_maps(agent, list(rows)) for agent, rows in study.items()}
    clips = {agent: maps.clip for agent, maps in compared.items()}
    scores = {agent: Baselines.read(paths.baselines(agent)).random_scores for agent in study}

    borrowed: Study = {}
    if params.verdict.borrow:
        borrowed, published_scores = borrow(params, study)
        scores = published_scores | scores
    merged = {agent: study.get(agent, {}) | borrowed.get(agent, {}) for agent in study | borrowed}
    verdict = judge(merged, {agent: maps.agreement for agent, maps in compared.items()}, borrowed)

    write_verdict(paths.VERDICT, verdict)
    results.write_aucs(paths.AUCS, verdict)
    results.write_overviews(verdict, scores)
    with replacing(paths.FIGURES) as folder:
        write_figures(folder, verdict, scores, clips)
    write_page(paths.REPORT, verdict, scores, clips)
    print_verdict(verdict, results.measured_seconds(params))
    print_ratings(verdict)


def _remove_leftovers(params: Params) -> None:
    """DVC leaves the outputs of removed stages behind, and hashes these folders once this stage has run.

    Such files would make the verdict stale in any other clone. They stay in DVC's cache, and come back from it.
    """
    current = {file(agent) for agent in params.agents for file in (paths.recording, paths.baselines)}
    current |= {file(*row) for row in params.rows() for file in (paths.maps, paths.row, paths.examples)}
    for folder in (paths.RECORDINGS, paths.BASELINES, paths.MAPS, paths.ROWS, paths.EXAMPLES):
        for leftover in set(files_in(folder)) - current:
            leftover.unlink()


def _draw_rows(study: Study) -> None:
    with replacing(paths.OVERLAYS) as overlays, replacing(paths.DELETED) as deleted, replacing(paths.CURVES) as curves:
        for agent, rows in study.items():
            recording = read_recording(agent)
            for method, row in rows.items():
                draw_overlays(overlays, agent, method, recording, read_maps(agent, method))
                draw_deleted(deleted, agent, method, read_examples(paths.examples(agent, method)))
                write_curve(curves, agent, method, row)
