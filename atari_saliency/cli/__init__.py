"""The `atari-saliency` command. Each of its commands is a module with `run`, and with any `add_arguments`."""

import argparse
import keyword
import sys
from collections.abc import Sequence
from functools import partial
from importlib import import_module
from typing import NoReturn

from atari_saliency import __version__
from atari_saliency.core.errors import InputError, exit_on_bad_input
from atari_saliency.core.processes import keep_to_one_thread

ABOUT = "Find out what an agent depends on, and which saliency maps of it are true."
COMMANDS = {
    "explain": "write the raw maps of given states",
    "play": "play whole episodes and print their returns",
    "import": "turn an agent that was trained elsewhere into an agent folder",
    "assess": "rank methods on one agent by trust, without a study",
    "audit": "find out what an agent depends on, or how several differ",
    "watch": "play one episode, and show it with maps",
    "pilot": "find how many steps closed-loop deletion needs on an agent",
    "figure": "write chosen rows as a chart and a table for a paper",
    "init": "create a study in an empty folder",
    "run": "measure the whole study on all cores, and record it in DVC",
    "store": "show or clear the store of finished episodes, maps and trainings",
    "dag": "write dvc.yaml from the names in params.yaml",
    "preset": "write a preset into params.yaml",
    "compare": "show which results changed by more than their noise",
    "ship": "put a training's best checkpoint into models/pretrained",
    "publish": "copy the finished results to docs/results/NAME",
    "report": "rebuild published runs' tables and reports from their results",
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}; see `{self.prog} --help`")


def main(argv: Sequence[str] | None = None) -> None:
    """Run the command that these arguments name, by default those of the command line."""
    words = sys.argv[1:] if argv is None else argv
    # The commands' modules load NumPy, which must come after the threads are set.
    keep_to_one_thread()
    with exit_on_bad_input():
        parser = _Parser(prog="atari-saliency", description=ABOUT)
        parser.add_argument("--version", action="version", version=__version__)
        commands = parser.add_subparsers(required=True, metavar="COMMAND")
        for name, summary in COMMANDS.items():
            command = commands.add_parser(name, help=summary, description=summary)
            if name in words[:1]:
                module = import_module(f"{__name__}.{name}{'_' if keyword.iskeyword(name) else ''}")
                if hasattr(module, "add_arguments"):
                    module.add_arguments(command)
        arguments = parser.parse_args(words)
        from atari_saliency.jobs.store import with_restarts

        with_restarts(partial(module.run, arguments))
