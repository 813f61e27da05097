"""Where a command may write. It asks before it starts to work."""

import os
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from pathlib import Path

from atari_saliency.core.errors import InputError

SIGNATURE = "Written by `atari-saliency"
"""The pages, charts and tables that we write hold these words, and then their command's name."""


def refuse_bad_output(path: Path, suffixes: Sequence[str], inputs: Iterable[object] = ()) -> None:
    """For a file that the user named. `inputs` are the files and folders that the command reads."""
    if path.is_dir() or path.suffix.lower() not in suffixes:
        raise InputError(f"cannot write {path}; name a file that ends in {' or '.join(suffixes)}")
    for source in (Path(str(each)) for each in inputs if each):
        if path.exists() and source.exists() and (path.samefile(source) or source.resolve() in path.resolve().parents):
            raise InputError(f"{path} is one of this command's inputs; name another file")
    refuse_unwritable(path)


def refuse_unwritable(path: Path) -> None:
    folder = next(parent for parent in path.absolute().parents if os.path.lexists(parent))
    try:
        with tempfile.TemporaryFile(dir=folder):
            pass
    except OSError as error:
        raise InputError(f"cannot write {path} ({folder.name}: {error.strerror}); name another place") from None


def refuse_foreign_files(*paths: Path) -> None:
    """For files that the user did not name. Only our own earlier output may be replaced."""
    for path in paths:
        if path.is_dir() or (path.exists() and SIGNATURE.encode() not in path.read_bytes()):
            raise InputError(f"{path} exists, and does not say that atari-saliency wrote it; move or delete it first")


@contextmanager
def prints_to_stderr() -> Iterator[None]:
    """So that what a user's code prints, in this process or in a worker, stays out of a result for programs."""
    sys.stdout.flush()
    original = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        os.dup2(original, 1)
        os.close(original)
