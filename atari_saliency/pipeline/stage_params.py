"""The part of params.yaml that each stage reads, as a file that `check` writes and the stage depends on.

DVC can only watch keys that exist, and an entry states only what differs from its defaults. Through these files
a stage also notices a key that is added, as by `dvc exp run -S +methods.lrp.settings.output=centred`.
"""

import json
from pathlib import Path

from atari_saliency.core.settings import Json
from atari_saliency.pipeline import paths


def stage_params(raw: Json) -> dict[Path, bytes]:
    """Each file's contents. They need no valid settings and no user's code, so any revision's can be worked out."""
    protocol = raw.get("protocol") or {}
    methods = {name: entry or {} for name, entry in (raw.get("methods") or {}).items()}
    used = {agent for entry in methods.values() for agent in entry.get("agents") or ()}
    files: dict[Path, Json] = {}
    for name in raw.get("agents") or {}:
        recorded = {"protocol": protocol, "recording": raw.get("recording") or {}}
        files[paths.stage_params("record", name)] = recorded if name in used else {}
    for name, entry in methods.items():
        method = {"method": entry.get("method") or name, "settings": entry.get("settings") or {}}
        files[paths.stage_params("saliency", name)] = method
        files[paths.stage_params("deletion", name)] = {
            **method,
            "protocol": protocol,
            "deletion": entry.get("deletion") or {},
        }
    return {path: json.dumps(values, sort_keys=True, default=str).encode() + b"\n" for path, values in files.items()}
