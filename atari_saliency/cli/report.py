"""`atari-saliency report` rebuilds published runs' tables and pages from their results."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from atari_saliency.core.errors import InputError
from atari_saliency.pipeline import paths, publishing
from atari_saliency.pipeline.published import Run
from atari_saliency.reports.verdict.terminal import verdict_text


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the command's arguments."""
    parser.add_argument("runs", metavar="RUN", type=Path, nargs="*", help="default: every run in docs/results")


def run(arguments: Namespace) -> None:
    """Carry out the command."""
    folders: list[Path] = arguments.runs or paths.published_runs()
    if not folders:
        raise InputError(f"there is no run in {paths.PUBLISHED}; name a run's folder, or `atari-saliency publish` one")
    runs = {Run(folder.resolve()): folder for folder in folders}
    for folder, verdict in zip(runs.values(), publishing.rebuild(list(runs)), strict=True):
        if verdict:
            print(f"{verdict_text(verdict)}\nWrote {folder / paths.REPORT.name}")
        if (page := folder / publishing.AUDITS_PAGE).exists():
            print(f"Wrote {page}")
