"""The keys that joined format 1 of an agent's folder after its first release.

A folder that lacks one meant the value given here, whatever the setting's default may become. A folder is also written
without them while they have that value. So a model that is imported again keeps its checksum.
"""

from atari_saliency.core.settings import Json

LATER_GAME_KEYS: Json = {"all_actions": False}
LATER_DESCRIPTION_KEYS: Json = {
    "spec": {"game": LATER_GAME_KEYS, "forget_at_lost_life": False},
    "model": {
        "signature": {
            "frames_place": 0,
            "mask": None,
            "outputs": None,
            "probabilities": False,
            "packing": "apart",
            "memory_layers": [],
        }
    },
}


def with_later_keys(stored: Json, later: Json) -> Json:
    complete = dict(stored)
    for key, meant in later.items():
        if not isinstance(meant, dict):
            complete.setdefault(key, meant)
        elif isinstance(stored.get(key), dict):
            complete[key] = with_later_keys(stored[key], meant)
    return complete


def without_later_keys(complete: Json, later: Json) -> Json:
    return {
        key: without_later_keys(value, later[key]) if isinstance(later.get(key), dict) else value
        for key, value in complete.items()
        if key not in later or isinstance(later[key], dict) or value != later[key]
    }
