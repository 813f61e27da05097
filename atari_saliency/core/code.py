"""Which code decides a result: the library's modules by their imports, and the user's own files."""

import hashlib
from collections.abc import Iterable
from functools import cache
from pathlib import Path

import grimp

from atari_saliency.core.files import files_in
from atari_saliency.core.locations import LIBRARY


@cache
def _import_graph() -> grimp.ImportGraph:
    return grimp.build_graph(LIBRARY.name, exclude_type_checking_imports=True, cache_dir=None)


def library_files(*modules: str) -> list[Path]:
    """The files of these modules and of all that they import, as paths inside the library.

    Modules from elsewhere add nothing.
    """
    return sorted(set().union(*map(_files_behind, modules)))


@cache
def _files_behind(module: str) -> set[Path]:
    graph = _import_graph()
    needed = {module, *graph.find_upstream_modules(module)} if module in graph.modules else set()
    files = [Path(*name.split(".")[1:]) for name in needed]
    return {file.with_suffix(".py") for file in files if not (LIBRARY / file).is_dir()}


@cache
def library_digest(*modules: str) -> str:
    return files_digest(LIBRARY / file for file in library_files(*modules)) or ""


def files_digest(paths: Iterable[Path]) -> str | None:
    """A digest of what these files and folders hold, or None if there are none."""
    files = [file for path in paths for file in files_in(path)]
    digest = hashlib.sha256()
    for file in files:
        digest.update(_file_digest(file))
    return digest.hexdigest()[:16] if files else None


def _file_digest(file: Path) -> bytes:
    if file.suffix == ".py":
        # Code means the same with either kind of line end, and git may change them.
        return hashlib.sha256(file.read_bytes().replace(b"\r\n", b"\n")).digest()
    with file.open("rb") as opened:
        return hashlib.file_digest(opened, "sha256").digest()
