"""Where files lie and may be written, with atomic writes and checked reads of the stored formats."""

import csv
import glob
import gzip
import hashlib
import io
import json
import lzma
import os
import re
import shutil
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stdout, suppress
from pathlib import Path
from typing import IO, Any

import numpy as np

from atari_saliency.core.errors import InputError, one_line
from atari_saliency.core.processes import is_alive

LIBRARY = Path(__file__).resolve().parents[1]
TEMPLATE = LIBRARY / "template" if (LIBRARY / "template").is_dir() else LIBRARY.parent
"""The stages, presets and shipped agents: inside an installed wheel, or around the library in a checkout."""
SHIPPED_AGENTS = TEMPLATE / "models/pretrained"
DAMAGED_ARCHIVE = (OSError, EOFError, ValueError, KeyError, zipfile.BadZipFile, zlib.error, lzma.LZMAError)
LARGEST_FILE = 4 << 30
LARGEST_UNPACKED = 8 << 30
PARTIAL = ".partial-"
SIGNATURE = "Written by `atari-saliency"
"""The pages, charts and tables that we write hold these words, and then their command's name."""


def refuse_oversized(path: Path) -> None:
    """Refuse a user's file that is missing or far beyond real use, before anything reads it."""
    if path.is_dir():
        raise InputError(f"{path} is a folder; name a file")
    if not path.is_file():
        raise InputError(f"there is no file {path}; check the path")
    if path.stat().st_size > LARGEST_FILE:
        raise InputError(f"{path} is above the limit of {LARGEST_FILE >> 30} GB for a file; use a smaller one")
    if zipfile.is_zipfile(path):
        with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > LARGEST_UNPACKED:
                raise InputError(f"{path} unpacks to above the limit of {LARGEST_UNPACKED >> 30} GB; use a smaller one")


def remove(path: Path) -> None:
    """Remove a file or a whole folder, if it exists."""
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path for a file or folder that takes the place of `path` once it is whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f"{PARTIAL}{os.getpid()}-{path.name}")
    _remove_abandoned(path)
    try:
        yield scratch
        if scratch.is_dir():
            remove(path)
        scratch.replace(path)
    except OSError as error:
        # A full disk's error names no file.
        error.filename = error.filename or str(path)
        raise
    finally:
        remove(scratch)


def _remove_abandoned(path: Path) -> None:
    """Remove what killed processes left of `path`."""
    for scratch in path.parent.glob(f"{PARTIAL}*-{glob.escape(path.name)}"):
        writer = scratch.name.removeprefix(PARTIAL).partition("-")[0]
        if writer.isdecimal() and (int(writer) == os.getpid() or not is_alive(int(writer))):
            remove(scratch)


def write_bytes(path: Path, data: bytes) -> None:
    """Write the file so that a reader sees either the old contents or all of the new ones."""
    with replacing(path) as scratch:
        scratch.write_bytes(data)


def write_text(path: Path, text: str) -> None:
    """Write UTF-8 text, as `write_bytes` does."""
    write_bytes(path, text.encode())


def write_json(path: Path, value: Any) -> None:
    """Write JSON, as `write_bytes` does. NaN and infinity are refused."""
    write_text(path, json.dumps(value, indent=1, allow_nan=False, ensure_ascii=False) + "\n")


def read_json(path: Path, fix: str) -> Any:
    """Read a JSON file, which may be compressed. If that fails, the error ends with `fix`."""
    try:
        contents = path.read_bytes()
        return json.loads(gzip.decompress(contents) if path.suffix == ".gz" else contents)
    except (OSError, EOFError, ValueError, zlib.error) as error:
        raise InputError(f"cannot read {path} ({one_line(error)}); {fix}") from None


def _csv_cell(value: Any) -> Any:
    """A spreadsheet takes a cell that begins like a formula for one, unless an apostrophe stands before it."""
    is_formula = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{value}" if is_formula and not re.fullmatch(r"-[\d.]+(e[-+]\d+)?", value) else rounded(value)


