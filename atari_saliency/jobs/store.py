"""The store keeps the result of every finished job, under a key of all that decides its numbers.

It lies outside any study, since DVC deletes a stage's outputs before it runs, and all studies share it.
"""

import json
import os
import re
import sys
import time
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import NamedTuple, TypeVar

from platformdirs import user_cache_path
from pydantic import NonNegativeFloat, TypeAdapter, ValidationError

from atari_saliency.core.errors import InputError
from atari_saliency.core.files import PARTIAL, files_in, fingerprint, remove, write_bytes
from atari_saliency.core.own_code import OwnFiles, digests_now

LOCATION = "ATARI_SALIENCY_STORE"
SIZE = "ATARI_SALIENCY_STORE_GB"
DEFAULT_GIGABYTES = 5
ABANDONED_SECONDS = 3600
RESULT_NAME = re.compile(rf"({re.escape(PARTIAL)}\d+-)?[0-9a-f]{{16}}\.npz")
CHECKPOINT_NAME = re.compile(r"[0-9a-f]{16}(-[0-9a-f]{16})?")
MOST_RESTARTS = 50
Result = TypeVar("Result")
TRAININGS = "trainings"
"""The store's folder of finished trainings. They cost hours a megabyte, so they are the last to go."""


class Holdings(NamedTuple):
    """The files and folders that the store holds, by their kind."""

    measurements: list[Path]
    trainings: list[Path]
    checkpoints: list[Path]


@dataclass(frozen=True)
class Store:
    """A folder of results, each in a file that its key names."""

    folder: Path
    limit: float = DEFAULT_GIGABYTES * 1e9
    """The most bytes that the results of finished jobs may take."""

    @classmethod
    def from_environment(cls) -> "Store":
        """Open the store that the user's environment variables name, or the default one."""
        folder = Path(os.environ.get(LOCATION) or user_cache_path("atari-saliency")).expanduser()
        given = os.environ.get(SIZE, "").strip() or DEFAULT_GIGABYTES
        try:
            gigabytes = TypeAdapter(NonNegativeFloat).validate_python(given)
        except ValidationError:
            raise InputError(f"{SIZE} is {given!r}; set it to a number of gigabytes, such as 20, or unset it") from None
        return cls(folder.absolute(), gigabytes * 1e9)

    @property
    def blocks(self) -> Path:
        """The folder with the results of finished jobs."""
        return self.folder / "blocks"

    @property
    def checkpoints(self) -> Path:
        """Unfinished trainings, which the limit leaves alone."""
        return self.folder / "training"

    def file(self, key: str) -> Path:
        """Return the file of the result with this key."""
        return self.blocks / f"{key}.npz"

    def get(self, key: str) -> bytes | None:
        """Return the encoded result with this key, or None. Reading it counts as a use."""
        try:
            encoded = self.file(key).read_bytes()
        except FileNotFoundError:
            return None
        # The date says when a result was last used. A store that we may only read keeps its dates.
        with suppress(OSError):
            os.utime(self.file(key))
        return encoded

    def put(self, key: str, encoded: bytes) -> None:
        """Keep an encoded result under this key."""
        try:
            write_bytes(self.file(key), encoded)
        except OSError as error:
            raise InputError(
                f"cannot write to the store in {self.folder} ({error.strerror}); free some space, run "
                f"`atari-saliency store --clear`, or name another folder in {LOCATION}"
            ) from None

    def _finished_jobs(self) -> list[Path]:
        """Return our own files alone, since the store may lie in a folder that holds others too."""
        return [file for file in self.blocks.glob("*/*.npz") if RESULT_NAME.fullmatch(file.name)]

    def _own_checkpoints(self) -> list[Path]:
        return [folder for folder in self.checkpoints.glob("*/") if CHECKPOINT_NAME.fullmatch(folder.name)]

    def trim(self) -> None:
        """Remove the results that were used longest ago until the rest fits the limit."""
        kept = []
        for file in self._finished_jobs():
            # Another study may be writing or trimming at the same time.
            with suppress(FileNotFoundError):
                status = file.stat()
                if not file.name.startswith(PARTIAL):
                    kept.append((file.parent.name == TRAININGS, status.st_mtime, status.st_size, file))
                elif time.time() - status.st_mtime > ABANDONED_SECONDS:
                    file.unlink()
        excess = sum(size for _, _, size, _ in kept) - self.limit
        for _, _, size, file in sorted(kept):
            if excess <= 0:
                break
            file.unlink(missing_ok=True)
            excess -= size

    def holdings(self) -> Holdings:
        """Return what the store holds."""
        blocks = self._finished_jobs()
        trainings = [file for file in blocks if file.parent.name == TRAININGS]
        return Holdings([file for file in blocks if file.parent.name != TRAININGS], trainings, self._own_checkpoints())

    def clear(self, trainings: bool) -> None:
        """Remove all episodes and maps. With `trainings`, also remove finished and unfinished trainings."""
        held = self.holdings()
        for path in chain(*held) if trainings else held.measurements:
            remove(path)


def size_of(paths: list[Path]) -> int:
    """Return the bytes in these files and folders."""
    return sum(file.stat().st_size for path in paths for file in files_in(path))


class LateFileError(InputError):
    """A job has opened a file that its key does not cover. Its result is dropped."""


def _key(entries: Sequence[str]) -> str:
    return f"probes/{fingerprint(['late files', list(entries), str(Path.cwd())])}"


def _noted(entries: Sequence[str]) -> list[str]:
    return json.loads(Store.from_environment().get(_key(entries)) or "[]")


def late_files(entries: Sequence[str]) -> OwnFiles:
    """Return the digests of the files that these entries were seen to open only late in some run."""
    return digests_now(_noted(entries))


def note_late_files(entries: Sequence[str], labels: Collection[str]) -> LateFileError:
    """Remember files that these entries opened late, and return the error that starts the work again."""
    Store.from_environment().put(_key(entries), json.dumps(sorted({*_noted(entries), *labels})).encode())
    return LateFileError(f"{entries[0]} has opened {min(labels)}, which it did not at first")


def with_restarts(work: Callable[[], Result]) -> Result:
    """Run `work`, and start it again whenever it turns out to depend on a further file."""
    for _ in range(MOST_RESTARTS):
        try:
            return work()
        except LateFileError as error:
            last = error
            print(f"{error}; starting again, with that file among those that the results depend on", file=sys.stderr)
    raise InputError(f"{last}, and goes on opening others; list their folder under `files` in params.yaml")
