"""The part of params.yaml that each stage reads, as a file that `check` writes and the stage depends on.

DVC can only watch keys that exist, and an entry states only what differs from its defaults. Through these files
a stage also notices a key that is added, as by `dvc exp run -S +methods.lrp.settings.output=centred`.
"""

import json
from pathlib import Path

from atari_saliency.core.settings import Json
from atari_saliency.pipeline import paths

TEST_KEYS = ("protocol", "assessment")
"""The keys of an agent's entry that say how it is tested, and so do not concern its making."""


def stage_params(raw: Json) -> dict[Path, bytes]:
    """Each file's contents. They need no valid settings and no user's code, so any revision's can be worked out."""
    agents = {name: entry or {} for name, entry in (raw.get("agents") or {}).items()}
    methods = {name: entry or {} for name, entry in (raw.get("methods") or {}).items()}
    plan = dict(raw.get("assessment") or {})
    assessed = plan.pop("agents", None) or ()
    played = {name: entry["agents"] for name, entry in methods.items() if entry.get("agents")}
    identities = {
        name: {"method": entry.get("method") or name, "settings": entry.get("settings") or {}}
        for name, entry in methods.items()
    }
    files: dict[Path, object] = {}
    for name, entry in agents.items():
        files[paths.stage_params("train", name)] = {key: value for key, value in entry.items() if key not in TEST_KEYS}
        protocol = {**(raw.get("protocol") or {}), **(entry.get("protocol") or {})}
        is_used = any(name in listed for listed in played.values())
        files[paths.stage_params("record", name)] = [protocol, raw.get("recording") or {}] if is_used else None
    for name, entry in methods.items():
        files[paths.stage_params("saliency", name)] = identities[name]
        files[paths.stage_params("deletion", name)] = [identities[name], entry.get("deletion") or {}]
    assessments = {}
    for agent in assessed:
        games = {name: _assessed_games(entry, agent) for name, entry in methods.items()}
        own_plan = {**plan, **(agents.get(agent, {}).get("assessment") or {})}
        assessments[agent] = [own_plan, {name: [identities[name], own] for name, own in games.items() if own != 0}]
        files[paths.stage_params("assess", agent)] = assessments[agent]
    files[paths.stage_params("verdict", "all")] = [raw.get("verdict") or {}, played, assessments]
    return {path: json.dumps(values, sort_keys=True, default=str).encode() + b"\n" for path, values in files.items()}


def _assessed_games(entry: Json, agent: str) -> object:
    games = (entry.get("assessment") or {}).get("games")
    return games.get(agent) if isinstance(games, dict) else games
