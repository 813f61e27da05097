"""The files that a block needs on another machine, and how they are laid out there."""

import atexit
import os
import shutil
import sys
import tempfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from atari_saliency.core.code import files_digest
from atari_saliency.core.errors import InputError
from atari_saliency.core.files import files_in, write_bytes

LEVELS_UP = 16
"""A study's stand-in lies this deep in its scratch folder, so that `../file` stays inside."""


@dataclass(frozen=True)
class FileBundle:
    """A file or folder, by the path under which the block will look for it."""

    path: Path
    digest: str
    contents: dict[Path, bytes]

    @classmethod
    def of(cls, source: Path, path: Path) -> "FileBundle":
        """An absolute path cannot be made on another machine. Its digest travels alone, to be compared there."""
        if path.parts.count("..") > LEVELS_UP:
            path = path.resolve()
        files = [] if path.is_absolute() else files_in(source)
        return cls(path, files_digest([source]), {path / file.relative_to(source): file.read_bytes() for file in files})

    def unpack(self) -> None:
        _enter_scratch_study()
        if files_digest([self.path]) == self.digest:
            return
        if self.path.is_absolute():
            raise InputError(
                f"{self.path} is missing or differs on a node of the cluster; name it by a path relative to the "
                "study's folder, and it is sent along"
            )
        for file, content in self.contents.items():
            write_bytes(file, content)


@cache
def _enter_scratch_study() -> None:
    """Make an empty folder this process's working folder, as the study's is at home."""
    scratch = tempfile.mkdtemp(prefix="atari-saliency-")
    atexit.register(shutil.rmtree, scratch, ignore_errors=True)
    study = Path(scratch, *["up"] * LEVELS_UP)
    study.mkdir(parents=True)
    # Ray puts the library on the path as a relative folder.
    sys.path[:] = [str(study), *map(os.path.abspath, sys.path)]
    os.chdir(study)
