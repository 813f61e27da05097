"""`atari-saliency publish` copies the finished results into a published run."""

from argparse import ArgumentParser, Namespace

from atari_saliency.core.errors import InputError
from atari_saliency.core.phrases import counted, listed
from atari_saliency.pipeline import paths, publishing
from atari_saliency.pipeline.dag import write_dag
from atari_saliency.pipeline.params import NAME, Params
from atari_saliency.pipeline.published import Run
from atari_saliency.pipeline.stage_graph import describe


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the command's arguments."""
    parser.add_argument("name", metavar="NAME")


def run(arguments: Namespace) -> None:
    """Carry out the command."""
    if not NAME.fullmatch(arguments.name):
        raise InputError(f"{arguments.name!r} cannot name a run; use letters, digits, _ and -")
    params = Params.load()
    run = Run(paths.PUBLISHED / arguments.name)
    published = publishing.publish(params, run)
    publishing.rebuild([Run(run.folder)], published.shown)
    write_dag(describe(params))
    counts = [
        counted(len(results), kind)
        for kind, results in (("row", published.rows), ("audit", published.audits))
        if results
    ]
    print(f"Published {listed(counts)} to {run.folder}")
