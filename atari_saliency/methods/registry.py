"""The names of the built-in methods. A user's own method is a `module:function` entry like these."""

import re
from collections.abc import Mapping
from typing import Any

from atari_saliency.entries import is_entry, resolve
from atari_saliency.errors import unknown
from atari_saliency.methods.interface import Method

_FAMILIES = {
    "gradients": ("vanilla_gradients", "smoothgrad", "guided_backprop"),
    "gradcam": ("gradcam", "guided_gradcam"),
    "lrp": ("lrp",),
    "lime": ("lime_quickshift", "lime_felzenszwalb"),
    "rise": ("rise",),
    "blur_probe": ("greydanus", "iyer", "sarfa", "advantage"),
    "paths": ("integrated_gradients", "gradient_shap"),
    "occlusion": ("occlusion",),
    "fusion": ("fusion",),
    "controls": ("random", "random_foreground", "motion"),
}
BUILT_IN = {name: f"atari_saliency.methods.{file}:{name}" for file, names in _FAMILIES.items() for name in names}
CONTROLS = _FAMILIES["controls"]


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
    return Method(name, resolve(BUILT_IN.get(name, name)), settings or {}, where)
