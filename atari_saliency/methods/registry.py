"""The built-in methods by name, their variants, and those that an agent gets by default.

Raise a method's version whenever its maps change; tests/evaluation/test_versions.py fails until you do.
"""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from atari_saliency.agents.spec import Access, Level
from atari_saliency.core.errors import unknown
from atari_saliency.core.own_code import is_entry
from atari_saliency.core.settings import Json
from atari_saliency.methods.interface import Method

CENTRED, USUAL = "_centred", "_usual"
SUFFIXES: dict[str, Json] = {CENTRED: {"output": "centred"}, USUAL: {"baseline": "usual"}}
"""A built-in method's name may end in these, in this order. Each stands for a setting."""
CHEAP: dict[str, Json] = {
    "vanilla_gradients": {},
    "guided_backprop": {},
    "guided_backprop_centred": {},
    "gradcam": {},
    "guided_gradcam": {},
    "lrp": {},
    "layercam": {},
    "deeplift_centred": {},
    "deeplift_centred_usual": {},
    "verified_gradients": {},
    "integrated_gradients_centred": {"steps": 16},
    "integrated_gradients_centred_usual": {"steps": 16},
    "smoothgrad": {"copies": 8},
    "attention": {},
    "attention_rollout": {},
    "gradient_rollout": {},
}
FOR_BLACK_BOXES: dict[str, Json] = {"occlusion": {}, "sarfa": {"stride": 8}, "rise": {"masks": 256}}
FOR_VECTORS: dict[str, Json] = {"occlusion_centred": {}, "occlusion_centred_usual": {}}
"""On a vector, occlusion costs one pass a feature."""


class BuiltIn(NamedTuple):
    """Where a built-in method is defined, its version, and the environments on which we tuned it."""

    module: str
    version: int = 1
    tuned_on: tuple[str, ...] = ()
    """The environments on which we chose its design by our own tests. A verdict also ranks it without them."""


BUILT_IN = {
    "vanilla_gradients": BuiltIn("gradients"),
    "smoothgrad": BuiltIn("gradients"),
    "guided_backprop": BuiltIn("gradients"),
    "deconvnet": BuiltIn("gradients"),
    "gradcam": BuiltIn("gradcam"),
    "guided_gradcam": BuiltIn("gradcam"),
    "layercam": BuiltIn("gradcam"),
    "lrp": BuiltIn("lrp"),
    "lime_quickshift": BuiltIn("lime"),
    "lime_felzenszwalb": BuiltIn("lime"),
    "rise": BuiltIn("rise"),
    "greydanus": BuiltIn("blur_probe"),
    "iyer": BuiltIn("blur_probe"),
    "sarfa": BuiltIn("blur_probe"),
    "advantage": BuiltIn("blur_probe"),
    "integrated_gradients": BuiltIn("path_integrals"),
    "gradient_shap": BuiltIn("path_integrals"),
    "occlusion": BuiltIn("occlusion"),
    "fusion": BuiltIn("fusion"),
    "deeplift": BuiltIn("deeplift"),
    "hsic": BuiltIn("hsic"),
    "object_shapley": BuiltIn("object_shapley"),
    "extremal_perturbation": BuiltIn("extremal_perturbation"),
    "learned_mask": BuiltIn("learned_mask"),
    "verified_gradients": BuiltIn("verified_gradients", version=2, tuned_on=("breakout", "space_invaders")),
    "attention": BuiltIn("attention"),
    "attention_rollout": BuiltIn("attention"),
    "gradient_rollout": BuiltIn("attention"),
    "random": BuiltIn("controls"),
    "random_foreground": BuiltIn("controls"),
    "motion": BuiltIn("controls"),
    "edges": BuiltIn("controls"),
    "baseline_distance": BuiltIn("controls"),
}
METHOD_VERSIONS = {name: method.version for name, method in BUILT_IN.items()}
CONTROLS = tuple(name for name, method in BUILT_IN.items() if method.module == "controls")


def canonical(name: str) -> str:
    """Return a built-in method's name, however it is capitalised or hyphenated, or a `module:function` entry."""
    if is_entry(name):
        return name
    by_letters = {known.replace("_", ""): known for known in BUILT_IN}
    try:
        return by_letters[re.sub(r"[ _-]", "", name.lower())]
    except KeyError:
        raise unknown("method", name, BUILT_IN) from None


def find_method(name: str, settings: Mapping[str, Any] | None = None, where: str = "") -> Method:
    """Return the built-in method or the `module:function` of this name, with these settings."""
    name = canonical(name)
    if name not in BUILT_IN:
        return Method(name, name, settings or {}, where)
    entry = f"atari_saliency.methods.{BUILT_IN[name].module}:{name}"
    return Method(name, entry, settings or {}, where, BUILT_IN[name].version)


def _with_suffixes(name: str) -> tuple[str, list[str]]:
    """Split a name such as `deeplift_centred_usual` into the method's own name and its suffixes."""
    suffixes: list[str] = []
    for suffix in reversed(SUFFIXES):
        if not is_entry(name) and name.lower().endswith(suffix):
            name = name[: -len(suffix)]
            suffixes.insert(0, suffix)
    return canonical(name), suffixes


def variant_name(name: str) -> str:
    """Return the usual spelling of a method's name, with any suffixes."""
    method, suffixes = _with_suffixes(name)
    return method + "".join(suffixes)


def find_variant(name: str, settings: Mapping[str, Any]) -> Method:
    """Find a method as `find_method` does, where the name may also end in suffixes that stand for settings."""
    method, suffixes = _with_suffixes(name)
    implied = {key: value for suffix in suffixes for key, value in SUFFIXES[suffix].items()}
    return find_method(method, {**settings, **implied})


def assessed_by_default(access: Access) -> dict[str, tuple[str, Json]]:
    """Return the methods that `assess` takes by default, of those that fit the agent."""
    controls: dict[str, Json] = {name: {} for name in CONTROLS}
    chosen = (FOR_BLACK_BOXES if access.level == Level.OUTPUTS else CHEAP) | controls
    if access.environment.layout.is_vector:
        chosen = FOR_VECTORS | chosen
    if access.environment.is_continuous:
        # There every output is centred, and both forms would give the same maps.
        chosen = {name: settings for name, settings in chosen.items() if name + CENTRED not in chosen}
    return {name: (name, given) for name, given in chosen.items() if not find_variant(name, given).misfit(access)}


def watched_by_default(access: Access) -> dict[str, tuple[str, Json]]:
    """Return the best method that the agent allows and that is quick enough for a whole episode."""
    best_first = ("deeplift_centred", "verified_gradients", "occlusion_centred")
    name = next(name for name in best_first if not find_variant(name, {}).misfit(access))
    return {name: (name, {"baseline": "usual"})}
