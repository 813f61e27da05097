"""Rank the methods, and write the metrics, the pictures, the charts and the report."""

from atari_saliency.analysis.verdict import judge
from atari_saliency.core.files import files_in, replacing, write_text
from atari_saliency.pipeline import metrics, paths, results
from atari_saliency.pipeline.borrowing import Gathered, borrow
from atari_saliency.pipeline.inputs import read_maps, read_recording
from atari_saliency.pipeline.params import Params
from atari_saliency.pipeline.row_pictures import draw_deleted, draw_overlays, write_curve
from atari_saliency.report.contents import Contents
from atari_saliency.report.figures import write_figures
from atari_saliency.report.page import write_page
from atari_saliency.report.pictures import save_picture
from atari_saliency.report.terminal import verdict_text
from atari_saliency.report.twin_pictures import plants_of_method
from atari_saliency.report.verdict_file import write_verdict
from atari_saliency.results.assessment import Assessments
from atari_saliency.results.examples import read_examples
from atari_saliency.results.rows import Baselines, Study
from atari_saliency.results.twin_examples import AssessmentExamples
from atari_saliency.study import is_part_of_run


def main(params: Params) -> None:
    study = results.local_study(params)
    assessments = results.local_assessments(params)
    _remove_leftovers(params)
    compared = {agent: results.compare_maps(agent, list(rows)) for agent, rows in study.items()}
    gathered = Gathered(
        rows={agent: dict(rows) for agent, rows in study.items()},
        assessments={agent: dict(own) for agent, own in assessments.items()},
        random_scores={agent: Baselines.read(paths.baselines(agent)).random_scores for agent in study},
        examples={agent: AssessmentExamples.read(paths.assessment_examples(agent)) for agent in assessments},
    )
    if params.verdict.borrow:
        borrow(params, gathered)
    agreements = {agent: maps.agreement for agent, maps in compared.items()}
    verdict = judge(gathered.rows, agreements, gathered.assessments, gathered.borrowed, params.verdict.focus)

    write_verdict(paths.VERDICT, verdict)
    if study:
        metrics.write_games(paths.GAMES, study)
        metrics.write_deletion_metrics(verdict, gathered.random_scores)
        _draw_rows(study)
    if assessments:
        metrics.write_games(paths.ASSESSED, assessments)
        metrics.write_trust_metrics(verdict)
        _draw_twins(assessments, gathered.examples)
    clips = {agent: maps.clip for agent, maps in compared.items()}
    contents = Contents(params.verdict.title, verdict, gathered.random_scores, clips, gathered.examples)
    with replacing(paths.FIGURES) as folder:
        write_figures(folder, contents)
    write_page(paths.REPORT, contents)
    write_text(paths.VERDICT_TEXT, verdict_text(verdict))
    # `atari-saliency run` prints it last, after DVC's own lines.
    if not is_part_of_run():
        print(f"\n{verdict_text(verdict)}")


def _remove_leftovers(params: Params) -> None:
    """DVC leaves the outputs of removed stages behind, and hashes these folders once this stage has run.

    Such files would make the verdict stale in any other clone. They stay in DVC's cache, and come back from it.
    """
    current = {file(agent) for agent in params.agents for file in (paths.recording, paths.baselines)}
    current |= {file(*row) for row in params.rows() for file in (paths.maps, paths.row, paths.examples)}
    current |= {file for agent in params.assessed_agents for file in files_in(paths.ASSESSMENTS / agent)}
    for folder in (paths.RECORDINGS, paths.BASELINES, paths.MAPS, paths.ROWS, paths.EXAMPLES, paths.ASSESSMENTS):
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


def _draw_twins(assessments: Assessments, examples: dict[str, AssessmentExamples]) -> None:
    with replacing(paths.TWINS) as folder:
        folder.mkdir()
        for agent, methods in assessments.items():
            for method in methods:
                if picture := plants_of_method(f"{method} on the twins of {agent}", examples[agent], method):
                    save_picture(folder / agent / f"{method}.png", picture)
