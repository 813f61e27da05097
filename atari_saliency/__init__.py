"""Find out which saliency maps of an Atari agent are true. docs/python.md describes these names."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

# Work is spread over single-threaded processes. This must be set before NumPy loads.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("OMP_NUM_THREADS", "1")

if TYPE_CHECKING:
    from atari_saliency.api import (
        Agent,
        Batch,
        InputError,
        Ranking,
        draw_maps,
        explain,
        load_agent,
        rank,
        record_states,
        saliency_method,
    )

__version__ = "0.1.0"
__all__ = [
    "Agent",
    "Batch",
    "InputError",
    "Ranking",
    "draw_maps",
    "explain",
    "load_agent",
    "rank",
    "record_states",
    "saliency_method",
]


def __getattr__(name: str) -> Any:
    """Every stage and worker imports this package, and none of them needs the API's charts."""
    if name in __all__:
        return getattr(import_module("atari_saliency.api"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
