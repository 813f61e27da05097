"""Stored results of earlier formats, turned into today's as they are read. Nothing is played again."""

from atari_saliency.core.settings import Json


def _hiding_with_black(method: str, settings: Json) -> Json:
    """In release 0.1, RISE and LIME had no other way to hide."""
    if method in ("rise", "lime_quickshift", "lime_felzenszwalb"):
        return {**settings, "hide_with": "black"}
    if method == "fusion":
        for part in ("first", "second"):
            if own := _hiding_with_black(settings[part], settings[f"{part}_settings"] or {}):
                settings = {**settings, f"{part}_settings": own}
    return settings


def row_from_format_1(stored: Json) -> Json:
    """A row or an agent's baselines. Format 1 had no provenance of its own, and no digests of users' code."""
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
