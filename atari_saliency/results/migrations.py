"""Stored results of earlier formats, turned into today's as they are read. Nothing is played again."""

from atari_saliency.core.settings import Json


def row_from_format_1(stored: Json) -> Json:
    """A row or an agent's baselines. Format 1 had no provenance of its own, and no digests of users' code."""
    about = dict(stored["about"])
    agent = {"checksum": about.pop("agent_checksum")}
    if "method" not in about:
        return {**stored, "format": 2, "about": {**about, "agent": agent}}
    protocol = about.pop("protocol")
    about["provenance"] = {
        "agent": agent,
        "method": {"name": about.pop("method"), "settings": about.pop("settings")},
        "protocol": protocol,
        "plan": about.pop("plan", {"games": protocol["games"]}),
    }
    return {**stored, "format": 2, "about": about}
