"""Build a user's environment from its id or its function, and say where its code fails or hangs."""

import json
import sys
import threading
import time
import traceback
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from atari_saliency.core.errors import InputError, one_line
from atari_saliency.core.own_code import (
    is_entry,
    is_own_entry,
    note_modules_behind,
    optional_library,
    resolve,
    search_working_folder,
    watch_own_code,
)
from atari_saliency.core.settings import Json, Settings
from atari_saliency.environments.gym.layers import layers_of

PATIENCE_SECONDS = 20
Maker = str | Callable[[], Any]
IN_THIS_PROCESS = "<function "
MINIGRID_IDS = ("MiniGrid-", "BabyAI-")
LIBRARIES = ("ale_py.", "gymnasium.", "minigrid.")
PLAYERS = "players "
PLAYERS_BUILDER = "atari_saliency.agents.importers.other_players:build"

_functions: dict[str, Callable[[], Any]] = {}


class Players(Settings):
    """One player of a PettingZoo environment, with the policies of the others. Each is given by its label."""

    env: str
    player: str
    others: dict[str, str]
    model: str
    options: Json
    """These two are the player's own policy, and how it is read."""

    @property
    def label(self) -> str:
        """The text under which `make` builds this environment."""
        return PLAYERS + self.model_dump_json()

    @classmethod
    def of(cls, label: object) -> "Players | None":
        """Read a label, if it is that of one player."""
        is_one = isinstance(label, str) and label.startswith(PLAYERS)
        return cls.parse(json.loads(str(label).removeprefix(PLAYERS)), "players") if is_one else None


def own_entries_in(label: object) -> list[str]:
    """Return the user's `module:function` entries in a label, and any `module:Id-v0` of Gymnasium's."""
    if players := Players.of(label):
        return [*own_entries_in(players.env), *filter(is_own_entry, players.others.values())]
    is_own = is_own_entry(label) or (isinstance(label, str) and ":" in label and not is_entry(label))
    return [str(label)] if is_own else []


class _Call(NamedTuple):
    doing: str
    thread: int
    since: float


_running: list[_Call] = []


def _place(frames: traceback.StackSummary) -> str:
    return f"{Path(frames[-1].filename).name}, line {frames[-1].lineno}"


def _report_hangs() -> None:
    told = None
    while True:
        time.sleep(PATIENCE_SECONDS / 10)
        for call in _running[:1]:
            frame = sys._current_frames().get(call.thread)
            if frame and call is not told and time.monotonic() - call.since > PATIENCE_SECONDS:
                told = call
                print(
                    f"the environment has not answered for {PATIENCE_SECONDS} s, {call.doing}; it is in "
                    f"{_place(traceback.extract_stack(frame))}. We go on waiting, and Ctrl-C stops",
                    file=sys.stderr,
                )


@cache
def _start_watching() -> None:
    threading.Thread(target=_report_hangs, daemon=True).start()


@contextmanager
def hangs_reported(doing: str) -> Iterator[None]:
    """`doing` says when, as in "at step 3 of seed 0"."""
    _start_watching()
    _running.append(call := _Call(doing, threading.get_ident(), time.monotonic()))
    try:
        yield
    finally:
        _running.remove(call)


@contextmanager
def blamed_on_the_environment(doing: str) -> Iterator[None]:
    """Turn an exception of the user's environment into one line that says what it was `doing`."""
    try:
        with hangs_reported(doing):
            yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        place = _place(traceback.extract_tb(error.__traceback__))
        raise InputError(
            f"the environment fails {doing} ({type(error).__name__}: {one_line(error)[:200]}, in {place}); mend it, "
            "and check it with gymnasium.utils.env_checker.check_env"
        ) from error


def label_of(maker: Any) -> str:
    """Return the text under which `make` finds this id or function again."""
    if isinstance(maker, str):
        return maker
    if not callable(maker):
        raise InputError(
            f"`env` is a {type(maker).__name__}, but each episode needs its own environment; give a Gymnasium id, "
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
    """Build the environment that a label names."""
    import gymnasium

    if players := Players.of(label):
        return resolve(PLAYERS_BUILDER)(players)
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
