"""`atari-saliency init` creates a study in an empty folder."""

import contextlib
import shlex
import shutil
import subprocess
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from atari_saliency.core.errors import InputError, one_line
from atari_saliency.core.files import TEMPLATE
from atari_saliency.pipeline import paths
from atari_saliency.pipeline.dag import write_dag
from atari_saliency.pipeline.params import Params
from atari_saliency.pipeline.stage_graph import describe
from atari_saliency.reports.verdict import companion

COPIED = (
    paths.SCRIPTS,
    "presets",
    paths.PRETRAINED,
    paths.PLOT_TEMPLATES,
    paths.PUBLISHED,
    ".gitignore",
    ".gitattributes",
    ".dvcignore",
)


def _run(*command: str) -> None:
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        raise InputError(f"`{' '.join(command[-3:])}` failed: {one_line(Exception(done.stderr))}")


def _create(folder: Path) -> None:
    if folder.exists() and (
        not folder.is_dir() or any(item.name not in (".git", ".venv") for item in folder.iterdir())
    ):
        raise InputError(f"{folder} is not an empty folder; name a new one")
    if not shutil.which("git"):
        raise InputError("a study needs git; install it")
    folder.mkdir(parents=True, exist_ok=True)
    with contextlib.chdir(folder):
        _run("git", "init", "--quiet")
        for command in (["init"], ["config", "core.analytics", "false"], ["config", "core.check_update", "false"]):
            _run(sys.executable, "-m", "dvc", "--quiet", *command)
        for name in COPIED:
            if (source := TEMPLATE / name).is_dir():
                shutil.copytree(
                    source,
                    name,
                    ignore=shutil.ignore_patterns("__pycache__", "*.html", "*.gif", companion.PACKAGE.name),
                )
            elif source.exists():
                shutil.copyfile(source, name)
        shutil.copyfile("presets/quick.yaml", paths.PARAMS)
        write_dag(describe(Params.load()))
        # With the files known to git, `git checkout` undoes an edit and `dvc exp` sees them.
        _run("git", "add", "--all")


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the command's arguments."""
    parser.add_argument("folder", metavar="DIR", type=Path)


def run(arguments: Namespace) -> None:
    """Carry out the command."""
    _create(arguments.folder)
    print(f"Created a study. Run it with:\n  cd {shlex.quote(str(arguments.folder))}\n  atari-saliency run")
