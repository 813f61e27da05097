"""Resolve `module:function` entries, the way built-in and users' code alike is named."""

import importlib
import re
from pathlib import Path
from typing import Any

from atari_saliency.core.errors import InputError, NotFoundError, one_line
from atari_saliency.core.locations import LIBRARY
from atari_saliency.core.own_code import search_working_folder, watch_own_code


def is_entry(source: object) -> bool:
    return isinstance(source, str) and bool(re.fullmatch(r"\w[\w.]*:\w+", source))


def is_own_entry(source: object) -> bool:
    return is_entry(source) and not str(source).startswith(f"{LIBRARY.name}.")


def resolve(entry: str) -> Any:
    """Anew at each call, since the user may have reloaded the module."""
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
    try:
        return importlib.import_module(name)
    except ImportError:
        package = name.partition(".")[0].replace("_", "-")
        raise InputError(f"{needed_for} needs the package {package}; run `pip install {package}`") from None


def local_source(entry: str) -> Path | None:
    """The file under the current folder that holds `entry`, or None if it is an installed module's."""
    stem = Path(*entry.partition(":")[0].split("."))
    return next((file for file in (stem.with_suffix(".py"), stem / "__init__.py") if file.is_file()), None)
