"""Files that a user's code opens only late, such as a level that only a good policy reaches.

The probe at the start of a run does not see them. So a block that opens one notes it in the store, and the run begins
again with that file among those that its results depend on.
"""

import json
import sys
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import TypeVar

from atari_saliency.core.errors import InputError
from atari_saliency.core.files import fingerprint
from atari_saliency.core.own_code import OwnFiles, digests_now
from atari_saliency.results.store import Store

MOST_RESTARTS = 50
Result = TypeVar("Result")


class LateFileError(InputError):
    """A block has opened a file that its key does not cover. Its result is dropped."""


def _key(entries: Sequence[str]) -> str:
    return f"probes/{fingerprint(['late files', list(entries), str(Path.cwd())])}"


def _noted(entries: Sequence[str]) -> list[str]:
    return json.loads(Store.from_environment().get(_key(entries)) or "[]")


def late_files(entries: Sequence[str]) -> OwnFiles:
    return digests_now(_noted(entries))


def note_late_files(entries: Sequence[str], labels: Collection[str]) -> LateFileError:
    Store.from_environment().put(_key(entries), json.dumps(sorted({*_noted(entries), *labels})).encode())
    return LateFileError(f"{entries[0]} has opened {min(labels)}, which it did not at first")


def with_restarts(work: Callable[[], Result]) -> Result:
    for _ in range(MOST_RESTARTS):
        try:
            return work()
        except LateFileError as error:
            last = error
            print(f"{error}; starting again, with that file among those that the results depend on", file=sys.stderr)
    raise InputError(f"{last}, and goes on opening others; list their folder under `files` in params.yaml")
