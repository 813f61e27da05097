"""Find a method by its built-in name, or by a user's `module:function` entry."""

from collections.abc import Mapping
from typing import Any

from atari_saliency.methods.interface import Method
from atari_saliency.methods.names import BUILT_IN, canonical


def find_method(name: str, settings: Mapping[str, Any] | None = None, where: str = "") -> Method:
    name = canonical(name)
    if name not in BUILT_IN:
        return Method(name, name, settings or {}, where)
    entry = f"atari_saliency.methods.{BUILT_IN[name].module}:{name}"
    return Method(name, entry, settings or {}, where, BUILT_IN[name].version)
