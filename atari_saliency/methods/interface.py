"""What a saliency method is: a function from an agent and a Batch to raw float32 maps (N, H, W).

A method's keyword parameters are its settings: their annotations and defaults validate params.yaml.
"""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, NamedTuple, TypeVar, get_args, get_type_hints

import numpy as np
from pydantic import create_model

from atari_saliency.agents.agent import Agent
from atari_saliency.agents.head import Output
from atari_saliency.agents.reference_episodes import Surroundings
from atari_saliency.agents.spec import Access, Level
from atari_saliency.core.errors import InputError, unknown
from atari_saliency.core.own_code import resolve
from atari_saliency.core.runtime import Tensor
from atari_saliency.core.settings import Settings
from atari_saliency.environments.layout import FrameShape
from atari_saliency.environments.states import Batch
from atari_saliency.methods.fills import FROM_REFERENCE, Baseline, baseline_fill
from atari_saliency.methods.targets import BEST, VALUE, Target, Targets, aimed, refuse_foreign_action

LevelName = Literal["outputs", "gradients", "convolutions", "operations", "layers"]
Function = TypeVar("Function", bound=Callable[..., Any])


class Misfit(NamedTuple):
    """Why a method has no meaning for an agent."""

    cause: str
    """It follows the method's name in a sentence."""
    fix: str


@dataclass(frozen=True)
class Traits:
    """What a method's decorator declares about it."""

    needs: Level | Callable[[Mapping[str, Any]], Level] = Level.OUTPUTS
    samples: str | Callable[[Mapping[str, Any], FrameShape], int | None] | None = None
    check: Callable[[Mapping[str, Any]], object] | None = None
    parts: Callable[[Mapping[str, Any]], list["Method"]] | None = None
    fit: Callable[..., Mapping[str, Any]] | None = None
    """`fit(agent, states, **settings)` returns named arrays, which the method then gets as its third argument."""
    signed: bool = False
    """Its maps can be negative, so it gets the setting `absolute`."""
    whole_network: bool = False
    """It follows every path from the input to the scores, and not only chosen layers."""
    per_frame: bool = False
    """Its function gets `per_frame`, and if that is true returns a map of each channel, (N, H, W, channels)."""
    targets: Targets = "any"
    continuous: bool = False
    """A user's method also explains actions of several dimensions. Else it may take `batch.actions` for indices."""
    needs_image: bool = False
    """It relies on which pixels are neighbours, and has no meaning for a vector."""
    misfit: Callable[[Mapping[str, Any], Access], Misfit | None] | None = None
    baseline: Baseline | None = None
    """With a default here it gets the setting `baseline`, and its functions get that as a Fill of the same name."""

    @property
    def handed(self) -> list[str]:
        """The keyword parameters that are no settings, since Method supplies them."""
        is_supplied = {"baseline": self.baseline, "parts": self.parts, "per_frame": self.per_frame}
        return [name for name in is_supplied if is_supplied[name]]


def saliency_method(
    needs: LevelName | Callable[[Mapping[str, Any]], Level] = "outputs",
    samples: str | Callable[[Mapping[str, Any], FrameShape], int | None] | None = None,
    **more: Any,
) -> Callable[[Function], Function]:
    """Return a decorator that declares what a saliency method needs.

    Args:
        needs: how much of the agent it reads: "outputs", "gradients", "convolutions", "operations" or "layers". It
            may be a function of the settings.
        samples: the name of the setting that counts its samples for one map, or a function of the settings and the
            frame's shape.
        **more: further fields of `Traits`, such as `signed=True` or `fit`. docs/own-methods.md describes them.

    Returns:
        The decorator, which leaves the function as it is but for these traits.
    """
    if isinstance(needs, str) and needs.upper() not in Level.__members__:
        raise unknown("level", needs, get_args(LevelName))

    def declare(function: Function) -> Function:
        traits = Traits(Level[needs.upper()] if isinstance(needs, str) else needs, samples, **more)
        function.traits = traits  # type: ignore[attr-defined]
        return function

    return declare


