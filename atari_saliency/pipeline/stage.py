"""What every stage script does first."""

import os
import signal
import sys
import threading
import time
from collections.abc import Callable

import psutil

from atari_saliency.errors import exit_on_bad_input
from atari_saliency.pipeline.params import Params


def _exit_with_parent() -> None:
    """A killed DVC must not leave hours of work running unseen."""
    callers = []
    for process in psutil.Process().parents():
        callers.append(process)
        # DVC may start a stage through a shell, which would outlive it.
        if process.name() not in ("sh", "dash", "bash", "zsh", "fish", "cmd.exe") or len(callers) == 2:
            break

    def alive(process: psutil.Process) -> bool:
        try:
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    def watch() -> None:
        while all(map(alive, callers)):
            time.sleep(0.5)
        os.kill(os.getpid(), signal.SIGTERM)

    threading.Thread(target=watch, daemon=True).start()


def run_stage(main: Callable[..., None]) -> None:
    """Call `main(params, *arguments)`, with bad input reported in one line."""
    _exit_with_parent()
    with exit_on_bad_input():
        main(Params.load(), *sys.argv[1:])
    # TensorFlow takes a second to unload, and every output is already in place.
    sys.stdout.flush()
    sys.stderr.flush()
    if "tensorflow" in sys.modules:
        os._exit(0)
