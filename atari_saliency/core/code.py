"""What a piece of Python does, apart from its comments and docstrings, and which of the library's modules it needs."""

import ast
import hashlib
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from atari_saliency.core.files import LIBRARY, files_in, fingerprint

STATISTICS = ("atari_saliency.core.statistics", "atari_saliency.evaluation.metrics")


class _Source(NamedTuple):
    digest: str
    imports: list[str]
    """Wherever they stand. Each may be a module, or a name in one. A relative one keeps its leading dots."""


def _outline(node: Any, imports: list[str]) -> Any:
    """Return the syntax tree without docstrings, and without empty fields, which differ between Python's versions."""
    if isinstance(node, list):
        return [_outline(item, imports) for item in node if not _is_docstring(item)]
    if not isinstance(node, ast.AST):
        return node
    if isinstance(node, ast.Import):
        imports += [alias.name for alias in node.names]
    elif isinstance(node, ast.ImportFrom):
        source = "." * node.level + (f"{node.module}." if node.module else "")
        imports += [source + alias.name for alias in node.names]
    fields = {key: _outline(value, imports) for key, value in ast.iter_fields(node) if value not in (None, [])}
    return type(node).__name__, fields


def _is_docstring(node: Any) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


@cache
def _parsed(source: bytes) -> _Source:
    imports: list[str] = []
    try:
        meaning = repr(_outline(ast.parse(source), imports)).encode()
    except (SyntaxError, ValueError, RecursionError):
        meaning = source
    return _Source(hashlib.sha256(meaning).hexdigest()[:16], imports)


def imports_of(file: Path) -> list[str]:
    """Return the names that a Python file imports."""
    return _parsed(file.read_bytes()).imports


@cache
def _texts(source: bytes) -> list[str]:
    try:
        nodes = ast.walk(ast.parse(source))
    except (SyntaxError, ValueError, RecursionError):
        return []
    return [node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)]


def texts_of(file: Path) -> list[str]:
    """Its string literals, and the fixed parts of its f-strings."""
    return _texts(file.read_bytes())


def contents_digest(name: Path, contents: bytes) -> str:
    """Return a digest of a file's contents. Comments and docstrings do not count in a Python file."""
    return _parsed(contents).digest if name.suffix == ".py" else hashlib.sha256(contents).hexdigest()[:16]


def path_digest(path: Path) -> str:
    """Return a digest of a file, or of all that a folder holds."""
    if path.is_dir():
        return fingerprint({file.relative_to(path).as_posix(): path_digest(file) for file in files_in(path)})
    if path.suffix == ".py":
        return contents_digest(path, path.read_bytes())
    with path.open("rb") as opened:
        return hashlib.file_digest(opened, "sha256").hexdigest()[:16]


def files_digest(paths: Iterable[Path]) -> str:
    """Return one digest of all of these paths that exist."""
    return fingerprint([path_digest(path) for path in paths if path.exists()])


@cache
def _library_file(name: str) -> Path | None:
    """Return the file of a module, or of the module that holds a name. Our packages hold no code of their own."""
    path = LIBRARY.parent.joinpath(*name.split("."))
    candidates = (
        (path.with_suffix(".py"), path.parent.with_suffix(".py")) if path.parent.is_relative_to(LIBRARY) else ()
    )
    return next((file for file in candidates if file.is_file()), None)


@cache
def _library_imports(file: Path) -> list[Path]:
    return list(filter(None, map(_library_file, imports_of(file))))


def library_files(*modules: str, without: Iterable[str] = ()) -> list[Path]:
    """Return the files of these modules of the library, and of all of its modules that they import."""
    left_out = set(filter(None, map(_library_file, without)))
    found: set[Path] = set()
    waiting = list(filter(None, map(_library_file, modules)))
    while waiting:
        if (file := waiting.pop()) not in found | left_out:
            found.add(file)
            waiting += _library_imports(file)
    return sorted(found)


@cache
def library_digest(*modules: str) -> str:
    """Return a digest of the code of these modules, and of all of our modules that they import."""
    return files_digest(library_files(*modules))


@cache
def measuring_digest(*modules: str) -> str:
    """Return the digest of code that only measures. A test declares its metrics beside that, but no job uses them."""
    return files_digest(library_files(*modules, without=STATISTICS))