class Method:
    """A method's function together with validated settings."""

    def __init__(
        self,
        name: str,
        source: str | Callable[..., Any],
        settings: Mapping[str, Any],
        where: str = "",
        version: int | None = None,
    ) -> None:
        """`source` is the function, or its `module:function` entry. Only a built-in method has a version."""
        self.version = version
        self.name = name
        self.source = source
        self.given = dict(settings)
        self.function = resolve(source) if isinstance(source, str) else source
        self.traits: Traits = _traits_of(self.function)
        self.fitted: Mapping[str, np.ndarray] | None = None
        """What it has learnt, if it has a fitting step."""
        self._surroundings: Surroundings | None = None
        parsed = _settings_model(name, self.function, self.traits).parse(self.given, where or name)
        self.settings = dict(parsed)
        common = _common_settings(self.function, self.traits)
        self._common = {key: self.settings.pop(key) for key in common}
        # A common setting that is left alone is no part of a method's identity.
        unused = {key for key, value in self._common.items() if value == common[key][1]}
        self.plain = parsed.model_dump(mode="json", exclude=unused, fallback=repr)
        try:
            self.parts = self.traits.parts(self.settings) if self.traits.parts else []
            if learning := [part.name for part in self.parts if part.traits.fit]:
                raise InputError(f"{learning[0]} has a fitting step, and cannot be part of another method")
            if self.traits.check:
                self.traits.check(self.settings | self._common)
            if self.target == VALUE and any(part.compares_actions for part in self.with_parts):
                raise InputError("with these settings it compares actions, and has no map of a value; change `target`")
        except InputError as error:
            raise error.at(where or name) from None

    @property
    def with_parts(self) -> list["Method"]:
        """This method and all that it is made of, however deeply."""
        return [self, *(inner for part in self.parts for inner in part.with_parts)]

    @property
    def target(self) -> str:
        """The action or the value that the maps explain."""
        return self._common.get("target", BEST)

    @property
    def needs_surroundings(self) -> bool:
        """Whether its baseline comes from the agent's reference episodes."""
        return any(part._common.get("baseline") in FROM_REFERENCE for part in self.with_parts)

    def set_surroundings(self, surroundings: Surroundings | None) -> None:
        """Give the method and its parts what the agent saw in its reference episodes."""
        for part in self.with_parts:
            part._surroundings = surroundings

    def aimed_by_default(self, target: str) -> "Method":
        """Return the same method with this target, unless it was given one or explains no action."""
        if "target" not in self._common:
            return self
        return Method(self.name, self.source, {"target": target, **self.given}, version=self.version)

    @property
    def compares_actions(self) -> bool:
        """Whether its map sets one action against the others."""
        by_settings = self.settings.get("output") == "centred" or self.settings.get("objective") == "thesis_loss"
        return by_settings or self.traits.targets != "any"

    @property
    def modules(self) -> list[str]:
        """The modules that hold its code and that of its parts."""
        return [part.source.partition(":")[0] for part in self.with_parts if isinstance(part.source, str)]

    @property
    def own_parts(self) -> list["Method"]:
        """Those that are a user's code."""
        return [part for part in self.with_parts if part.version is None]

    @property
    def own_level(self) -> Level:
        """How much of a network it needs to see, apart from its parts."""
        needs = self.traits.needs
        return needs(self.settings) if callable(needs) else needs

    @property
    def level(self) -> Level:
        """How much of a network it and its parts need to see."""
        return max(part.own_level for part in self.with_parts)

    def samples(self, shape: FrameShape) -> int | None:
        """Return the samples for one map on frames of `shape`, or None for a method that draws none."""
        if self.parts:
            return sum(part.samples(shape) or 0 for part in self.parts) or None
        samples = self.traits.samples
        return samples(self.settings, shape) if callable(samples) else self.settings[samples] if samples else None

    def _own_misfit(self, access: Access) -> Misfit | None:
        environment = access.environment
        if environment.layout.is_vector and (self.traits.needs_image or self._common.get("baseline") == "blur"):
            return Misfit(
                f"needs an image, and maps are made here of {environment.form.key or 'a vector'}",
                "choose one for vectors, such as integrated_gradients, deeplift or occlusion",
            )
        if access.level < self.own_level:
            return Misfit(
                f"needs the agent's {self.own_level.name.lower()}, but {access.limit}",
                f"choose a method that needs only its {access.level.name.lower()}",
            )
        if self.own_level == Level.CONVOLUTIONS and "conv" not in access.layers:
            return Misfit(
                "needs a convolution with one feature map for each state, and this network has none",
                "choose another method",
            )
        weighs_actions = self.traits.targets == "actions" or self.settings.get("objective") == "thesis_loss"
        kind = "continuous actions" if environment.is_continuous else "actions of several dimensions"
        if weighs_actions and environment.action_dimensions:
            return Misfit(f"weighs one action against the others, which has no meaning for {kind}", "choose another")
        if self.version is None and environment.action_dimensions and not self.traits.continuous:
            return Misfit(
                f"does not declare `continuous=True`, and this agent has {kind}",
                "let it weigh the scores with `output_weights(agent, batch.actions)`, and add that to its "
                "`@saliency_method`",
            )
        if self.target == VALUE and not access.has_value:
            return Misfit("cannot explain a value, since this agent gives none", "change `target`")
        return self.traits.misfit(self.settings, access) if self.traits.misfit else None

    def misfit(self, access: Access) -> Misfit | None:
        """Say why it cannot explain this agent, or return None if it can."""
        parts = sorted(self.with_parts, key=lambda part: -part.own_level)
        return next(filter(None, (part._own_misfit(access) for part in parts)), None)

    def refuse_misfit(self, access: Access) -> None:
        """Refuse an agent that it cannot explain."""
        for part in self.with_parts:
            refuse_foreign_action(part.target, access.environment)
        if misfit := self.misfit(access):
            raise InputError(f"{self.name} {misfit.cause}; {misfit.fix}")

    def refuse_unless_per_frame(self, per_frame: bool) -> None:
        """Refuse to give a map of each frame, if the method has only one for all."""
        if per_frame and not self.traits.per_frame:
            raise InputError(
                f"{self.name} has one map for all frames; for one of each, use a method of gradients, lrp or deeplift"
            )

    def __call__(self, agent: Agent, batch: Batch, per_frame: bool = False) -> np.ndarray:
        self.refuse_misfit(agent.access)
        agent, batch = aimed(agent, batch, self.target)
        maps = np.empty(batch.observations.shape[: 3 + per_frame], np.float32)
        size = agent.batch_size()
        for rows, part in agent.in_batches(
            len(batch), lambda rows: (rows, self._checked(agent, batch[rows], per_frame)), size
        ):
            maps[rows] = part
        if per_frame:
            maps = maps.reshape(*maps.shape[:3], agent.spec.game.layout.frames, -1).sum(-1)
        return np.abs(maps, out=maps) if self._common.get("absolute") else maps

    def learn(self, agent: Agent, states: Batch) -> dict[str, np.ndarray]:
        """Run the fitting step."""
        fit = self.traits.fit
        assert fit is not None
        agent, states = aimed(agent, states, self.target)
        learnt = fit(agent, _read_only(states[:]), **self._arguments(agent, fit, 2))
        arrays = {key: np.asarray(value) for key, value in learnt.items()} if isinstance(learnt, Mapping) else None
        if arrays is None or not all(
            isinstance(key, str) and array.dtype.kind in "biuf" for key, array in arrays.items()
        ):
            raise InputError(f"the fitting step of {self.name} must return a dict of named arrays, such as its weights")
        return arrays

    def _arguments(
        self, agent: Agent, function: Callable[..., Any], leading: int, per_frame: bool = False
    ) -> dict[str, Any]:
        values = {**self.settings, "parts": self.parts} if self.parts else dict(self.settings)
        if self.traits.per_frame:
            values["per_frame"] = per_frame
        if self.traits.baseline:
            values["baseline"] = baseline_fill(self._common["baseline"], agent.spec, self._surroundings)
        return {key: values[key] for key in _keywords(function, leading)}

    def _checked(self, agent: Agent, batch: Batch, per_frame: bool) -> np.ndarray:
        leading: list[object] = [agent, _read_only(batch)]
        if self.traits.fit:
            leading.append(self.fitted)
        returned = self.function(*leading, **self._arguments(agent, self.function, len(leading), per_frame))
        # What Captum returns still has its gradients.
        maps = np.asarray(returned.detach().float().cpu() if hasattr(returned, "detach") else returned, np.float32)
        if agent.spec.game.layout.is_vector and maps.shape == (len(batch), batch.frame_shape[1]):
            maps = maps[:, None]
        if maps.shape != (wanted := batch.observations.shape[: 3 + per_frame]):
            raise InputError(f"{self.name} returned shape {maps.shape}; it must return {wanted}")
        if not np.isfinite(maps).all():
            raise InputError(f"{self.name} returned NaN or infinite values; check the method and the agent's weights")
        return maps


