"""The one call that a stage script makes."""

import os
import signal
import sys
import threading
import time
from functools import partial

import psutil

from atari_saliency.core.errors import InputError, NotFoundError, exit_on_bad_input, unknown
from atari_saliency.core.processes import is_alive, keep_to_one_thread
from atari_saliency.pipeline import paths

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
    """Run one stage of a study, with the command line's arguments. Bad input ends it with one line.

    Args:
        name: the stage's name, which is that of its script in stages/.
    """
    keep_to_one_thread()
    with exit_on_bad_input():
        _exit_with_parent()
        try:
            # This loads NumPy, which must come after the threads are set.
            from atari_saliency.jobs.store import with_restarts

            with_restarts(partial(_run, name))
        except NotFoundError as error:
            if not paths.is_temporary_experiment():
                raise
            raise InputError(
                f"{error}. An experiment with --temp or --queue sees only the files that git knows, so `git add` yours"
            ) from None


def _run(name: str) -> None:
    # These take a second, in which Ctrl-C must give one line too.
    from atari_saliency.jobs.scheduler import open_scheduler
    from atari_saliency.pipeline.params import Params
    from atari_saliency.pipeline.stage_graph import WORKS
    from atari_saliency.pipeline.stages import Running

    if name not in WORKS:
        raise unknown("stage", name, WORKS)
    # A training has a bar of its own, and saves on Ctrl-C in this very process.
    with open_scheduler(None, at_most=1) if name == "train" else open_scheduler(name.capitalize()) as scheduler:
        running = Running(Params.load(), lambda: scheduler.cores)
        note = scheduler.run(WORKS[name](running, *sys.argv[1:]))
    if name != "train" and (scheduler.measured or scheduler.reused):
        print(scheduler.summary)
    if note:
        print(note)
