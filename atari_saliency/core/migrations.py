"""The one place that upgrades stored data as it is read. Nothing is measured again, and no file is rewritten."""

from typing import Any

import numpy as np

from atari_saliency.core.seeds import state_seeds

RECORD_KEYS_OF_FORMAT_1 = {
    "States": {"games": "episodes"},
    "Reference": {"donors": "resampled", "standing": "against_random"},
    "Examples": {"twins": "marked"},
}
"""By the type of a record, the keys that have other names since."""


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
