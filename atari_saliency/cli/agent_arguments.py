"""The arguments that several commands share: an agent, how to import it, and methods."""

import argparse
import re
import tempfile
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, get_args

from atari_saliency import api, loading
from atari_saliency.agents.agent import Agent
from atari_saliency.agents.engines.choice import asked_placement
from atari_saliency.agents.engines.interface import Precision
from atari_saliency.agents.importers.on_recordings import copy_on_recordings
from atari_saliency.agents.references import AgentRef
from atari_saliency.core.errors import InputError, unknown
from atari_saliency.core.settings import Json
from atari_saliency.methods.registry import variant_name
from atari_saliency.pipeline.yaml_files import parse_yaml

AGENT_HELP = "the name of a shipped agent or of this study's, an agent folder, a model file, or module:function"


def whole(least: int, most: int) -> Callable[[str], int]:
    """Return argparse's type for a whole number in this range."""

    def whole_number(text: str) -> int:
        if not least <= int(text) <= most:
            raise argparse.ArgumentTypeError(f"must be from {least:,} to {most:,}")
        return int(text)

    return whole_number


def _one_or_two(text: str) -> int | tuple[int, int]:
    if not (match := re.fullmatch(r"(\d+)(?:[-x,](\d+))?", text.strip())):
        raise argparse.ArgumentTypeError("must be a whole number, or two as in 2-4 or 105x80")
    return (int(match[1]), int(match[2])) if match[2] else int(match[1])


def _shape(text: str) -> tuple[int, ...]:
    if not re.fullmatch(r"\d+(x\d+)*", text.strip()):
        raise argparse.ArgumentTypeError("must be a whole number, or several as in 32x5x5")
    return tuple(map(int, text.split("x")))


def add_agent(parser: ArgumentParser, name: str = "agent", **options: Any) -> None:
    """Add the argument that names an agent, and the flags that say how to import it."""
    parser.add_argument(name, **{"metavar": "AGENT", "help": AGENT_HELP, **options})
    parser.add_argument("--device", help="run the agent through PyTorch on this device, such as cuda")
    parser.add_argument("--precision", choices=get_args(Precision), help="default: the model's own")
    add = parser.add_argument_group("for a model file or a callable; the defaults follow its library").add_argument
    add(
        "--env",
        help="a Gymnasium id, or a module:function that builds the wrapped environment; nothing is then assumed",
    )
    add("--data", metavar="PATH", help="instead, recordings: .npz, a video, frames, or a Minari or LeRobot dataset")
    add("--action-space", metavar="SPACE", help="for recordings without actions, as in 'Discrete(4)'")
    add("--features", metavar="A,B,...", action="append", help="a vector's names; for one of several, ENTRY=A,B,...")
    add("--entry", help="the entry of a dict observation whose maps are tested (default: the first image)")
    add("--keep-floats", action="store_true", default=None, help="never hold an image of floats on 256 levels")
    add("--chunk-steps", type=int, metavar="N", help="the steps of a chunk of actions that are played")
    add("--probabilities", action=argparse.BooleanOptionalAction, help="MultiBinary outputs are these, and no logits")
    add("--player", help="the model's own player in a PettingZoo --env, such as agent_0")
    add("--others", metavar="MODEL", help="the model or module:function that plays the others (default: the same)")
    add("--game", help="instead, an Atari environment, such as breakout or SpaceInvaders")
    add(
        "--preprocess",
        metavar="HOW",
        help="sb3, cleanrl, cleanrl_legacy, or a module:function from an RGB screen to a uint8 frame",
    )
    add(
        "--crop",
        nargs="*",
        type=int,
        metavar="LINE",
        help="the first line kept and the first dropped; none for the whole screen",
    )
    add("--resize", choices=("nearest", "area"))
    add("--max-pool", action=argparse.BooleanOptionalAction, help="take the maximum of a step's last two screens")
    add("--frames-per-step", type=_one_or_two, metavar="N", help="one number, or a range such as 2-4")
    add("--all-actions", action=argparse.BooleanOptionalAction, help="the joystick's 18 (default: as the model has)")
    add("--sticky", type=float, metavar="P", help="the chance that a frame repeats the previous action")
    add("--serve", metavar="ACTION", help="forced at the start and after a lost life: FIRE, or none")
    add("--input-max", type=int, choices=(1, 255), help="the value that the model expects for white")
    add("--action-rule", choices=("greedy", "sampled"))
    add("--fill", type=int, metavar="GREY", help="the background's grey level (default: the commonest)")
    add("--size", type=_one_or_two, metavar="N", help="a frame's side (default 84), or a size such as 105x80")
    add("--stack", type=int, metavar="N", help="a callable's frames per observation (default 4)")
    add("--memory", type=_shape, nargs="+", metavar="N", help="each hidden state's length, or a shape as in 32x5x5")
    add("--frames-first", action=argparse.BooleanOptionalAction, help="the model takes (N, frames, H, W)")
    add("--forget-at-lost-life", action=argparse.BooleanOptionalAction, help="clear the hidden state at a lost life")
    add("--checkpoint", metavar="FILE", help="a state dict for the PyTorch module that module:function builds")
    add("--trusted", action="store_true", default=None, help="let a file of Keras or Stable-Baselines3 run its code")


