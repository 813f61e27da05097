"""The built-in methods by name.

Raise a method's version whenever its maps change; tests/test_versions.py fails until you do.
"""

import re
from typing import NamedTuple

from atari_saliency.core.errors import unknown
from atari_saliency.core.plugins import is_entry


class BuiltIn(NamedTuple):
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
    "random": BuiltIn("controls"),
    "random_foreground": BuiltIn("controls"),
    "motion": BuiltIn("controls"),
    "edges": BuiltIn("controls"),
}
CONTROLS = tuple(name for name, method in BUILT_IN.items() if method.module == "controls")


def canonical(name: str) -> str:
    """A built-in method's name, however it is capitalised or hyphenated, or a `module:function` entry."""
    if is_entry(name):
        return name
    by_letters = {known.replace("_", ""): known for known in BUILT_IN}
    try:
        return by_letters[re.sub(r"[ _-]", "", name.lower())]
    except KeyError:
        raise unknown("method", name, BUILT_IN) from None
