"""One bar for all the work that is known so far, weighted by each block's rough cost."""

import sys

from tqdm import tqdm

FORM = "{desc}: {percentage:3.0f}%|{bar}| {elapsed} so far, about {remaining} left"
SECONDS_BETWEEN_LOG_LINES = 15


def _interval() -> float:
    return 0.2 if sys.stderr.isatty() else SECONDS_BETWEEN_LOG_LINES


def step_counter(title: str, total: int | None = None) -> tqdm:
    """A game's length is not known beforehand."""
    return tqdm(
        desc=title, total=total, unit=" steps", leave=False, mininterval=_interval(), maxinterval=60, delay=_interval()
    )


class Progress:
    """It appears with the first work that is expected. Without a title it never does."""

    def __init__(self, title: str | None) -> None:
        self._title = title
        self._bar: tqdm | None = None

    def expect(self, seconds: float) -> None:
        if not seconds:
            return
        if self._bar is None:
            self._bar = tqdm(
                desc=self._title,
                total=seconds,
                bar_format=FORM,
                disable=self._title is None,
                leave=False,
                smoothing=0,
                miniters=0,
                mininterval=_interval(),
                delay=_interval(),
            )
        else:
            self._bar.total += seconds

    def advance(self, seconds: float) -> None:
        if self._bar is not None:
            self._bar.update(min(seconds, self._bar.total - self._bar.n))

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
