"""The audit's intervention as a wrapper, so that an agent can be trained not to depend on a part of its observation."""

import copy
import math
from collections import deque
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import gymnasium
import numpy as np

from atari_saliency.core.errors import InputError, unknown
from atari_saliency.environments.atari.objects import THINGS, refuse_unknown_addresses
from atari_saliency.environments.atari.settings import rom_id
from atari_saliency.environments.edits import Edit, Move, Place
from atari_saliency.environments.gym.attributes import read_attribute
from atari_saliency.environments.gym.editing import Editor
from atari_saliency.environments.gym.layers import Layers
from atari_saliency.environments.reading_entries import entries_of, image_axes, image_keys

KEPT_STEPS = 4_096
KEPT_BYTES = 64 << 20
STRETCH = 50
"""The steps for which an object follows one earlier trajectory."""
FAILURES_AT_FIRST = 200
MOST_FAILED = 0.5
"""If more than this share of so many first edits fails, the training would hardly be what was asked for."""


class ResampleObservation(gymnasium.Wrapper, gymnasium.utils.RecordConstructorArgs):
    """Replace one part of the observation with what it was at a random earlier step, so that it tells nothing.

    Only the observation changes. The rewards, and the environment's own random stream, stay as they are. Make this
    the outermost wrapper of each environment, and name exactly one part.

    Args:
        env: the environment.
        region: a rectangle of the image, as (top, left, bottom, right) in pixels.
        entry: the key of one entry of a dict observation. With `region` or `feature`, it says which entry is meant.
        feature: the index of one feature of a vector, or several indices.
        thing: an object: its name in an Atari game that the audit knows, or its attributes or addresses.
        probability: the chance, at each step, that the part is replaced.

    Example:
        env = ResampleObservation(gymnasium.make("CarRacing-v3"), region=(84, 0, 96, 96), probability=0.5)
    """

    def __init__(
        self,
        env: gymnasium.Env,
        *,
        region: Sequence[int] | None = None,
        entry: str | None = None,
        feature: int | Sequence[int] | None = None,
        thing: Place | Sequence[Place] | None = None,
        probability: float = 1.0,
    ) -> None:
        if not isinstance(env, gymnasium.Env):
            raise InputError(f"ResampleObservation takes a gymnasium.Env, not a {type(env).__name__}; wrap each one")
        parts = {"region": region, "entry": entry, "feature": feature, "thing": thing}
        gymnasium.utils.RecordConstructorArgs.__init__(self, **parts, probability=probability)
        gymnasium.Wrapper.__init__(self, env)
        given = {name for name, value in parts.items() if value is not None}
        if len(given) != 1 and given not in ({"entry", "region"}, {"entry", "feature"}):
            raise InputError(
                "give ResampleObservation one of `region`, `entry`, `feature`, `thing`; for several, nest it"
            )
        if not 0 <= probability <= 1:
            raise InputError(f"probability is {probability}; give a number from 0 to 1")
        self.probability = probability
        self._random = np.random.default_rng()
        self._part = _Slice(env, region, entry, feature) if thing is None else _Object(env, thing)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        if seed is not None:
            # The second number keeps these draws apart from the environment's, which has the same seed.
            self._random = np.random.default_rng([seed, 1])
        is_replaced = self._random.random() < self.probability
        return self._part.resampled(lambda: self.env.reset(seed=seed, options=options), is_replaced, self._random)

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        is_replaced = self._random.random() < self.probability
        return self._part.resampled(lambda: self.env.step(action), is_replaced, self._random)


def _region_index(shape: tuple[int, ...], region: Sequence[int]) -> tuple[slice, ...]:
    if (axes := image_axes(shape)) is None:
        raise InputError(f"a region needs an image, but this observation has shape {shape}; use `feature`")
    height, width = (shape[axis] for axis in axes)
    is_whole = len(region) == 4 and all(isinstance(each, int | np.integer) for each in region)
    if not (is_whole and 0 <= region[0] < region[2] <= height and 0 <= region[1] < region[3] <= width):
        raise InputError(f"the region is {tuple(region)}; give top, left, bottom and right within {height} by {width}")
    top, left, bottom, right = region
    return *[slice(None)] * axes[0], slice(top, bottom), slice(left, right)


def _feature_index(shape: tuple[int, ...], feature: int | Sequence[int]) -> tuple[Any, ...]:
    """The features lie along the last axis, so in a stack of vectors every copy of one is replaced."""
    features = np.atleast_1d(feature)
    if not shape or features.dtype.kind not in "iu" or not ((features >= 0) & (features < shape[-1])).all():
        raise InputError(f"there is no feature {feature!r} in shape {shape}; give its index along the last axis")
    return ..., features


