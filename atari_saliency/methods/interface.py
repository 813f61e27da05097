"""What a saliency method is: a function from an agent and a Batch to raw float32 maps (N, H, W).

A method's keyword parameters are its settings: their annotations and defaults validate params.yaml.
"""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from typing import Any, Literal, TypeVar, get_type_hints

import numpy as np
from pydantic import create_model

from atari_saliency.agents.agent import Agent
from atari_saliency.agents.spec import Level
from atari_saliency.core.errors import InputError, unknown
from atari_saliency.core.plugins import resolve
from atari_saliency.core.runtime import Tensor, tf
from atari_saliency.core.settings import Settings
from atari_saliency.methods.batch import CHUNK, Batch

Output = Literal["score", "centred"]
Function = TypeVar("Function", bound=Callable[..., Any])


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

    def __init__(
        self, name: str, source: str | Callable[..., Any], settings: Mapping[str, Any], where: str = ""
    ) -> None:
        """`source` is the function, or its `module:function` entry."""
        self.name = name
        self.source = source
        self.given = dict(settings)
        self.function = resolve(source) if isinstance(source, str) else source
        self.traits: Traits = getattr(self.function, "traits", Traits())
        parsed = _settings_model(name, self.function).parse(self.given, where or name)
        self.settings = dict(parsed)
        self.plain = parsed.plain()
        try:
            self.parts = self.traits.parts(self.settings) if self.traits.parts else []
            if self.traits.check:
                self.traits.check(self.settings)
        except InputError as error:
            raise error.at(where or name) from None

    @property
    def with_parts(self) -> list["Method"]:
        """This method and all that it is made of, however deeply."""
        return [self, *(inner for part in self.parts for inner in part.with_parts)]

    @property
    def modules(self) -> list[str]:
        """Where its code and that of its parts is defined."""
        return [part.source.partition(":")[0] for part in self.with_parts if isinstance(part.source, str)]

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
        maps = np.empty(batch.observations.shape[:3], np.float32)
        for start in range(0, len(batch), CHUNK):
            maps[start : start + CHUNK] = self._checked(agent, batch[start : start + CHUNK])
        return maps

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
