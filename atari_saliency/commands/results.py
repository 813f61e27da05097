"""The commands that work on a study's results: compare, publish and report."""

from argparse import Namespace
from pathlib import Path

from atari_saliency.analysis.changes import find_changes
from atari_saliency.commands.params_table import print_params
from atari_saliency.core.errors import InputError
from atari_saliency.pipeline import paths, publishing
from atari_saliency.pipeline.dag import write_dag
from atari_saliency.pipeline.params import NAME, Params
from atari_saliency.pipeline.published import Run
from atari_saliency.pipeline.revisions import Revision
from atari_saliency.pipeline.yaml_files import differences
from atari_saliency.report.tables import shown
from atari_saliency.report.terminal import verdict_text
from atari_saliency.report.terminal_table import print_table


def compare(arguments: Namespace) -> None:
    before, after = Revision(arguments.before), Revision(arguments.after)
    changes = find_changes(before.study(), after.study(), before.assessments(), after.assessments())
    print_params(differences(before.params, after.params), before.name, after.name)
    rows = [
        [
            change.agent,
            change.method,
            change.measure,
            change.finding,
            shown(change.before),
            shown(change.after),
            shown(change.p, ".3f"),
        ]
        for change in sorted(changes, key=lambda change: change.finding != "changed")
        if change.finding != "identical"
    ]
    if rows:
        print()
        print_table(("agent", "method", "figure", "finding", before.name, after.name, "corrected p"), rows, left=4)
    changed = sum(change.finding == "changed" for change in changes)
    print(
        f"\n{changed} of {len(changes)} figures changed by more than their noise; "
        f"{len(changes) - len(rows)} are identical."
    )


def publish(arguments: Namespace) -> None:
    if not NAME.fullmatch(arguments.name):
        raise InputError(f"{arguments.name!r} cannot name a run; use letters, digits, _ and -")
    params = Params.load()
    run = Run(paths.PUBLISHED / arguments.name)
    rows = publishing.publish_rows(params, run)
    verdict = publishing.rebuild(run, publishing.publish_maps(params, run))
    publishing.rebuild_claims({run: verdict})
    write_dag(params)
    print(f"Published {len(rows)} rows to {run.folder}")


def report(arguments: Namespace) -> None:
    runs: list[Path] = arguments.runs or paths.published_runs()
    if not runs:
        raise InputError(f"there is no run in {paths.PUBLISHED}; name a run's folder, or `atari-saliency publish` one")
    rebuilt = {}
    for folder in runs:
        run = Run(folder.resolve())
        rebuilt[run] = publishing.rebuild(run, {})
        print(verdict_text(rebuilt[run]))
        print(f"\nWrote {folder / paths.REPORT.name}")
    publishing.rebuild_claims(rebuilt)
