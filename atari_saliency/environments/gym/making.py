"""Build the user's environment from its id, its `module:function` entry, or a function in this process."""

import warnings
from collections.abc import Callable
from typing import Any

from atari_saliency.core.errors import InputError, one_line
from atari_saliency.core.own_code import note_modules_behind, search_working_folder, watch_own_code
from atari_saliency.core.plugins import is_entry, is_own_entry, optional_library, resolve
from atari_saliency.environments.gym.failures import hangs_reported
from atari_saliency.environments.gym.layers import layers_of

Maker = str | Callable[[], Any]
IN_THIS_PROCESS = "<function "
MINIGRID_IDS = ("MiniGrid-", "BabyAI-")
LIBRARIES = ("ale_py.", "gymnasium.", "minigrid.")

_functions: dict[str, Callable[[], Any]] = {}


def label_of(maker: Any) -> str:
    """The text under which `make` finds it again."""
    if isinstance(maker, str):
        return maker
    if not callable(maker):
        raise InputError(
            f"`env` is a {type(maker).__name__}, but each game needs an environment of its own; give a Gymnasium id, "
            "or a function without arguments that builds it"
        )
    label = f"{IN_THIS_PROCESS}{id(maker)}>"
    _functions[label] = maker
    return label


def is_from_a_library(label: str) -> bool:
    """Whether all of its code is ours, or that of a library whose version is part of every key."""
    if is_entry(label):
        return not is_own_entry(label)
    import gymnasium

    registered = gymnasium.registry.get(label)
    if registered is None:
        return label.startswith(MINIGRID_IDS)
    return str(registered.entry_point).startswith(LIBRARIES) and not registered.additional_wrappers


def _note_modules(label: str, environment: Any) -> None:
    """Gymnasium imports a registered id's module by its name, which no reading of the user's imports would show."""
    for layer in layers_of(environment):
        modules = [kind.__module__ for kind in type(layer).__mro__]
        if isinstance(entry_point := getattr(vars(layer).get("spec"), "entry_point", None), str):
            modules.append(entry_point.partition(":")[0])
        note_modules_behind(label, modules)


def _registered(name: str) -> Any:
    import gymnasium

    if name.startswith(MINIGRID_IDS):
        optional_library("minigrid", name)
    if ":" in name:
        search_working_folder()
        watch_own_code()
    try:
        return gymnasium.make(name)
    except gymnasium.error.UnregisteredEnv as error:
        raise InputError(
            f"Gymnasium knows no {name} ({one_line(error)[:200]}); check the id, or name the module that registers it "
            f"too, as in my_module:{name}"
        ) from None


def make(label: str) -> Any:
    import gymnasium

    name = "the environment's function" if label in _functions else label
    try:
        with warnings.catch_warnings(action="ignore"), hangs_reported("while it is made"):
            if label in _functions:
                return _functions[label]()
            environment = resolve(label)() if is_entry(label) else _registered(label)
        _note_modules(label, environment)
        return environment
    except InputError:
        raise
    except (gymnasium.error.DependencyNotInstalled, ImportError) as error:
        if "box2d" in str(error).lower() or "pygame" in str(error).lower():
            raise InputError(f"{name} needs the extra box2d; run `pip install box2d pygame-ce`") from None
        raise InputError(f"{name} lacks a package ({one_line(error)[:200]}); install it") from None
    except Exception as error:
        raise InputError(
            f"{name} fails ({one_line(error)[:200]}); it must build and return the environment without arguments"
        ) from None