def _read_only(batch: Batch) -> Batch:
    """Return the batch with arrays that cannot be written, so that no method changes what the agent sees next."""
    for column in batch.columns.values():
        column.flags.writeable = False
    return batch


def _traits_of(function: Any) -> Traits:
    if isinstance(function, partial):
        return _traits_of(function.func)
    declared = (getattr(each, "traits", None) for each in (function, type(function).__call__))
    return next((traits for traits in declared if isinstance(traits, Traits)), Traits())


def _hints_of(function: Any) -> dict[str, Any]:
    if isinstance(function, partial):
        return _hints_of(function.func)
    try:
        return get_type_hints(function if inspect.isroutine(function) else function.__call__, include_extras=True)
    except NameError:
        # An annotation may name what only a type checker imports.
        return {}


def _keywords(function: Callable[..., Any], leading: int) -> dict[str, inspect.Parameter]:
    parameters = list(inspect.signature(function).parameters.values())[leading:]
    return {item.name: item for item in parameters if item.kind not in (item.VAR_KEYWORD, item.VAR_POSITIONAL)}


def _common_settings(function: Callable[..., Any], traits: Traits) -> dict[str, tuple[Any, Any]]:
    """Return the type and default of the settings that Method itself carries out, unless the function has its own."""
    common: dict[str, tuple[Any, Any]] = {}
    if traits.signed:
        common["absolute"] = bool, False
    if traits.baseline:
        common["baseline"] = Baseline, traits.baseline
    if traits.targets != "none" and "target" not in inspect.signature(function).parameters:
        common["target"] = Target, BEST
    return common


