"""Stored results of earlier formats, turned into today's as they are read. Nothing is played again."""

from atari_saliency.core.settings import Json
from atari_saliency.evaluation.closed_loop.protocol import NAME
from atari_saliency.evaluation.results import BEFORE_FILLS, with_listed_files, with_versions


def _hiding_with_black(method: str, settings: Json) -> Json:
    """In release 0.1, RISE and LIME had no other way to hide."""
    if method in ("rise", "lime_quickshift", "lime_felzenszwalb"):
        return {**settings, "hide_with": "black"}
    if method == "fusion":
        for part in ("first", "second"):
            if own := _hiding_with_black(settings[part], settings[f"{part}_settings"] or {}):
                settings = {**settings, f"{part}_settings": own}
    return settings


def from_format_1(stored: Json) -> Json:
    """A result or an agent's baselines. Format 1 had no provenance of its own, and no digests of users' code."""
    about = dict(stored["about"])
    agent = {"checksum": about.pop("agent_checksum")}
    if "method" not in about:
        return {**stored, "format": 2, "about": {**about, "agent": agent}}
    protocol = about.pop("protocol")
    name = about.pop("method")
    about["provenance"] = {
        "agent": agent,
        "method": {"name": name, "settings": _hiding_with_black(name, about.pop("settings"))},
        "protocol": protocol,
        "plan": about.pop("plan", {"games": protocol["games"]}),
    }
    return {**stored, "format": 2, "about": about}


def from_format_2(stored: Json) -> Json:
    """Format 2 had no versions, and did not list the user's files. It had one fill, and counted any change."""
    about = dict(stored["about"])
    if "provenance" in about:
        about["provenance"] = with_versions(about["provenance"], [NAME])
        about["provenance"]["protocol"] = about["provenance"]["protocol"] | BEFORE_FILLS["protocol"]
    else:
        about["agent"] = with_listed_files(about["agent"])
    return {**stored, "format": 3, "about": about}