def add_methods(parser: ArgumentParser, default: str) -> None:
    """Add the flags that choose methods and their settings."""
    about = f"a built-in method or module:function (default: {default})"
    parser.add_argument("--method", action="append", default=[], help=about)
    parser.add_argument("--set", action="append", default=[], metavar="METHOD.KEY=VALUE", help="a setting of a method")


def add_random_actions(parser: ArgumentParser, default: bool) -> None:
    """Add the flag that makes episodes differ by their seeds."""
    about = f"10 %% random actions in the first 300 steps (default: {'yes' if default else 'no'})"
    parser.add_argument("--random-actions", action=argparse.BooleanOptionalAction, default=default, help=about)


def _features(flags: list[str]) -> list[str] | dict[str, list[str]]:
    by_entry = {}
    for flag in flags:
        entry, _, names = flag.rpartition("=")
        by_entry[entry.strip()] = [name.strip() for name in names.split(",")]
    if len(by_entry) < len(flags) or ("" in by_entry and len(flags) > 1):
        raise InputError("give --features once for each entry, as in --features joints=x,y")
    return by_entry.get("", by_entry)


def agent_settings(arguments: Namespace) -> Json:
    """Return the flags that describe the agent, as arguments of `load_agent`."""
    given = {
        key: value for key, value in vars(arguments).items() if key in loading.AGENT_SETTINGS and value is not None
    }
    if "serve" in given:
        given["serve"] = None if given["serve"].lower() == "none" else given["serve"].upper()
    if "crop" in given:
        given["crop"] = given["crop"] or None
    if "features" in given:
        given["features"] = _features(given["features"])
    return given


def agent_inputs(arguments: Namespace) -> list[object]:
    """Return the files that the command reads, which no output may replace."""
    return [arguments.agent, arguments.checkpoint, arguments.data]


def load_named_agent(arguments: Namespace) -> Agent:
    """Load the agent that the command names."""
    placement = {"device": arguments.device, "precision": arguments.precision}
    return api.load_agent(arguments.agent, arguments.game, **placement, **agent_settings(arguments))


def method_settings(assignments: list[str]) -> Json:
    """Read the `--set key=value` flags."""
    settings = {}
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        if not equals:
            raise InputError(f"--set {assignment} has no value; write it like --set masks=8000")
        settings[key.strip()] = parse_yaml(value, f"--set {assignment}")
    return settings


def chosen_methods(arguments: Namespace, default: dict[str, tuple[str, Json]]) -> dict[str, tuple[str, Json]]:
    """Return the methods that the command names, or else `default`, each with its settings."""
    names = list(map(variant_name, arguments.method))
    methods = {name: (name, {}) for name in names} if names else default
    for key, value in method_settings(arguments.set).items():
        name, _, setting = key.rpartition(".")
        if not name and len(methods) != 1:
            raise InputError(f"--set {key} does not say which method it is for; write it like --set rise.masks=500")
        name = variant_name(name) if name else next(iter(methods))
        if name not in methods:
            raise unknown("method", name, methods).at(f"--set {key}")
        methods[name] = name, {**methods[name][1], setting: value}
    return methods


def _imported_into(folder: Path, source: str, arguments: Namespace) -> str | None:
    """Import a model into a folder, and return its device unless that is the processor."""
    imported = loading.import_agent(source, arguments.game, agent_settings(arguments))
    imported.save(folder)
    engine = imported.agent.engine
    return None if engine.is_on_cpu else engine.placement.device


@contextmanager
def agent_for_workers(source: str, arguments: Namespace) -> Iterator[AgentRef]:
    """Refer to the agent that the command names, by a folder from which workers can load it."""
    settings = agent_settings(arguments)
    placement = asked_placement(arguments.device, arguments.precision)
    with tempfile.TemporaryDirectory() as scratch:
        if not (folder := loading.agent_folder(source, arguments.game, settings)):
            own_device = _imported_into(folder := Path(scratch), source, arguments)
            placement = placement.model_copy(update={"device": placement.device or own_device})
        elif arguments.data:
            copy_on_recordings(folder, arguments.data, Path(scratch))
            folder = Path(scratch)
        yield AgentRef.of_folder(folder, placement=placement)