def _settings_model(name: str, function: Callable[..., Any], traits: Traits) -> type[Settings]:
    leading = 3 if traits.fit else 2
    if not callable(function) or len(inspect.signature(function).parameters) < leading:
        form = "(agent, batch, fitted)" if traits.fit else "(agent, batch)"
        raise InputError(f"{name} is no saliency method; write it as a function of {form}")
    settings: dict[str, Any] = {}
    for step, skipped in ((traits.fit, 2), (function, leading)):
        if step:
            hints = _hints_of(step)
            for key, item in _keywords(step, skipped).items():
                if key not in traits.handed:
                    settings[key] = hints.get(key, Any), ... if item.default is item.empty else item.default
    settings.update(_common_settings(function, traits))
    return create_model("MethodSettings", __base__=Settings, **settings)


def output_weights(agent: Agent, actions: np.ndarray, output: Output = "score") -> np.ndarray:
    """Return the weights that turn action scores into the output that a map explains.

    Args:
        agent: the agent that is explained.
        actions: the action to explain in each state, such as `batch.actions`.
        output: "score" for that action's value or logit, or "centred" for that less the mean over all actions. A
            continuous action is always centred.

    Returns:
        A float32 array (N, actions), so that the output is `(scores * weights).sum(-1)`.
    """
    return agent.spec.head.target(actions, output)


def sum_over_frames(agent: Agent, x: Tensor, per_frame: bool) -> Tensor:
    """Sum (N, H, W, channels) to (N, H, W), unless each frame is wanted."""
    return x if per_frame else agent.engine.sum(x, -1)
