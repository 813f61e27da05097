"""Say so when a user's environment raises an error or hangs, and where in its code."""

import sys
import threading
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import NamedTuple

from atari_saliency.core.errors import InputError, one_line

PATIENCE_SECONDS = 20


class _Call(NamedTuple):
    doing: str
    thread: int
    since: float


_running: list[_Call] = []


def _place(frames: traceback.StackSummary) -> str:
    return f"{Path(frames[-1].filename).name}, line {frames[-1].lineno}"


def _report_hangs() -> None:
    told = None
    while True:
        time.sleep(PATIENCE_SECONDS / 10)
        for call in _running[:1]:
            frame = sys._current_frames().get(call.thread)
            if frame and call is not told and time.monotonic() - call.since > PATIENCE_SECONDS:
                told = call
                print(
                    f"the environment has not answered for {PATIENCE_SECONDS} s, {call.doing}; it is in "
                    f"{_place(traceback.extract_stack(frame))}. We go on waiting, and Ctrl-C stops",
                    file=sys.stderr,
                )


@cache
def _start_watching() -> None:
    threading.Thread(target=_report_hangs, daemon=True).start()


@contextmanager
def hangs_reported(doing: str) -> Iterator[None]:
    """`doing` says when, as in "at step 3 of seed 0"."""
    _start_watching()
    _running.append(call := _Call(doing, threading.get_ident(), time.monotonic()))
    try:
        yield
    finally:
        _running.remove(call)


@contextmanager
def blamed_on_the_environment(doing: str) -> Iterator[None]:
    try:
        with hangs_reported(doing):
            yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        place = _place(traceback.extract_tb(error.__traceback__))
        raise InputError(
            f"the environment fails {doing} ({type(error).__name__}: {one_line(error)[:200]}, in {place}); mend it, "
            "and check it with gymnasium.utils.env_checker.check_env"
        ) from error
