"""The one place that upgrades stored data as it is read. Nothing is measured again, and no file is rewritten."""

import re
from typing import Any

import numpy as np

from atari_saliency.core.seeds import state_seeds
from atari_saliency.core.settings import Json

RECORD_KEYS_OF_FORMAT_1 = {
    "States": {"games": "episodes"},
    "Reference": {"donors": "resampled", "standing": "against_random"},
    "Examples": {"twins": "marked"},
}
"""By the type of a record, the keys that have other names since."""
FUSED = {"first": "lrp", "second": "rise"}
UNLISTED = "(not listed)"
"""Stands among the files of a result from before they were listed. Nothing can show that such code is the same."""
BEFORE_FILLS: dict[str, Json] = {
    "protocol": {"fill": "grey", "merge_actions": False},
    "assessment": {"fills": ["grey"], "merge_actions": False},
}
"""These settings, by section of params.yaml, say how results were measured before it had such keys."""
LATER_GAME_KEYS: Json = {"all_actions": False}
"""These keys joined format 1 of an agent's folder later. A folder that lacks one meant the value given here, whatever
the default may become. A folder is also written without them while they have it, and so keeps its checksum."""
LATER_DESCRIPTION_KEYS: Json = {
    "spec": {"game": LATER_GAME_KEYS, "forget_at_lost_life": False, "usual_action": [], "has_value": True},
    "model": {
        "signature": {
            "frames_place": 0,
            "mask": None,
            "outputs": None,
            "probabilities": False,
            "packing": "apart",
            "memory_shapes": [],
            "vector_places": [],
            "one_at_a_time": False,
            "casts_inputs": False,
        }
    },
}


def upgraded_record(kind: str, record: Any, arrays: dict[str, np.ndarray]) -> Any:
    """Return the JSON of a record of format 1 in today's format. Any array that it gains is added to `arrays`."""
    if kind == "Shown" and isinstance(record, list):
        return {"examples": record}
    if renamed := RECORD_KEYS_OF_FORMAT_1.get(kind):
        record = {renamed.get(key, key): value for key, value in record.items()}
    if kind == "States":
        arrays["seeds"] = state_seeds(arrays[record["episodes"]], arrays[record["steps"]])
        record["seeds"] = "seeds"
    return record


def with_later_keys(stored: Json, later: Json) -> Json:
    """Add the keys that a later release brought, with the values that their absence meant."""
    complete = dict(stored)
    for key, meant in later.items():
        if not isinstance(meant, dict):
            complete.setdefault(key, meant)
        elif isinstance(stored.get(key), dict) and not {"env", "data"} & stored[key].keys():
            complete[key] = with_later_keys(stored[key], meant)
    return complete


def without_later_keys(complete: Json, later: Json) -> Json:
    """Leave out the later keys that have their old meaning, so that a stored file keeps its checksum."""
    return {
        key: without_later_keys(value, later[key]) if isinstance(later.get(key), dict) else value
        for key, value in complete.items()
        if key not in later or isinstance(later[key], dict) or value != later[key]
    }


def with_memory_shapes(signature: Json) -> Json:
    """Release 0.2 gave, for each memory of a PyTorch module, only the length of the axis before its batch."""
    current = dict(signature)
    if layers := current.pop("memory_layers", None):
        pairs = zip(layers, current["memories"], strict=True)
        current["memory_shapes"] = [(depth, -1, length // depth) if depth else (-1, length) for depth, length in pairs]
    return current


def _hiding_with_black(method: str, settings: Json) -> Json:
    """In release 0.1, RISE and LIME had no other way to hide."""
    if method in ("rise", "lime_quickshift", "lime_felzenszwalb"):
        return {**settings, "hide_with": "black"}
    if method == "fusion":
        for part in ("first", "second"):
            if upgraded := _hiding_with_black(settings[part], settings[f"{part}_settings"] or {}):
                settings = {**settings, f"{part}_settings": upgraded}
    return settings


def _closed_loop_of_format_1(about: Json) -> Json:
    """Format 1 had no provenance of its own, and no digests of users' code. An agent's baselines have no method."""
    agent = {"checksum": about.pop("agent_checksum")}
    if "method" not in about:
        return {**about, "agent": agent}
    protocol = about.pop("protocol")
    name = about.pop("method")
    method = {"name": name, "settings": _hiding_with_black(name, about.pop("settings"))}
    plan = about.pop("plan", {"games": protocol["games"]})
    return {**about, "provenance": {"agent": agent, "method": method, "protocol": protocol, "plan": plan}}


def _with_listed_files(identity: Json) -> Json:
    """One digest once stood for all of the user's files behind an agent or a method."""
    code = identity.pop("code", None)
    return {**identity, "files": {UNLISTED: code} if code else {}}


def _built_in_parts(name: str, settings: Json) -> list[str]:
    if name != "fusion":
        return [] if ":" in name else [re.sub("[ -]", "_", name.lower())]
    parts = [(settings.get(key, usual), settings.get(f"{key}_settings") or {}) for key, usual in FUSED.items()]
    return [name, *(inner for part in parts for inner in _built_in_parts(*part))]


def _with_versions(about: Json, tests: list[str], settings: str, section: str) -> Json:
    """Before there were versions, each was the first. There was also one fill, and any change of action counted."""
    if "provenance" not in about:
        return {**about, "agent": _with_listed_files(about["agent"])}
    provenance = about["provenance"]
    method = provenance["method"] = _with_listed_files(provenance["method"])
    method["versions"] = dict.fromkeys(_built_in_parts(method["name"], method["settings"]), 1)
    if method["name"] in ("gradcam", "guided_gradcam"):
        method["settings"]["layer"] = -1
    provenance["agent"] = _with_listed_files(provenance["agent"])
    provenance["versions"] = dict.fromkeys(tests, 1)
    provenance[settings] |= BEFORE_FILLS[section]
    return about


def upgraded_result(folder: str, found: object, about: Json) -> Json:
    """Return the `about` of a result in today's format, from that of the format `found`.

    `folder` tells the kind of result. The formats that are not named here only added optional keys.
    """
    if folder == "games" and found == 1:
        about = _closed_loop_of_format_1(about)
    if folder == "games" and found in (1, 2):
        return _with_versions(about, ["closed_loop"], "protocol", "protocol")
    if folder == "assessments" and found == 1:
        return _with_versions(about, ["decisions", "twins", "trust"], "plan", "assessment")
    return about
