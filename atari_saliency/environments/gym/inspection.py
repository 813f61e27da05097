"""Find out what a user's environment gives and takes, by playing a few steps of it."""

from collections.abc import Sequence
from contextlib import closing
from enum import EnumType
from typing import Any

import numpy as np

from atari_saliency.core.errors import InputError, one_line
from atari_saliency.core.files import array_digest
from atari_saliency.core.seeds import draws
from atari_saliency.environments.atari.names import rom_id
from atari_saliency.environments.gym.making import label_of
from atari_saliency.environments.gym.observations import picture_key, read_form
from atari_saliency.environments.gym.settings import ActionForm
from atari_saliency.environments.gym.spec import GymSpec
from atari_saliency.environments.gym.wrapped import Wrapped
from atari_saliency.environments.interface import UNREPEATABLE, Environment

STEPS = 40
KNOWN_DIMENSIONS = {"CarRacing": ("STEER", "GAS", "BRAKE")}


def _action_names(inner: Any, count: int) -> tuple[str, ...]:
    """The environment's own, unless a wrapper has changed their number."""
    own: Sequence[str] = getattr(inner, "action_names", KNOWN_DIMENSIONS.get(type(inner).__name__, ()))
    if hasattr(inner, "get_action_meanings"):
        own = inner.get_action_meanings()
    elif isinstance(getattr(inner, "actions", None), EnumType):
        own = [action.name for action in inner.actions]
    names = tuple(str(name).upper() for name in own)
    return names if len(set(names)) == len(names) == count else tuple(f"ACTION_{index}" for index in range(count))


def _action_form(wrapped: Wrapped) -> ActionForm:
    from gymnasium import spaces

    space = wrapped.action_space
    if isinstance(space, spaces.Discrete) and space.n > 1:
        return ActionForm(names=_action_names(wrapped.inner, int(space.n)), first=int(space.start))
    if not isinstance(space, spaces.Box) or space.dtype.kind != "f":
        raise InputError(
            f"the environment's actions are {one_line(ValueError(space))[:80]}, and we have only a Discrete of two or "
            "more, and a Box of floats; wrap it so that it takes one of those"
        )
    low, high = (
        tuple(float(end) if np.isfinite(end) else None for end in ends.flat) for ends in (space.low, space.high)
    )
    return ActionForm(names=_action_names(wrapped.inner, len(low)), shape=space.shape, low=low, high=high)


def _first_observations(wrapped: Wrapped) -> list[Any]:
    wrapped.action_space.seed(0)
    key = picture_key(wrapped.observation_space)
    observations = [wrapped.reset(0)]
    seen = []
    for _ in range(STEPS):
        # An environment may write each observation into the same array.
        seen.append({key: np.array(observations[-1][key])} if key else np.array(observations[-1]))
        answer = wrapped.step(wrapped.action_space.sample())
        observations.append(wrapped.reset(0) if answer.over else answer.observation)
    return seen


def _courses(games: Sequence[Environment], actions: np.ndarray) -> list[str]:
    """Side by side, as games are played, so that randomness which they share shows too."""
    seen: list[list[np.ndarray]] = [[game.observation] for game in games]
    for action in actions:
        steps = [game.step(action) for game in games]
        for own, game, step in zip(seen, games, steps, strict=True):
            own += [game.observation, game.vectors, np.array(step.reward)]
        if any(step.over for step in steps):
            break
    return [array_digest(*own) for own in seen]


def _repeats(spec: GymSpec, actions: np.ndarray) -> bool:
    with closing(spec.open()) as first, closing(spec.open()) as second:
        for seed in (0, 1):
            first.reset(seed)
            second.reset(seed)
            if len(set(_courses([first, second], actions))) > 1:
                return False
    return True


def _copies(spec: GymSpec, actions: np.ndarray) -> bool:
    with closing(spec.model_copy(update={"copies": True}).open()) as game:
        game.reset(0)
        try:
            start = game.snapshot()
            first = _courses([game], actions)
            game.restore(start)
            return first == _courses([game], actions)
        except Exception:
            # Whatever a compiled part of it raises when it is copied.
            return False


def inspect_environment(maker: Any) -> tuple[GymSpec, list[str]]:
    """Also returns what the user should know about it."""
    label = label_of(maker)
    with closing(Wrapped(label)) as wrapped:
        picture_key(wrapped.observation_space)
        action = _action_form(wrapped)
        try:
            observations = _first_observations(wrapped)
        except InputError:
            raise
        except Exception as error:
            raise InputError(
                f"the environment fails when it is played ({one_line(error)[:200]}); check it with "
                "gymnasium.utils.env_checker.check_env"
            ) from None
        form, is_rounded = read_form(wrapped.observation_space, observations)
        inner = wrapped.inner
        title = inner.spec.id if inner.spec else type(inner).__name__
        rom = rom_id(inner._game) if wrapped.ale else None
        is_normalised = wrapped.normaliser is not None
        # The emulator's snapshot lacks the action that may stick.
        is_sticky = bool(wrapped.ale and wrapped.ale.getFloat("repeat_action_probability"))
    spec = GymSpec(env=label, title=title, observation=form, action=action, rom=rom, is_normalised=is_normalised)
    actions = spec.random_actions(draws(0, "inspection"), STEPS // 2)
    repeats = _repeats(spec, actions)
    spec = spec.model_copy(update={"repeats": repeats, "copies": repeats and not is_sticky and _copies(spec, actions)})
    notes = {UNREPEATABLE: not repeats, "its pictures are rounded to 256 levels": is_rounded}
    return spec, [note for note, holds in notes.items() if holds]