def csv_text(columns: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> str:
    """Return these columns of the rows as the text of a CSV file."""
    text = io.StringIO()
    writer = csv.DictWriter(text, columns, lineterminator="\n", extrasaction="ignore")
    writer.writeheader()
    writer.writerows({key: _csv_cell(value) for key, value in row.items()} for row in rows)
    return text.getvalue()


def write_csv(path: Path, columns: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> None:
    """Write these columns of the rows as a CSV file."""
    write_text(path, csv_text(columns, rows))


def read_csv(path: Path) -> list[dict[str, str]]:
    """Return the rows of a CSV file, each by its columns' names."""
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def rounded(value: Any) -> Any:
    """Round floats, however deeply they are nested, to six significant digits."""
    if isinstance(value, float | np.floating):
        return float(f"{value:.6g}") + 0.0
    if isinstance(value, dict):
        return {key: rounded(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [rounded(item) for item in value]
    return value


def pack_arrays(target: Path | IO[bytes], arrays: Mapping[str, Any], tight: bool = False) -> None:
    """Write an .npz archive without dates. `tight` compresses slowly and well, for files that are committed."""
    with zipfile.ZipFile(target, "w", zipfile.ZIP_LZMA if tight else zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as entry:
                np.lib.format.write_array(entry, np.asarray(array), allow_pickle=False)


def write_arrays(path: Path, version: int, arrays: Mapping[str, Any]) -> None:
    """Write an .npz archive that states the version of its format."""
    with replacing(path) as scratch:
        pack_arrays(scratch, {"format": version, **arrays})


def read_arrays(path: Path, version: int, fix: str) -> dict[str, np.ndarray]:
    """Read what `write_arrays` wrote, and refuse a later format. If the file is damaged, the error ends with `fix`."""
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
            arrays = dict(archive)
        found = int(arrays.pop("format"))
    except DAMAGED_ARCHIVE as error:
        raise InputError(f"{path} is missing, cut or damaged ({one_line(error)}); {fix}") from None
    check_version(path, found, version)
    return arrays


def check_version(path: Path, found: object, version: int) -> None:
    """Refuse a file of a later release. Every format up to `version` can be read."""
    if found not in range(1, version + 1):
        raise InputError(f"{path} has format {found}, and this release reads format {version}; upgrade atari-saliency")


def checksum(*paths: Path) -> str:
    """Return the SHA-256 of the files' bytes, one file after the other."""
    digest = hashlib.sha256()
    for path in paths:
        digest.update(path.read_bytes())
    return digest.hexdigest()


def files_in(path: Path) -> list[Path]:
    """Return the file itself, or all files under the folder."""
    inside = sorted(path.rglob("*")) if path.is_dir() else [path]
    return [file for file in inside if file.is_file() and "__pycache__" not in file.parts]


def array_digest(*arrays: np.ndarray) -> str:
    """Return a short digest of the arrays' types, shapes and values."""
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(f"{array.dtype}{array.shape}".encode())
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()[:16]


def fingerprint(value: Any) -> str:
    """Return a short key for anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def refuse_bad_output(path: Path, suffixes: Sequence[str], inputs: Iterable[object] = ()) -> None:
    """Refuse a file that the user named if it has another suffix, cannot be written, or lies among `inputs`."""
    if path.is_dir() or path.suffix.lower() not in suffixes:
        raise InputError(f"cannot write {path}; name a file that ends in {' or '.join(suffixes)}")
    for source in (Path(str(each)) for each in inputs if each):
        if path.exists() and source.exists() and (path.samefile(source) or source.resolve() in path.resolve().parents):
            raise InputError(f"{path} is one of this command's inputs; name another file")
    refuse_unwritable(path)


def refuse_unwritable(path: Path) -> None:
    """Refuse a path that we could not write, before any work is spent on it."""
    folder = next(parent for parent in path.absolute().parents if os.path.lexists(parent))
    try:
        with tempfile.TemporaryFile(dir=folder):
            pass
    except OSError as error:
        raise InputError(f"cannot write {path} ({folder.name}: {error.strerror}); name another place") from None


def refuse_foreign_files(*paths: Path) -> None:
    """Refuse to replace a file that the user did not name, unless it is our own earlier output."""
    for path in paths:
        if path.is_dir() or (path.exists() and SIGNATURE.encode() not in path.read_bytes()):
            raise InputError(f"{path} exists, and does not say that atari-saliency wrote it; move or delete it first")


@contextmanager
def prints_to_stderr() -> Iterator[None]:
    """Keep what a user's code prints, here or in a worker, out of a result that a program reads."""
    sys.stdout.flush()
    original = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        os.dup2(original, 1)
        os.close(original)
