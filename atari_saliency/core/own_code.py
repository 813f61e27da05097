"""Load a user's `module:function` entries, and find the modules and files behind them."""

import importlib
import inspect
import os
import re
import sys
import sysconfig
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from atari_saliency.core.code import imports_of, path_digest, texts_of
from atari_saliency.core.errors import InputError, NotFoundError, one_line
from atari_saliency.core.files import LIBRARY

OwnFiles = dict[str, str]
"""Digests by file. One inside the study goes by its path from there, and a module elsewhere as `import name`."""
MODULE = "import "
FILE_NAME = re.compile(r"\w[\w./-]{0,200}")
STUDY_OUTPUTS = ("docs", "metrics", "plots", "timings")
MOST_NAMED_FILES = 1_000
LARGEST_NAMED_FILE = 100 << 20
FOREIGN_FOLDERS = (LIBRARY, Path(sysconfig.get_path("stdlib")), Path("/proc"), Path("/sys"), Path("/dev"), Path("/etc"))

_read_by: dict[Path, set[Path]] = defaultdict(set)
_written: set[Path] = set()
_lately_read: set[Path] = set()
_modules_behind: dict[str, set[str]] = defaultdict(set)
"""By entry, the modules that it has been seen to run without importing them itself."""
_imported: dict[Path, str] = {}
"""Each module's digest when it was run, which an edit since then does not change."""


@cache
def _is_own(name: str) -> bool:
    path = Path(os.path.abspath(name))
    is_installed = {"site-packages", "dist-packages", "__pycache__"} & set(path.parts)
    return not (name.startswith("<") or is_installed or any(map(path.is_relative_to, FOREIGN_FOLDERS)))


def _own_caller() -> Path | None:
    """Return the user's file that is running, if any. What an installed library reads on import does not count."""
    frame = inspect.currentframe()
    while frame and not _is_own(frame.f_code.co_filename):
        frame = None if frame.f_code.co_name == "<module>" else frame.f_back
    return Path(frame.f_code.co_filename).absolute() if frame else None


