"""Find a method by its built-in name, or by a user's `module:function` entry."""

import re
from collections.abc import Mapping
from typing import Any

from atari_saliency.core.errors import unknown
from atari_saliency.core.plugins import is_entry
from atari_saliency.methods.interface import Method
from atari_saliency.methods.names import BUILT_IN


def canonical(name: str) -> str:
    """A built-in method's name, however it is capitalised or hyphenated, or a `module:function` entry."""
    if is_entry(name):
        return name
    by_letters = {known.replace("_", ""): known for known in BUILT_IN}
    try:
        return by_letters[re.sub(r"[ _-]", "", name.lower())]
    except KeyError:
        raise unknown("method", name, BUILT_IN) from None


def find_method(name: str, settings: Mapping[str, Any] | None = None, where: str = "") -> Method:
    name = canonical(name)
    return Method(name, BUILT_IN.get(name, name), settings or {}, where)
