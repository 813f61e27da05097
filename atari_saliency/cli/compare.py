"""`atari-saliency compare` shows which results changed by more than their noise."""

from argparse import ArgumentParser, Namespace

from atari_saliency.auditing.findings import FIGURES
from atari_saliency.evaluation.verdict import VERSIONS
from atari_saliency.pipeline.comparing import WORKSPACE, Revision, audit_changes, find_changes
from atari_saliency.pipeline.yaml_files import differences
from atari_saliency.reports.tables import print_params, shown, table_text, terminal_answer


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the command's arguments."""
    parser.add_argument("before", metavar="REV", help="a git revision, a DVC experiment, or `workspace`")
    parser.add_argument("after", metavar="REV", nargs="?", default=WORKSPACE)


def run(arguments: Namespace) -> None:
    """Carry out the command."""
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
    subject = "method or part" if any(change.metric in FIGURES for change in changes) else "method"
    table = table_text(("agent", subject, "figure", "finding", before.name, after.name, "corrected p"), rows, left=4)
    legend = {
        "figure": "as the verdict or the audit has it, in each of the two revisions",
        "finding": "whether it changed by more than its noise",
        "corrected p": "of that test, corrected over all figures by Holm's method",
    }
    changed = sum(change.finding == "changed" for change in changes)
    identical = len(changes) - len(rows)
    sentences = [f"{changed} of {len(changes)} figures changed by more than their noise; {identical} are identical."]
    for side, of_side in zip((before, after), results, strict=True):
        made = (result.provenance for result in of_side.values())
        for why in dict.fromkeys(filter(None, (provenance.other_version(VERSIONS) for provenance in made))):
            sentences.append(f"Some figures at {side.name} are not current: they come from {why}.")
    print(f"\n{terminal_answer(table if rows else '', legend if rows else {}, sentences)}")