def _note(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "open" and not isinstance(arguments[0], int):
        name, writes = os.fsdecode(arguments[0]), arguments[2] & (os.O_WRONLY | os.O_RDWR)
    elif event == "exec":
        name, writes = getattr(arguments[0], "co_filename", "<unknown>"), False
    else:
        return
    if not _is_own(name):
        return
    if event == "exec" and os.path.isfile(name):
        _imported[Path(name).absolute()] = path_digest(Path(name))
    if caller := _own_caller():
        (_written if writes else _read_by[caller]).add(Path(name))
        _lately_read.add(Path(name).absolute())


@cache
def watch_own_code() -> None:
    """Note from now on what users' code opens. Python tells of no file that a compiled library opens by itself."""
    sys.addaudithook(_note)


def note_modules_behind(entry: str, modules: Iterable[str]) -> None:
    """Note modules that an entry loads by name, which no reading of its imports would show."""
    _modules_behind[entry].update(modules)


def search_working_folder() -> None:
    """`python -m` does this by itself; an installed command does not."""
    if os.getcwd() not in sys.path:
        sys.path.append(os.getcwd())


def _module_files(name: str, importer: Path | None = None) -> Iterator[tuple[str, Path]]:
    """Yield the name and file of a module and of each package above it, without running any of them."""
    parts = name.lstrip(".").split(".")
    if depth := len(name) - len(name.lstrip(".")):
        roots = list(importer.parents[depth - 1 : depth]) if importer else []
    else:
        roots = []
        with suppress(ImportError, ValueError):
            if spec := find_spec(parts[0]):
                roots = [Path(place).parent for place in spec.submodule_search_locations or [spec.origin or ""]]
    for root in roots:
        for end in range(len(parts) + bool(depth)):
            inside = parts[: end + (not depth)]
            stem = root.absolute().joinpath(*inside)
            candidates = [stem / "__init__.py"]
            if inside:
                candidates.append(stem.with_suffix(".py"))
            for file in candidates:
                if file.is_file():
                    yield ".".join(inside), file


def _label(file: Path) -> str:
    """Return the name of a file in results. It never holds the user's home folder, since results are committed."""
    if not file.is_absolute():
        return Path(os.path.normpath(file)).as_posix()
    if file.is_relative_to(Path.cwd()) and _is_own(str(file)):
        return file.relative_to(Path.cwd()).as_posix()
    for root in sorted((Path(place).absolute() for place in sys.path), reverse=True):
        if file.suffix == ".py" and file.is_relative_to(root):
            return MODULE + ".".join(file.relative_to(root).with_suffix("").parts)
    return Path("~", file.relative_to(Path.home())).as_posix() if file.is_relative_to(Path.home()) else file.as_posix()


def is_module(label: str) -> bool:
    """Say whether a file's label names Python code, and not data."""
    return label.startswith(MODULE) or label.endswith(".py")


def path_of(label: str) -> Path | None:
    """None if it is not here."""
    if label.startswith(MODULE):
        search_working_folder()
        return dict(_module_files(label.removeprefix(MODULE))).get(label.removeprefix(MODULE))
    return path if (path := Path(label).expanduser()).exists() else None


def _named_files(module: Path) -> Iterator[Path]:
    """Yield the files that a module names in a string, which is all that shows of one that a compiled library opens.

    A name that is put together, as in f"levels/{number}.png", stands for the files of its folder that begin alike.
    """
    for text in filter(FILE_NAME.fullmatch, texts_of(module)):
        folder, slash, start = text.rpartition("/")
        if folder.partition("/")[0] in STUDY_OUTPUTS or not (slash or "." in start):
            continue
        for root in dict.fromkeys([Path(), module.parent]):
            whole = root / text
            files = [whole] if whole.is_file() else sorted((root / folder).glob(f"{start}*")) if slash else []
            if len(files) <= MOST_NAMED_FILES:
                yield from (file for file in files if file.is_file() and file.stat().st_size <= LARGEST_NAMED_FILE)


def _files_behind(entries: Sequence[str], declared: Iterable[Path] = ()) -> dict[Path, Path]:
    """Map the absolute path of each file behind these entries to the path by which it was named."""
    search_working_folder()
    waiting = [file for entry in entries for _, file in _module_files(entry.partition(":")[0])]
    # An installed package counts as the user's own if an entry lies in it.
    packages = [file.parent for file in waiting if file.stem == "__init__"]

    def own_modules(names: Iterable[str], importer: Path | None = None) -> list[Path]:
        files = [file for name in names for _, file in _module_files(name, importer)]
        return [file for file in files if _is_own(str(file)) or any(map(file.is_relative_to, packages))]

    waiting += own_modules(sorted({module for entry in entries for module in _modules_behind[entry]}))
    waiting += declared
    found: dict[Path, Path] = {}
    written = {file.absolute() for file in _written}
    while waiting:
        file = waiting.pop()
        if (place := Path(os.path.abspath(file))) in found or place.is_relative_to(LIBRARY):
            continue
        found[place] = file
        if place.suffix == ".py":
            waiting += own_modules(imports_of(place), place)
            read = [*_named_files(place), *sorted(_read_by[place])]
            waiting += [each for each in read if each.is_file() and each.absolute() not in written]
    return found


def own_files(entries: Iterable[str], declared: Iterable[Path] = ()) -> OwnFiles:
    """Return the digests of all files behind these `module:function` entries.

    Run them first, to learn what they open.
    """
    found = _files_behind(list(entries), declared).items()
    return dict(sorted((_label(file), _imported.get(place) or path_digest(place)) for place, file in found))


def forget_lately_read() -> None:
    """Start a new list of the files that users' code has opened, for `unlisted_files`."""
    _lately_read.clear()


def unlisted_files(entries: Sequence[str], listed: Collection[str]) -> list[str]:
    """Return the files that the code behind these entries has opened lately, and that `listed` does not cover."""
    if not entries or not _lately_read:
        return []
    covered = [Path(os.path.abspath(path)) for label in listed if (path := path_of(label))]
    lately = {Path(os.path.abspath(file)) for file in _lately_read}
    return [
        _label(file)
        for place, file in _files_behind(entries).items()
        if place in lately and not any(map(place.is_relative_to, covered))
    ]


def digests_now(labels: Iterable[str]) -> OwnFiles:
    """Return the present digests of those of these files that exist here."""
    return {label: path_digest(path) for label in labels if (path := path_of(label))}


def changed_files(files: Mapping[str, str]) -> list[str]:
    """Return the files that exist here, and now hold something else."""
    return [label for label, digest in digests_now(files).items() if digest != files[label]]


def imported_otherwise(files: Mapping[str, str]) -> list[str]:
    """Return the files of which this process runs another version."""
    return [label for file, digest in list(_imported.items()) if files.get(label := _label(file), digest) != digest]


def is_entry(source: object) -> bool:
    """Say whether `source` is text of the form `module:function`."""
    return isinstance(source, str) and bool(re.fullmatch(r"\w[\w.]*:\w+", source))


def is_own_entry(source: object) -> bool:
    """Say whether `source` names a function of the user's, and not one of this library."""
    return is_entry(source) and not str(source).startswith(f"{LIBRARY.name}.")


def resolve(entry: str) -> Any:
    """Return what `module:name` names. It is looked up at each call, since the user may have reloaded the module."""
    module, _, name = entry.partition(":")
    if is_own_entry(entry):
        search_working_folder()
        watch_own_code()
    try:
        return getattr(importlib.import_module(module), name)
    except (ImportError, AttributeError, SyntaxError) as error:
        raise (NotFoundError if isinstance(error, ModuleNotFoundError) else InputError)(
            f"cannot load {entry} ({one_line(error)}); name it as module:function, importable from the current folder"
        ) from None


def optional_library(name: str, needed_for: str) -> Any:
    """Import a package that not every user has, or say how to install it."""
    try:
        return importlib.import_module(name)
    except ImportError:
        package = name.partition(".")[0].replace("_", "-")
        raise InputError(f"{needed_for} needs the package {package}; run `pip install {package}`") from None


def local_source(entry: str) -> Path | None:
    """Return the file under the current folder that holds `entry`, or None if it is an installed module's."""
    stem = Path(*entry.partition(":")[0].split("."))
    return next((file for file in (stem.with_suffix(".py"), stem / "__init__.py") if file.is_file()), None)