class _Slice:
    """A region, an entry or some features."""

    def __init__(
        self, env: gymnasium.Env, region: Sequence[int] | None, entry: str | None, feature: int | Sequence[int] | None
    ) -> None:
        spaces = entries_of(env.observation_space)
        if entry is None and None not in spaces:
            if region is None or len(images := image_keys(env.observation_space)) != 1:
                raise InputError(f"name the `entry` that holds this part, one of: {', '.join(map(str, spaces))}")
            (entry,) = images
        if entry not in spaces:
            raise unknown("entry", entry, filter(None, spaces))
        self._entry = entry
        shape = spaces[entry].shape or ()
        self._index: tuple[Any, ...] | None = None
        if region is not None:
            self._index = _region_index(shape, region)
        elif feature is not None:
            self._index = _feature_index(shape, feature)
        size = math.prod(shape) * np.dtype(spaces[entry].dtype).itemsize
        self._room = int(np.clip(KEPT_BYTES // max(size, 1), 2, KEPT_STEPS))
        self._earlier: list[Any] = []

    def _keep(self, value: Any, random: np.random.Generator) -> None:
        """Once the pool is full, a new value replaces a random one. So it follows the policy as that learns."""
        if len(self._earlier) < self._room:
            self._earlier.append(value)
        else:
            self._earlier[random.integers(self._room)] = value

    def resampled(self, operation: Any, is_replaced: bool, random: np.random.Generator) -> Any:
        observation, *rest = operation()
        true = observation if self._entry is None else observation[self._entry]
        shown = true
        if is_replaced and self._earlier:
            donor = self._earlier[random.integers(len(self._earlier))]
            shown = copy.deepcopy(donor) if self._index is None else np.array(true)
            if self._index is not None:
                shown[self._index] = donor
        self._keep(copy.deepcopy(true if self._index is None else np.asarray(true)[self._index]), random)
        return shown if self._entry is None else {**observation, self._entry: shown}, *rest


class _Object:
    """An object, which the environment itself draws as it moved at some earlier time."""

    def __init__(self, env: gymnasium.Env, thing: Place | Sequence[Place]) -> None:
        self._layers = Layers(env)
        self._editor = Editor(self._layers)
        self._places: tuple[Place, ...] = (thing,) if isinstance(thing, str | int) else tuple(thing)
        self._others: tuple[Place, ...] = ()
        if (ale := self._layers.ale) is not None:
            if ale.getFloat("repeat_action_probability"):
                raise InputError("an object cannot be moved under sticky actions; turn them off, or use a region")
            if isinstance(thing, str):
                self._places, self._others = _known_places(THINGS.get(rom_id(self._layers.inner._game), {}), thing)
            refuse_unknown_addresses(self._places)
        self._path: deque[Edit] = deque(maxlen=KEPT_STEPS)
        self._stretch: list[Edit] = []
        self._failures: list[str] = []

    def _read(self, place: Place) -> np.ndarray:
        ale = self._layers.ale
        return read_attribute(self._layers.inner, str(place)) if ale is None else np.array(ale.getRAM()[place])

    def _next_edit(self, random: np.random.Generator) -> Edit:
        if not self._stretch:
            start = int(random.integers(len(self._path)))
            self._stretch = [self._path[step] for step in range(start, min(start + STRETCH, len(self._path)))][::-1]
        return self._stretch.pop()

    def _count(self, failure: str) -> None:
        if len(self._failures) < FAILURES_AT_FIRST:
            self._failures.append(failure)
            failed = list(filter(None, self._failures))
            if len(failed) > MOST_FAILED * FAILURES_AT_FIRST:
                raise InputError(f"ResampleObservation cannot move this object alone: the edit {failed[-1]}")

    def resampled(self, operation: Any, is_replaced: bool, random: np.random.Generator) -> Any:
        moves: dict[Hashable, Move] = {}
        if self._path and is_replaced:
            moves[None] = Move([self._next_edit(random)], others=self._others)
        (observation, *rest), edited = self._editor.run(operation, moves)
        self._path.append({place: self._read(place) for place in self._places})
        if moves:
            self._count(edited[None].failure)
            observation = observation if edited[None].failure else edited[None].observation
        return observation, *rest


def _known_places(things: Mapping[str, Any], name: str) -> tuple[tuple[Place, ...], tuple[Place, ...]]:
    """Return the places of this object, and those of all other objects."""
    if name not in things:
        raise unknown("thing", name, things)
    others = tuple(place for other, thing in things.items() if other != name for place in thing.places)
    return things[name].places, others
