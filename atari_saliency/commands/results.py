"""The commands that work on a study's results: compare, publish and report."""

from argparse import Namespace
from pathlib import Path

from atari_saliency.auditing.findings import FIGURES
from atari_saliency.commands.params_table import print_params
from atari_saliency.core.errors import InputError
from atari_saliency.core.phrases import counted, listed
from atari_saliency.evaluation.verdict import VERSIONS
from atari_saliency.pipeline import paths, publishing
from atari_saliency.pipeline.comparing import Revision, audit_changes, find_changes
from atari_saliency.pipeline.dag import write_dag
from atari_saliency.pipeline.params import NAME, Params
from atari_saliency.pipeline.published import Run
from atari_saliency.pipeline.stage_graph import describe
from atari_saliency.pipeline.yaml_files import differences
from atari_saliency.reports.tables import print_table, shown
from atari_saliency.reports.verdict.terminal import verdict_text


def compare(arguments: Namespace) -> None:
    before, after = Revision(arguments.before), Revision(arguments.after)
    results = before.results(), after.results()
    changes = find_changes(results[0], results[1], audit_changes(before.audits(), after.audits()))
    print_params(differences(before.params.raw, after.params.raw), before.name, after.name)
    rows = [
        [
            change.agent,
            change.method,
            change.metric,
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
        subject = "method or part" if any(change.metric in FIGURES for change in changes) else "method"
        print_table(("agent", subject, "figure", "finding", before.name, after.name, "corrected p"), rows, left=4)
    changed = sum(change.finding == "changed" for change in changes)
    print(
        f"\n{changed} of {len(changes)} figures changed by more than their noise; "
        f"{len(changes) - len(rows)} are identical."
    )
    for side, own in zip((before, after), results, strict=True):
        made = (result.provenance for result in own.values())
        for why in dict.fromkeys(filter(None, (provenance.other_version(VERSIONS) for provenance in made))):
            print(f"Some figures at {side.name} are not current: they come from {why}.")


def publish(arguments: Namespace) -> None:
    if not NAME.fullmatch(arguments.name):
        raise InputError(f"{arguments.name!r} cannot name a run; use letters, digits, _ and -")
    params = Params.load()
    run = Run(paths.PUBLISHED / arguments.name)
    published = publishing.publish(params, run)
    publishing.rebuild([Run(run.folder)], published.shown)
    write_dag(describe(params))
    counts = [counted(len(own), kind) for kind, own in (("row", published.rows), ("audit", published.audits)) if own]
    print(f"Published {listed(counts)} to {run.folder}")


def report(arguments: Namespace) -> None:
    folders: list[Path] = arguments.runs or paths.published_runs()
    if not folders:
        raise InputError(f"there is no run in {paths.PUBLISHED}; name a run's folder, or `atari-saliency publish` one")
    runs = {Run(folder.resolve()): folder for folder in folders}
    for folder, verdict in zip(runs.values(), publishing.rebuild(list(runs)), strict=True):
        if verdict:
            print(f"{verdict_text(verdict)}\nWrote {folder / paths.REPORT.name}")
        if (page := folder / publishing.AUDITS_PAGE).exists():
            print(f"Wrote {page}")
