"""`atari-saliency preset` writes a preset into params.yaml."""

import subprocess
from argparse import ArgumentParser, Namespace

from atari_saliency.pipeline import paths, presets
from atari_saliency.pipeline.params import Params
from atari_saliency.pipeline.running import update_study_files
from atari_saliency.reports.tables import print_params


def _git_can_restore(*files: object) -> bool:
    names = list(map(str, files))
    checks = (["ls-files", "--error-unmatch", "--", *names], ["diff", "--quiet", "--", *names])
    return not any(subprocess.run(["git", *check], capture_output=True, check=False).returncode for check in checks)


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the command's arguments."""
    parser.add_argument("name", help="a file in presets/, such as full")


def run(arguments: Namespace) -> None:
    """Carry out the command."""
    name = arguments.name.lower()
    undo = "; `git checkout params.yaml dvc.yaml` undoes it" if _git_can_restore(paths.PARAMS, paths.DAG) else ""
    print_params(presets.apply_preset(name), "before", name)
    update_study_files(Params.load())
    print(f"\n{presets.description(name)}\nRun it with `atari-saliency run`{undo}.")
