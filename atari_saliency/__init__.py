"""Find out what an agent depends on, and which maps of it are true. docs/python.md describes these names."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from atari_saliency.api import (
        Agent,
        Audit,
        Batch,
        InputError,
        Ranking,
        RecordedStates,
        WatchedGame,
        assess,
        audit,
        draw_maps,
        explain,
        load_agent,
        load_audit,
        output_weights,
        rank,
        record_states,
        saliency_method,
        watch,
    )
    from atari_saliency.environments.gym.resampling import ResampleObservation
    from atari_saliency.pipeline.stage import run_stage

__version__ = "0.3.0"
__all__ = [
    "Agent",
    "Audit",
    "Batch",
    "InputError",
    "Ranking",
    "RecordedStates",
    "ResampleObservation",
    "WatchedGame",
    "assess",
    "audit",
    "draw_maps",
    "explain",
    "load_agent",
    "load_audit",
    "output_weights",
    "rank",
    "record_states",
    "run_stage",
    "saliency_method",
    "watch",
]
_OUTSIDE_THE_API = {"run_stage": "pipeline.stage", "ResampleObservation": "environments.gym.resampling"}


def __getattr__(name: str) -> Any:
    """Every stage and worker imports this package, and none of them needs the API's charts."""
    if name in __all__:
        module = _OUTSIDE_THE_API.get(name, "api")
        return getattr(import_module(f"atari_saliency.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
