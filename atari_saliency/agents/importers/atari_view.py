"""How a model that came without its environment sees an Atari game: as the user says, or as is usual for its kind."""

from collections.abc import Mapping
from typing import Any

from atari_saliency.agents.importers.feed import GIVE_ENV
from atari_saliency.agents.importers.inspection import unlike_environment
from atari_saliency.core.errors import InputError
from atari_saliency.core.own_code import is_entry
from atari_saliency.core.settings import Json
from atari_saliency.environments.atari.emulator import frame_size_of
from atari_saliency.environments.atari.settings import implied_by_name, is_envpool_name, skips_frames_itself
from atari_saliency.environments.atari.spec import AtariSpec

BREAKOUT_CROP = (34, 194)
"""The playing field, as most hand-written preprocessing cuts it out."""
ENVPOOL_VIEW = {"preprocess": None, "resize": "area", "max_pool": True}
COLOURS = 3


def _refuse_contradictions(name: str, given: Json, declared: Json, usual: Json) -> None:
    for key, value in declared.items():
        if given.get(key, value) != value:
            raise InputError(f"{name} takes frames with {key} {value}, not {given[key]}; leave {key} out")
    if given.get("preprocess") and (cutting := {"crop", "resize"} & given.keys()):
        raise InputError(f"`preprocess` makes the whole frame, so `{min(cutting)}` would do nothing; leave one out")
    channels = (usual | declared).get("stack", 1)
    if "stack" not in given and not channels % COLOURS:
        raise InputError(
            f"{name} takes {channels} channels, which may be colours; {GIVE_ENV}, or set `stack` to {channels} if "
            "they are grey frames"
        )
    if "preprocess" in usual and skips_frames_itself(given["rom"]) and "frames_per_step" not in given:
        raise InputError(
            f"{given['rom']} skips frames by itself, and the library's wrapper skips 4 of those steps again; "
            f"{GIVE_ENV}, or set `frames_per_step`, to 4 if only one of them skipped"
        )


def atari_view(name: str, settings: Mapping[str, Any], declared: Json, usual: Json) -> AtariSpec:
    """`declared` is what the model states, and `usual` what its layers or its library suggest."""
    given: Json = {key: tuple(value) if isinstance(value, list) else value for key, value in settings.items()}
    _refuse_contradictions(name, given, declared, usual)
    written = given.pop("rom")
    implied = implied_by_name(written)
    rom = AtariSpec(rom=implied["rom"])
    if is_envpool_name(written):
        usual = usual | ENVPOOL_VIEW
    if "preprocess" in usual:
        usual = {**usual, "serve": "FIRE" if "FIRE" in rom.action_names else None}
        if {"crop", "resize"} & given.keys():
            usual = {**usual, "preprocess": None, "resize": "area"}
    elif rom.rom == "breakout":
        # A frame that is not square is the whole screen, scaled.
        is_square = not isinstance({**declared, **given}.get("size"), tuple)
        usual = {**usual, "serve": "FIRE", "crop": BREAKOUT_CROP if is_square else None}
    environment = AtariSpec.parse({**usual, **implied, **declared, **given}, "game")
    if is_entry(environment.preprocess) and "size" not in {*declared, *given}:
        environment = AtariSpec.parse(
            {**environment.plain(), "size": frame_size_of(environment)}, f"the frames of {environment.preprocess}"
        )
    return environment


def with_actions(environment: AtariSpec, actions: int, given: Mapping[str, Any]) -> AtariSpec:
    """Return the Atari game with the set of actions that the model scores."""
    fitting = next(
        (each for each in (environment, *environment.action_sets[1:]) if len(each.action_names) == actions), None
    )
    if fitting is None:
        raise unlike_environment(actions, environment)
    if fitting.all_actions and given.get("all_actions") is False:
        raise InputError(f"the model gives {actions} action values or logits; leave `all_actions` out")
    return fitting


def view_text(environment: AtariSpec) -> list[str]:
    """Describe how the game is played and seen, for the line that an import prints."""
    height, width, stack = environment.layout.shape
    lines = f"lines {environment.crop[0]} to {environment.crop[1] - 1}" if environment.crop else "the whole screen"
    skip = environment.frames_per_step
    return [
        f"{environment.preprocess} preprocessing"
        if environment.preprocess
        else f"grey, {lines}, {environment.resize} resize",
        f"{height}x{width}, stack of {stack}",
        f"{skip if isinstance(skip, int) else ' to '.join(map(str, skip))} frames a step",
        "max-pooled" if environment.max_pool else "no max-pooling",
        f"sticky actions ({environment.sticky:g})" if environment.sticky else "",
    ]
