"""Find out what an agent depends on, and which maps of it are true. docs/python.md describes these names."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from atari_saliency.agents.agent import Agent
    from atari_saliency.api import Ranking, assess, audit, draw_maps, explain, load_agent, rank, record_states, watch
    from atari_saliency.core.errors import InputError
    from atari_saliency.environments.gym.resampling import ResampleObservation
    from atari_saliency.environments.states import Batch, RecordedStates
    from atari_saliency.methods.interface import output_weights, saliency_method
    from atari_saliency.pipeline.stage import run_stage
    from atari_saliency.reports.audit.outcome import Audit, load_audit
    from atari_saliency.reports.episode.watched import WatchedGame

__version__ = "0.3.0"
_NAMES_BY_MODULE = {
    "agents.agent": ("Agent",),
    "api": ("Ranking", "assess", "audit", "draw_maps", "explain", "load_agent", "rank", "record_states", "watch"),
    "core.errors": ("InputError",),
    "environments.gym.resampling": ("ResampleObservation",),
    "environments.states": ("Batch", "RecordedStates"),
    "methods.interface": ("output_weights", "saliency_method"),
    "pipeline.stage": ("run_stage",),
    "reports.audit.outcome": ("Audit", "load_audit"),
    "reports.episode.watched": ("WatchedGame",),
}
__all__ = sorted(name for names in _NAMES_BY_MODULE.values() for name in names)


def __getattr__(name: str) -> Any:
    """Import a name on first use. Every stage and worker imports this package, and needs little of it."""
    for module, names in _NAMES_BY_MODULE.items():
        if name in names:
            return getattr(import_module(f"atari_saliency.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
