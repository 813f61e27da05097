"""The keys that joined format 1 of an agent's folder after its first release.

A folder that lacks one meant the value given here, whatever the setting's default may become. A folder is also written
without them while they have that value. So a model that is imported again keeps its checksum.
"""

from atari_saliency.core.settings import Json

LATER_GAME_KEYS: Json = {"all_actions": False}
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
        }
    },
}


def with_later_keys(stored: Json, later: Json) -> Json:
    complete = dict(stored)
    for key, meant in later.items():
        if not isinstance(meant, dict):
            complete.setdefault(key, meant)
        elif isinstance(stored.get(key), dict) and "env" not in stored[key]:
            complete[key] = with_later_keys(stored[key], meant)
    return complete


def without_later_keys(complete: Json, later: Json) -> Json:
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
