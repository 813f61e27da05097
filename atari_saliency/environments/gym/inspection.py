"""Find out what a user's environment gives and takes, and check those findings over whole episodes."""

import copy
from collections.abc import Sequence
from contextlib import closing
from enum import EnumType
from typing import Any

import numpy as np

from atari_saliency.core.errors import InputError
from atari_saliency.core.files import array_digest
from atari_saliency.core.seeds import draws
from atari_saliency.environments.action_form import action_form
from atari_saliency.environments.atari.settings import rom_id
from atari_saliency.environments.gym.making import Players, label_of
from atari_saliency.environments.gym.spec import GymSpec
from atari_saliency.environments.gym.wrapped import Wrapped
from atari_saliency.environments.interface import UNREPEATABLE, Environment
from atari_saliency.environments.reading_entries import Features, image_keys, read_form, refuse_unfit_space
from atari_saliency.environments.rollout import Trajectory, checksum_of

MOST_SNAPSHOTS = 200
INEXACT_COPIES = (
    "a copy of its attributes is no exact snapshot, so we replay episodes from their seeds, and can move no objects"
)
STEPS = 40
VECTOR_STEPS = 400
"""Vectors are cheap, and their ranges show only over some episodes."""
FEWEST_CHANGES = 8
MOST_STEPS = 1_000
UNREAD_MASKS = "the environment has action_masks(), which this model does not read, so it may play any action"
NO_MASKS = "the model reads an action mask, but the environment has no action_masks(), so every action is allowed"
KNOWN_DIMENSIONS = {"CarRacing": ("STEER", "GAS", "BRAKE")}
KNOWN_FEATURES = {
    "LunarLander": ("x", "y", "x speed", "y speed", "angle", "angular speed", "left leg", "right leg"),
    "CartPoleEnv": ("position", "speed", "angle", "angular speed"),
}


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


def _stated_action_names(inner: Any) -> Sequence[str]:
    if hasattr(inner, "get_action_meanings"):
        return inner.get_action_meanings()
    if isinstance(getattr(inner, "actions", None), EnumType):
        return [action.name for action in inner.actions]
    return getattr(inner, "action_names", KNOWN_DIMENSIONS.get(type(inner).__name__, ()))


def _random_action(wrapped: Wrapped) -> Any:
    space = wrapped.action_space
    if not wrapped.has_masks or type(space).__name__ not in ("Discrete", "MultiDiscrete"):
        return space.sample()
    mask = wrapped.masks().astype(np.int8)
    return space.sample(tuple(np.split(mask, np.cumsum(space.nvec)[:-1])) if hasattr(space, "nvec") else mask)


def _first_observations(wrapped: Wrapped) -> list[Any]:
    """Return a random policy's first observations. We play on while an image stands still, as that tells nothing."""
    wrapped.action_space.seed(0)
    images = image_keys(wrapped.observation_space)[:1]
    wanted = STEPS if images else VECTOR_STEPS
    # An environment may write each observation into the same array.
    seen = [copy.deepcopy(wrapped.reset(0))]
    episode = steps = 0
    for played in range(MOST_STEPS):
        if len(seen) > wanted or (played >= wanted and len(seen) > FEWEST_CHANGES):
            break
        answer = wrapped.step(_random_action(wrapped), f"at step {steps} of seed {episode}")
        episode, steps = (episode + 1, 0) if answer.over else (episode, steps + 1)
        observation = wrapped.reset(episode) if answer.over else answer.observation
        if not any(np.array_equal(*(each[key] if key else each for each in (observation, seen[-1]))) for key in images):
            seen.append(copy.deepcopy(observation))
    return seen


def _stated_features(wrapped: Wrapped) -> Features:
    """Return the environment's own names for its features, unless a wrapper has changed its observations."""
    inner = wrapped.inner
    is_gymnasiums = type(inner).__module__.startswith("gymnasium.")
    names = getattr(inner, "feature_names", KNOWN_FEATURES.get(type(inner).__name__, ()) if is_gymnasiums else ())
    return names if wrapped.observation_space == inner.observation_space else ()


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
    maker: Any,
    reads_masks: bool = False,
    counts_from_0: bool = False,
    features: Features = (),
    keeps_floats: bool = False,
) -> tuple[GymSpec, list[str]]:
    """Take a first look at an environment, which `rechecked` later tests over whole episodes.

    Args:
        maker: a Gymnasium id, `module:function`, or a function.
        reads_masks: the model plays only actions that the environment's `action_masks()` allows.
        counts_from_0: the model's library sends an action's index, whatever number its space starts at.
        features: the names of the features, by default those that the environment states.
        keeps_floats: whether an image that is no uint8 is held as floats, even if it seems to lie on 256 levels.

    Returns:
        The environment's description, and what the user should know about it.
    """
    label = label_of(maker)
    with closing(Wrapped(label)) as wrapped:
        space = wrapped.observation_space
        refuse_unfit_space(space)
        action = action_form(wrapped.action_space, _stated_action_names(wrapped.inner))
        form, notes = read_form(
            space, _first_observations(wrapped), features or _stated_features(wrapped), keeps_floats
        )
        inner = wrapped.inner
        title = inner.spec.id if inner.spec else inner.title if Players.of(label) else type(inner).__name__
        rom = rom_id(inner._game) if wrapped.ale else None
        is_normalised = wrapped.normaliser is not None
        # The emulator's snapshot lacks the action that may stick.
        is_sticky = bool(wrapped.ale and wrapped.ale.getFloat("repeat_action_probability"))
        has_masks = wrapped.has_masks and action.shape is None
    if counts_from_0 and action.first:
        notes.append(f"its actions start at {action.first}, but the model's library sends them from 0 on, and so do we")
        action = action.model_copy(update={"first": 0})
    if has_masks and reads_masks and action.is_binary:
        raise InputError("we read no action masks for a MultiBinary; make it a MultiDiscrete of twos in a wrapper")
    if has_masks != reads_masks:
        notes.append(UNREAD_MASKS if has_masks else NO_MASKS)
    action = action.model_copy(update={"is_masked": has_masks and reads_masks})
    spec = GymSpec(env=label, title=title, observation=form, action=action, rom=rom, is_normalised=is_normalised)
    actions = spec.random_actions(draws(0, "inspection"), STEPS // 2)
    repeats = _repeats(spec, actions)
    # A copy of one player's environment would take the other players' networks along.
    copies = repeats and not is_sticky and not Players.of(label) and _copies(spec, actions)
    spec = spec.model_copy(update={"repeats": repeats, "copies": copies})
    if not spec.copies:
        notes.append(INEXACT_COPIES if repeats else UNREPEATABLE)
    return spec, notes
