"""One bar for all the work that is known so far, weighted by each job's rough cost."""

import math
import sys
import threading
import time
from typing import NamedTuple

from tqdm import tqdm

FORM = "{desc}: {percentage:3.0f}%|{bar}| {elapsed} so far{postfix}"
SECONDS_BETWEEN_LOG_LINES = 15
HIDDEN_WORK = 0.15
"""A guess at the work that is still to be revealed, as a share of that which is known."""


def _interval() -> float:
    return 0.2 if sys.stderr.isatty() else SECONDS_BETWEEN_LOG_LINES


def step_counter(title: str, total: int | None = None) -> tqdm:
    """Return a bar that counts steps, since an episode's length is not known beforehand."""
    return tqdm(
        desc=title, total=total, unit=" steps", leave=False, mininterval=_interval(), maxinterval=60, delay=_interval()
    )


class Progress:
    """It appears with the first work that is expected. Without a title it never does.

    Finished work reveals further work, so the total grows. The bar never runs backwards for that: what is left of it
    always stands for what is left of the work. The time left follows from the work itself, and so it may rise.
    """

    def __init__(self, title: str | None, estimate: float = 0.0) -> None:
        """`estimate` is a guess at the seconds of all work, including what is not known yet."""
        self._title = title
        self._estimate = estimate
        self._bar: tqdm | None = None
        self._expected = 0.0
        self._finished = 0.0
        self._running: dict[object, tuple[float, float]] = {}
        """For each running job, when it began and its seconds."""
        self._counted = 0.0
        self._began = time.monotonic()
        self._lock = threading.Lock()
        self._is_closed = threading.Event()
        self.share = 0.0

    @property
    def _left(self) -> float:
        """The guessed seconds of the work that is still to be done."""
        return max(self._estimate, self._expected * (1 + HIDDEN_WORK)) - self._counted

    @property
    def seconds_left(self) -> float:
        """How long the rest will take, at the pace of the work so far."""
        return (time.monotonic() - self._began) * max(0.0, self._left) / self._counted

    def expect(self, seconds: float) -> None:
        """Add so many seconds to the work that is known, and show the bar."""
        if not self._expected:
            self._began = time.monotonic()
        self._expected += seconds
        if seconds and self._bar is None and self._title is not None:
            self._bar = tqdm(
                desc=self._title,
                total=1.0,
                bar_format=FORM,
                leave=False,
                smoothing=0,
                miniters=0,
                mininterval=_interval(),
                delay=_interval(),
            )
            # A job that runs in this very process would otherwise hold the bar still.
            threading.Thread(target=self._tick, daemon=True).start()

    def begin(self, job: object, seconds: float) -> None:
        """Note that a job has begun, so that the bar moves while it runs."""
        with self._lock:
            self._running[job] = time.monotonic(), seconds

    def advance(self, seconds: float, job: object = None) -> None:
        """Count so many seconds of the expected work as done."""
        with self._lock:
            self._running.pop(job, None)
            self._finished += seconds
            now = time.monotonic()
            # A running job counts by its time so far, and ever more slowly as it nears its guess.
            under_way = sum(
                -guess * math.expm1((since - now) / guess) for since, guess in self._running.values() if guess
            )
            gained = self._finished + under_way - self._counted
            if gained > 0:
                self.share += (1 - self.share) * gained / max(self._left, 2 * gained)
                self._counted += gained
            if self._bar is not None and not self._is_closed.is_set():
                if self._counted:
                    self._bar.set_postfix_str(f"about {tqdm.format_interval(self.seconds_left)} left", refresh=False)
                self._bar.update(max(0.0, self.share - self._bar.n))

    def _tick(self) -> None:
        while not self._is_closed.wait(0.5):
            self.advance(0)

    def close(self) -> None:
        """Take the bar off the terminal."""
        with self._lock:
            self._is_closed.set()
            if self._bar is not None:
                self._bar.close()


class Cost(NamedTuple):
    """What a command is expected to cost: seconds on one core, and the work in words."""

    seconds: float
    """On one core."""
    work: str
    """In words, as in "up to 500 steps"."""

    def sentence(self, cores: int) -> str:
        """Tell the user how long the work will take on so many cores."""
        seconds = self.seconds / cores
        if seconds < 60:
            duration = "under a minute"
        elif seconds < 2 * 3600:
            duration = f"roughly {seconds / 60:.0f} min"
        else:
            duration = f"roughly {seconds / 3600:.0f} hours"
        on = "one core" if cores == 1 else f"{cores} cores"
        return f"This takes {duration} on {on}, less what the store holds already: {self.work}."
