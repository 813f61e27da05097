"""The one call that a stage script makes."""

import os
import signal
import sys
import threading
import time
from importlib import import_module
from pathlib import Path

import psutil

from atari_saliency.core.errors import InputError, NotFoundError, exit_on_bad_input, unknown
from atari_saliency.core.processes import is_alive
from atari_saliency.pipeline.params import Params

STAGES = ("check", "train", "record", "saliency", "deletion", "assess", "verdict")
SHELLS = ("sh", "dash", "bash", "zsh", "fish", "cmd.exe")


def _exit_with_parent() -> None:
    """A killed DVC must not leave hours of work running unseen."""
    parent = psutil.Process().parent()
    callers = [parent] if parent else []
    # DVC may start a stage through a shell, which would outlive it.
    if parent and parent.name() in SHELLS and (grandparent := parent.parent()):
        callers.append(grandparent)

    def watch() -> None:
        # is_running() notices a process id that was given anew, and is_alive() a caller that is dead but not collected.
        while all(caller.is_running() and is_alive(caller.pid) for caller in callers):
            time.sleep(0.5)
        os.kill(os.getpid(), signal.SIGTERM)

    threading.Thread(target=watch, daemon=True).start()


def run_stage(name: str) -> None:
    """Run the pipeline's stage `name` on the command line's arguments. Bad input ends it with one line."""
    _exit_with_parent()
    with exit_on_bad_input():
        if name not in STAGES:
            raise unknown("stage", name, STAGES)
        try:
            import_module(f"atari_saliency.pipeline.stages.{name}").main(Params.load(), *sys.argv[1:])
        except NotFoundError as error:
            if ".dvc/tmp/exps/" not in Path.cwd().as_posix():
                raise
            raise InputError(
                f"{error}. An experiment with --temp or --queue sees only the files that git knows, so `git add` yours"
            ) from None
