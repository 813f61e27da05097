"""What a user's environment and a user's recordings share: the forms of their observations and of their actions."""

import sys
from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from atari_saliency.core.errors import InputError
from atari_saliency.core.seeds import draws
from atari_saliency.environments.action_form import ActionForm
from atari_saliency.environments.entries import LARGEST_WHOLE, ObservationForm
from atari_saliency.environments.interface import ACTION_MASK, NOISE_SEED, EnvironmentSpec
from atari_saliency.environments.layout import Layout

MASKS = "action_masks"


class DescribedSpec(EnvironmentSpec):
    """An environment whose observations and actions an import has described."""

    title: str
    observation: ObservationForm
    action: ActionForm

    @property
    def name(self) -> str:
        return self.title

    @property
    def layout(self) -> Layout:
        return self.observation.layout

    @property
    def form(self) -> ObservationForm:
        return self.observation

    @property
    def action_names(self) -> tuple[str, ...]:
        return self.action.score_names

    @property
    def action_dimensions(self) -> tuple[str, ...]:
        return self.action.names if self.action.choices or self.action.shape is not None else ()

    @property
    def action_bounds(self) -> np.ndarray | None:
        return self.action.bounds

    @property
    def action_spans(self) -> tuple[float, ...]:
        return self.action.spans

    @property
    def is_continuous(self) -> bool:
        return self.action.shape is not None

    @property
    def action_choices(self) -> tuple[int, ...]:
        return self.action.choices

    @property
    def has_action_masks(self) -> bool:
        return self.action.is_masked

    @property
    def vector_lengths(self) -> dict[str, int]:
        lengths = {vector.key: vector.length for vector in self.observation.vectors}
        if self.action.draws_noise:
            lengths[NOISE_SEED] = 1
        if self.has_action_masks:
            lengths[ACTION_MASK] = len(self.action_names)
        return lengths

    def with_action(self, **changes: Any) -> Self:
        """Return the spec with these changes to the form of its actions."""
        return self.model_copy(update={"action": self.action.model_copy(update=changes)})

    def of_entry(self, name: str) -> Self:
        """Return the same environment with maps made of another entry of its observation."""
        return self.model_copy(update={"observation": self.observation.of_entry(name)})

    def vectors_of(self, observation: Any, seed: int, step: int) -> np.ndarray:
        """Return what travels in `memories` of one observation, with the seed of any noise that the policy draws."""
        vectors = self.observation.joined_vectors(observation)[0]
        if self.action.draws_noise:
            return np.append(vectors, np.float32(draws(seed, "policy noise", step).integers(LARGEST_WHOLE)))
        return vectors

    def images_and_vectors(self, states: Any) -> tuple[Any, np.ndarray | None]:
        form = self.observation
        if isinstance(states, list | tuple) and states and isinstance(states[0], Mapping):
            states = {key: [state[key] for state in states] for key in states[0]}
        if isinstance(states, Mapping):
            form.refuse_missing_keys(states, "the states")
            pictures = form.pictures(states)
            return pictures, self._completed(form.joined_vectors(states, len(pictures)), states.get(MASKS))
        given = np.asarray(states)
        is_ours = given.dtype == (np.float32 if form.ranges else np.uint8) and given.shape[-3:] == self.layout.shape
        if is_ours and form.newest_first and form.shape == self.layout.shape:
            raise InputError(
                "these states could have their newest frame first, as the environment's do, or last, as ours do; give "
                "the environment's own as float64, or the result of record_states itself"
            )
        if not is_ours and (form.ranges or given.shape[-len(form.shape) :] == form.shape):
            given = form.pictures({form.key: given} if form.key else given)
        if form.vectors:
            return given, None
        return given, self._completed(np.zeros((len(given) if given.ndim > 3 else 1, 0), np.float32), None)

    def _completed(self, vectors: np.ndarray, masks: Any) -> np.ndarray:
        """Add what a user's states do not hold: the seed of the policy's noise, which is 0, and any action masks."""
        parts = [vectors, np.zeros((len(vectors), int(self.action.draws_noise)))]
        if self.has_action_masks and masks is None:
            print("no action masks were given, so every action counts as allowed in these states", file=sys.stderr)
            masks = np.ones((len(vectors), len(self.action_names)))
        if self.has_action_masks:
            parts.append(np.reshape(masks, (len(vectors), -1)))
        return np.hstack(parts).astype(np.float32)
