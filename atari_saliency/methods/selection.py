"""Variants by name, and the methods that an agent is assessed with unless the user chooses."""

from collections.abc import Mapping
from typing import Any

from atari_saliency.agents.spec import Access, Level
from atari_saliency.core.plugins import is_entry
from atari_saliency.core.settings import Json
from atari_saliency.methods.interface import Method
from atari_saliency.methods.names import CONTROLS, canonical
from atari_saliency.methods.registry import find_method

CENTRED = "_centred"
CHEAP: dict[str, Json] = {
    "vanilla_gradients": {},
    "guided_backprop": {},
    "guided_backprop_centred": {},
    "gradcam": {},
    "guided_gradcam": {},
    "lrp": {},
    "layercam": {},
    "deeplift_centred": {},
    "verified_gradients": {},
    "integrated_gradients_centred": {"steps": 16},
    "smoothgrad": {"copies": 8},
}
FOR_BLACK_BOXES: dict[str, Json] = {"occlusion": {}, "sarfa": {"stride": 8}, "rise": {"masks": 256}}


def variant_name(name: str) -> str:
    """`NAME_centred` stands for a built-in method with `output: centred`."""
    if not is_entry(name) and name.lower().endswith(CENTRED):
        return canonical(name[: -len(CENTRED)]) + CENTRED
    return canonical(name)


def find_variant(name: str, settings: Mapping[str, Any]) -> Method:
    name = variant_name(name)
    if not is_entry(name) and name.endswith(CENTRED):
        return find_method(name.removesuffix(CENTRED), {**settings, "output": "centred"})
    return find_method(name, settings)


def assessed_by_default(access: Access) -> dict[str, tuple[str, Json]]:
    controls: dict[str, Json] = {name: {} for name in CONTROLS}
    chosen = (FOR_BLACK_BOXES if access.level == Level.OUTPUTS else CHEAP) | controls
    if access.environment.is_continuous:
        # There every output is centred, and both forms would give the same maps.
        chosen = {name: settings for name, settings in chosen.items() if name + CENTRED not in chosen}
    return {name: (name, own) for name, own in chosen.items() if not find_variant(name, own).misfit(access)}


def watched_by_default(level: Level) -> dict[str, tuple[str, Json]]:
    """The best that is quick enough for a whole game, of those that the agent allows. It leaves scenery alone."""
    name = {Level.LAYERS: "deeplift_centred", Level.OUTPUTS: "occlusion_centred"}.get(level, "verified_gradients")
    return {name: (name, {"baseline": "usual"})}
