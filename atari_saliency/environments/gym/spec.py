"""A user's environment behind the protocol of environments."""

import sys
from collections.abc import Mapping, Sequence
from contextlib import closing
from functools import cache
from typing import Any

import numpy as np

from atari_saliency.core.errors import InputError
from atari_saliency.core.own_code import is_entry, is_own_entry
from atari_saliency.environments.atari.spec import AtariSpec
from atari_saliency.environments.edits import Place
from atari_saliency.environments.gym.environment import GymEnvironment, GymSettings
from atari_saliency.environments.gym.making import is_from_a_library
from atari_saliency.environments.gym.wrapped import MASKS
from atari_saliency.environments.interface import ACTION_MASK, Environment, EnvironmentSpec, Layout, SceneObject


def is_own_code(env: object) -> bool:
    """Say whether `env` is `module:function`, or Gymnasium's `module:Id-v0`."""
    return is_own_entry(env) or (isinstance(env, str) and ":" in env and not is_entry(env))


@cache
def _console(rom: str, actions: tuple[str, ...]) -> AtariSpec:
    plain = AtariSpec(rom=rom)
    return next((each for each in plain.action_sets if each.action_names == actions), plain)


class GymSpec(GymSettings, EnvironmentSpec):
    """Describes a Gymnasium environment inside the user's own wrappers."""

    @property
    def name(self) -> str:
        return self.rom or self.title

    @property
    def layout(self) -> Layout:
        return self.observation.layout

    @property
    def action_names(self) -> tuple[str, ...]:
        return self.action.names

    def open(self, wait_frames: int = 0, keep_screen: bool = False) -> Environment:
        """Any wait at the start is the wrappers' affair."""
        return GymEnvironment(self, keep_screen)

    @property
    def own_entries(self) -> list[str]:
        return [self.env] if is_own_code(self.env) else []

    @property
    def is_identified(self) -> bool:
        return not self.own_entries and is_from_a_library(self.env)

    @property
    def console(self) -> AtariSpec | None:
        return _console(self.rom, self.action_names) if self.rom else None

    @property
    def action_bounds(self) -> np.ndarray | None:
        return self.action.bounds

    @property
    def image_name(self) -> str:
        return self.observation.key or "image"

    @property
    def vector_lengths(self) -> dict[str, int]:
        lengths = {vector.key: vector.length for vector in self.observation.vectors}
        return {**lengths, ACTION_MASK: len(self.action_names)} if self.has_action_masks else lengths

    @property
    def has_action_masks(self) -> bool:
        return self.action.is_masked

    @property
    def restores_by_replay(self) -> bool:
        return not self.copies

    @property
    def repeats_itself(self) -> bool:
        return self.repeats

    @property
    def things(self) -> Mapping[str, SceneObject]:
        return self.console.things if self.console else {}

    @property
    def why_nothing_moves(self) -> str:
        if self.copies:
            return ""
        if self.rom:
            return "needs an exact copy of the environment, which sticky actions or a wrapper's open file prevent"
        return "needs an exact copy of the environment, and this one holds something that cannot be copied"

    def refuse_unknown_places(self, places: Sequence[Place]) -> None:
        if self.console:
            self.console.refuse_unknown_places(places)
            return
        with closing(self.open()) as env:
            env.reset(0)
            for place in places:
                env.read(place)

    def images_and_vectors(self, states: Any) -> tuple[Any, np.ndarray | None]:
        form = self.observation
        if isinstance(states, list | tuple) and states and isinstance(states[0], Mapping):
            states = {key: [state[key] for state in states] for key in states[0]}
        if isinstance(states, Mapping):
            if missing := [key for key in (form.key, *(each.key for each in form.vectors)) if key not in states]:
                raise InputError(f"the states have no {missing[0]}; give observations of the agent's environment")
            pictures = form.pictures(states)
            return pictures, self._with_masks(form.joined_vectors(states, len(pictures)), states.get(MASKS))
        given = np.asarray(states)
        is_ours = given.dtype == np.uint8 and given.shape[-3:] == self.layout.shape
        if is_ours and form.newest_first and form.shape == self.layout.shape:
            raise InputError(
                "these states could have their newest frame first, as the environment's do, or last, as ours do; give "
                "the environment's own as float32, or the result of record_states itself"
            )
        if not is_ours and given.shape[-len(form.shape) :] == form.shape:
            given = form.pictures({form.key: given} if form.key else given)
        if form.vectors or not self.has_action_masks:
            return given, None
        return given, self._with_masks(np.zeros((len(given) if given.ndim > 3 else 1, 0), np.float32), None)

    def _with_masks(self, vectors: np.ndarray, masks: Any) -> np.ndarray:
        if not self.has_action_masks:
            return vectors
        if masks is None:
            print("no action masks were given, so every action counts as allowed in these states", file=sys.stderr)
            masks = np.ones((len(vectors), len(self.action_names)))
        return np.hstack([vectors, np.reshape(masks, (len(vectors), -1))]).astype(np.float32)
