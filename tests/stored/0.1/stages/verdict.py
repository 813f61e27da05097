"""Rank the methods, and write the metrics, the charts and the report."""

from atari_saliency.evaluation.trials.rows import Row
from atari_saliency.evaluation.verdict import judge
from atari_saliency.files import replacing, write_json
from atari_saliency.pipeline import paths, results
from atari_saliency.pipeline.params import Params
from atari_saliency.pipeline.published import with_borrowed_rows
from atari_saliency.pipeline.stage import run_stage
from atari_saliency.report.figures import write_figures
from atari_saliency.report.page import write_page
from atari_saliency.report.papers.ratings import print_ratings
from atari_saliency.report.tables import print_verdict


def main(params: Params) -> None:
    study, clips, agreements = results.local_study(params), {}, {}
    for agent, rows in study.items():
        clips[agent], agreements[agent] = results.clip_and_agreement(agent, list(rows))
    results.write_games(paths.GAMES, study)
    if params.verdict.borrow:
        study = with_borrowed_rows(params, study)
    verdict = judge(study, agreements)
    scores = {agent: results.random_scores(Row.read(paths.baselines(agent))) for agent in study}
    write_json(paths.VERDICT, verdict)
    results.write_aucs(paths.AUCS, verdict)
    results.write_overviews(verdict, study, scores)
    with replacing(paths.FIGURES) as folder:
        write_figures(folder, verdict, study, scores, clips)
    write_page(paths.REPORT, verdict, study, scores, clips)
    print_verdict(verdict, results.measured_seconds(params))
    print_ratings(verdict)


if __name__ == "__main__":
    run_stage(main)
