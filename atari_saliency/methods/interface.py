"""What a saliency method is: a function from an agent and a Batch to raw float32 maps (N, H, W).

A method's keyword parameters are its settings: their annotations and defaults validate params.yaml.
"""

import inspect
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, fields
from typing import Any, Literal, TypeVar, get_type_hints

import numpy as np
from pydantic import create_model

from atari_saliency.agents.agent import Agent
from atari_saliency.agents.spec import Level
from atari_saliency.errors import InputError, Settings, unknown
from atari_saliency.runtime import Tensor, tf

CHUNK = 32
"""Observations per network call: enough to fill the processor, few enough to stay in its cache."""

Output = Literal["score", "centred"]
Function = TypeVar("Function", bound=Callable[..., Any])


@dataclass(frozen=True)
class Batch:
    """The states to explain. A map may depend on its own state's entries only."""

    observations: np.ndarray
    """uint8 (N, H, W, frames), oldest frame first."""
    previous: np.ndarray
    """uint8 (N, H, W): the frame before each observation's newest one."""
    memories: np.ndarray
    actions: np.ndarray
    """The actions to explain."""
    seeds: np.ndarray
    """One per state, the source of all of a method's randomness."""

    def __len__(self) -> int:
        return len(self.observations)

    def __getitem__(self, rows: slice | np.ndarray) -> "Batch":
        return Batch(*(getattr(self, field.name)[rows] for field in fields(self)))

    def chunks(self, size: int = CHUNK) -> Iterator["Batch"]:
        return (self[start : start + size] for start in range(0, len(self), size))


@dataclass(frozen=True)
class Traits:
    needs: Level | Callable[[Mapping[str, Any]], Level] = Level.OUTPUTS
    samples: str | Callable[[Mapping[str, Any], int], int | None] | None = None
    check: Callable[[Mapping[str, Any]], object] | None = None
    parts: Callable[[Mapping[str, Any]], list["Method"]] | None = None


def saliency_method(
    needs: Literal["outputs", "gradients", "layers"] | Callable[[Mapping[str, Any]], Level] = "outputs",
    samples: str | Callable[[Mapping[str, Any], int], int | None] | None = None,
    **more: Any,
) -> Callable[[Function], Function]:
    """Declare how much of an agent a method needs, and which setting counts its samples per map.

    Either may be a function of the settings; `samples` also gets the frame's size.
    """
    if isinstance(needs, str) and needs.upper() not in Level.__members__:
        raise unknown("level", needs, ("outputs", "gradients", "layers"))

    def declare(function: Function) -> Function:
        traits = Traits(Level[needs.upper()] if isinstance(needs, str) else needs, samples, **more)
        function.traits = traits  # type: ignore[attr-defined]
        return function

    return declare


class Method:
    """A method's function together with validated settings."""

    def __init__(self, name: str, function: Callable[..., Any], settings: Mapping[str, Any], where: str = "") -> None:
        self.name, self.function = name, function
        self.traits: Traits = getattr(function, "traits", Traits())
        parsed = _settings_model(name, function).parse(dict(settings), where or name)
        self.settings, self.plain = dict(parsed), parsed.plain()
        try:
            self.parts = self.traits.parts(self.settings) if self.traits.parts else []
            if self.traits.check:
                self.traits.check(self.settings)
        except InputError as error:
            raise InputError(f"{where or name}: {error}") from None

    @property
    def level(self) -> Level:
        needs = self.traits.needs
        return max([needs(self.settings) if callable(needs) else needs, *(part.level for part in self.parts)])

    def samples(self, size: int) -> int | None:
        """Samples per map on frames of `size` pixels a side; None for a method that draws none."""
        if self.parts:
            return sum(part.samples(size) or 0 for part in self.parts) or None
        samples = self.traits.samples
        return samples(self.settings, size) if callable(samples) else self.settings[samples] if samples else None

    def refuse_misfit(self, level: Level, limit: str) -> None:
        if level < self.level:
            raise InputError(
                f"{self.name} needs the agent's {self.level.name.lower()}, but {limit}; "
                f"choose a method that needs only its {level.name.lower()}"
            )

    def __call__(self, agent: Agent, batch: Batch) -> np.ndarray:
        self.refuse_misfit(agent.level, agent.limit)
        return np.concatenate([self._checked(agent, chunk) for chunk in batch.chunks()])

    def _checked(self, agent: Agent, batch: Batch) -> np.ndarray:
        # Read-only, so that no method can change what the agent sees or remembers next.
        for field in fields(batch):
            getattr(batch, field.name).flags.writeable = False
        maps = np.asarray(self.function(agent, batch, **self.settings), np.float32)
        if maps.shape != batch.observations.shape[:3]:
            raise InputError(f"{self.name} returned shape {maps.shape}; it must return {batch.observations.shape[:3]}")
        if not np.isfinite(maps).all():
            raise InputError(f"{self.name} returned NaN or infinite values; check the method and the agent's weights")
        return maps


def _settings_model(name: str, function: Callable[..., Any]) -> type[Settings]:
    parameters = list(inspect.signature(function).parameters.values()) if callable(function) else []
    if len(parameters) < 2:
        raise InputError(f"{name} is no saliency method; write it as a function of (agent, batch)")
    hints = get_type_hints(function, include_extras=True)
    settings: dict[str, Any] = {
        item.name: (hints.get(item.name, Any), ... if item.default is item.empty else item.default)
        for item in parameters[2:]
        if item.kind not in (item.VAR_KEYWORD, item.VAR_POSITIONAL)
    }
    return create_model("MethodSettings", __base__=Settings, **settings)


def output_weights(agent: Agent, actions: np.ndarray, output: Output) -> np.ndarray:
    """(N, actions) weights that turn action scores into the explained output."""
    weights = np.eye(agent.spec.actions, dtype=np.float32)[actions]
    return weights - np.float32(1 / agent.spec.actions) if output == "centred" else weights


def sum_over_frames(x: Tensor) -> Tensor:
    """(N, H, W, frames) to (N, H, W)."""
    return tf.reduce_sum(x, -1)
