"""Find out what a user's environment gives and takes, and check those findings over whole episodes."""

import copy
from collections.abc import Sequence
from contextlib import closing
from enum import EnumType
from typing import Any

import numpy as np

from atari_saliency.core.errors import InputError, one_line
from atari_saliency.core.files import array_digest
from atari_saliency.core.seeds import draws
from atari_saliency.environments.atari.settings import rom_id
from atari_saliency.environments.gym.environment import ActionForm
from atari_saliency.environments.gym.making import label_of
from atari_saliency.environments.gym.observations import image_key, read_form
from atari_saliency.environments.gym.spec import GymSpec
from atari_saliency.environments.gym.wrapped import Wrapped
from atari_saliency.environments.interface import UNREPEATABLE, Environment
from atari_saliency.environments.rollout import Trajectory, checksum_of

MOST_SNAPSHOTS = 200
INEXACT_COPIES = (
    "a copy of its attributes is no exact snapshot, so we replay episodes from their seeds, and can move no objects"
)
STEPS = 40
FEWEST_CHANGES = 8
MOST_STEPS = 1_000
UNREAD_MASKS = "the environment has action_masks(), which this model does not read, so it may play any action"
NO_MASKS = "the model reads an action mask, but the environment has no action_masks(), so every action is allowed"
KNOWN_DIMENSIONS = {"CarRacing": ("STEER", "GAS", "BRAKE")}


def _replays_alike(spec: GymSpec, trajectory: Trajectory) -> bool:
    """Say whether the episode repeats. With `copies`, stepping aside from snapshots must leave no trace either."""
    seed, actions = trajectory.seed, trajectory.played
    aside = spec.random_actions(draws(seed, "step aside"), len(actions))
    stride = 1 + len(actions) // MOST_SNAPSHOTS
    with closing(spec.open()) as env:
        env.reset(seed)
        for index, action in enumerate(actions):
            if spec.copies and not index % stride:
                snapshot = env.snapshot()
                env.step(aside[index])
                env.restore(snapshot)
            if checksum_of(env, env.step(action)) != trajectory.checksums[index]:
                return False
    return True


def rechecked(spec: GymSpec, trajectory: Trajectory) -> tuple[GymSpec, str | None]:
    """Return the spec less what this episode shows to be false, and in that case what to tell the user."""
    if not spec.repeats:
        return spec, None
    try:
        if _replays_alike(spec, trajectory):
            return spec, None
    except Exception:
        # An attribute that appears late may not be copyable. The environment's own errors come again below.
        if not spec.copies:
            raise
    replayed = spec.model_copy(update={"copies": False})
    if spec.copies and _replays_alike(replayed, trajectory):
        return replayed, INEXACT_COPIES
    return replayed.model_copy(update={"repeats": False}), UNREPEATABLE


def _action_names(inner: Any, count: int) -> tuple[str, ...]:
    """Return the environment's own names for its actions, unless a wrapper has changed their number."""
    stated: Sequence[str] = getattr(inner, "action_names", KNOWN_DIMENSIONS.get(type(inner).__name__, ()))
    if hasattr(inner, "get_action_meanings"):
        stated = inner.get_action_meanings()
    elif isinstance(getattr(inner, "actions", None), EnumType):
        stated = [action.name for action in inner.actions]
    names = tuple(str(name).upper() for name in stated)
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
    """Return a random policy's first observations. We play on while the image stands still, as that tells nothing."""
    wrapped.action_space.seed(0)
    key = image_key(wrapped.observation_space)
    is_masked = wrapped.has_masks and hasattr(wrapped.action_space, "n")
    # An environment may write each observation into the same array.
    seen = [copy.deepcopy(wrapped.reset(0))]
    episode = steps = 0
    for played in range(MOST_STEPS):
        if len(seen) > STEPS or (played >= STEPS and len(seen) > FEWEST_CHANGES):
            break
        action = wrapped.action_space.sample(*([wrapped.masks().astype(np.int8)] if is_masked else []))
        answer = wrapped.step(action, f"at step {steps} of seed {episode}")
        episode, steps = (episode + 1, 0) if answer.over else (episode, steps + 1)
        observation = wrapped.reset(episode) if answer.over else answer.observation
        if not np.array_equal(*((each[key] if key else each) for each in (observation, seen[-1]))):
            seen.append(copy.deepcopy(observation))
    return seen


def _digests(envs: Sequence[Environment], actions: np.ndarray) -> list[str]:
    """Play the environments side by side, as episodes are played, so that randomness which they share shows too."""
    seen: list[list[np.ndarray]] = [[env.observation] for env in envs]
    for action in actions:
        steps = [env.step(action) for env in envs]
        for arrays, env, step in zip(seen, envs, steps, strict=True):
            arrays += [env.observation, env.vectors, np.array(step.reward)]
        if any(step.over for step in steps):
            break
    return [array_digest(*arrays) for arrays in seen]


def _repeats(spec: GymSpec, actions: np.ndarray) -> bool:
    with closing(spec.open()) as first, closing(spec.open()) as second:
        for seed in (0, 1):
            first.reset(seed)
            second.reset(seed)
            if len(set(_digests([first, second], actions))) > 1:
                return False
    return True


def _copies(spec: GymSpec, actions: np.ndarray) -> bool:
    with closing(spec.model_copy(update={"copies": True}).open()) as env:
        env.reset(0)
        try:
            start = env.snapshot()
            first = _digests([env], actions)
            env.restore(start)
            return first == _digests([env], actions)
        except Exception:
            # Whatever a compiled part of it raises when it is copied.
            return False


def inspect_environment(
    maker: Any, reads_masks: bool = False, counts_from_0: bool = False
) -> tuple[GymSpec, list[str]]:
    """Take a first look at an environment, which `rechecked` later tests over whole episodes.

    Args:
        maker: a Gymnasium id, `module:function`, or a function.
        reads_masks: the model plays only actions that the environment's `action_masks()` allows.
        counts_from_0: the model's library sends an action's index, whatever number its space starts at.

    Returns:
        The environment's description, and what the user should know about it.
    """
    label = label_of(maker)
    with closing(Wrapped(label)) as wrapped:
        image_key(wrapped.observation_space)
        action = _action_form(wrapped)
        form, notes = read_form(wrapped.observation_space, _first_observations(wrapped))
        inner = wrapped.inner
        title = inner.spec.id if inner.spec else type(inner).__name__
        rom = rom_id(inner._game) if wrapped.ale else None
        is_normalised = wrapped.normaliser is not None
        # The emulator's snapshot lacks the action that may stick.
        is_sticky = bool(wrapped.ale and wrapped.ale.getFloat("repeat_action_probability"))
        has_masks = wrapped.has_masks and action.shape is None
    if counts_from_0 and action.first:
        notes.append(f"its actions start at {action.first}, but the model's library sends them from 0 on, and so do we")
        action = action.model_copy(update={"first": 0})
    if has_masks != reads_masks:
        notes.append(UNREAD_MASKS if has_masks else NO_MASKS)
    action = action.model_copy(update={"is_masked": has_masks and reads_masks})
    spec = GymSpec(env=label, title=title, observation=form, action=action, rom=rom, is_normalised=is_normalised)
    actions = spec.random_actions(draws(0, "inspection"), STEPS // 2)
    repeats = _repeats(spec, actions)
    spec = spec.model_copy(update={"repeats": repeats, "copies": repeats and not is_sticky and _copies(spec, actions)})
    if not spec.copies:
        notes.append(INEXACT_COPIES if repeats else UNREPEATABLE)
    return spec, notes
