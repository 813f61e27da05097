"""A wrapped environment as a list of layers, whose attributes can be copied and put back."""

import copy
import sys
from collections.abc import Iterator, Mapping
from typing import Any

LayerAttributes = list[dict[str, Any]]
"""The attributes of each layer, from the outermost wrapper to the environment itself."""
BOUNDS = ("low", "high", "bounded_below", "bounded_above")


def is_vector(environment: Any) -> bool:
    """Say whether the environment is a VecEnv of Stable-Baselines3."""
    module = sys.modules.get("stable_baselines3.common.vec_env")
    return module is not None and isinstance(environment, module.VecEnv)


def layers_of(environment: Any) -> Iterator[Any]:
    """Yield an environment's wrappers from the outside in, and last the environment itself."""
    import gymnasium

    yield environment
    if isinstance(environment, gymnasium.Wrapper):
        yield from layers_of(environment.env)
    elif is_vector(environment):
        # The environments of a SubprocVecEnv live in other processes, and cannot be reached.
        inner = vars(environment).get("venv") or vars(environment).get("envs", [None])[0]
        yield from layers_of(inner) if inner else ()


def _constants(value: Any) -> Iterator[Any]:
    """Yield what an attribute holds that is large and never changes. A space's own random generator does change."""
    import gymnasium

    if isinstance(value, gymnasium.envs.registration.EnvSpec):
        yield value
    elif isinstance(value, gymnasium.spaces.Box):
        yield from (getattr(value, name) for name in BOUNDS)
    elif isinstance(value, gymnasium.Space) and isinstance(getattr(value, "spaces", None), Mapping):
        for entry in value.spaces.values():
            yield from _constants(entry)


class Layers:
    """An environment and all of its wrappers, whose attributes can be copied and put back."""

    def __init__(self, environment: Any) -> None:
        self.all = list(layers_of(environment))
        self.inner = self.all[-1]
        self.ale: Any = getattr(self.inner, "ale", None)
        constants = [each for layer in self.all for value in vars(layer).values() for each in _constants(value)]
        # A VecEnvWrapper lists the members of its class, which cannot be copied.
        members = [vars(layer).get("class_attributes") for layer in self.all if is_vector(layer)]
        self._shared = {id(kept): kept for kept in (*self.all, self.ale, *constants, *members)}

    def states(self) -> LayerAttributes:
        """Return each layer's attributes themselves, and no copies."""
        return [dict(vars(layer)) for layer in self.all]

    def copied(self, states: LayerAttributes) -> LayerAttributes:
        """It raises where an attribute cannot be copied, and may miss what a compiled one hides."""
        return copy.deepcopy(states, dict(self._shared))

    def install(self, states: LayerAttributes) -> None:
        """Replace each layer's attributes."""
        for layer, state in zip(self.all, states, strict=True):
            vars(layer).clear()
            vars(layer).update(state)

    def emulator_state(self) -> Any:
        """Return ALE's state with its random generator, or None outside Atari."""
        return None if self.ale is None else self.ale.cloneState(include_rng=True)

    def restore_emulator(self, state: Any) -> None:
        """Put back what `emulator_state` returned."""
        if state is not None:
            self.ale.restoreState(state)
