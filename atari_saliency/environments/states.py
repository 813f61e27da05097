"""States: what a policy got and did at some steps. Every part of the library passes them on in this one form."""

import math
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from typing import NamedTuple, Self

import numpy as np

from atari_saliency.core.records import Array

CHUNK = 32
"""Observations per network call: enough to fill the processor, few enough to stay in its cache."""
VALUES_AT_A_TIME = 1 << 21


def at_a_time(shape: Sequence[int], most: int = CHUNK) -> int:
    """How many observations of this shape go through a network at once, so that large ones do not fill the memory."""
    return max(1, min(most, VALUES_AT_A_TIME // math.prod(shape)))


class Inputs(NamedTuple):
    """What a policy gets in some states. `EnvironmentSpec.entries` gives the observation's parts by their names."""

    observations: np.ndarray
    memories: np.ndarray
    """The policy's hidden state, followed by the other entries of a dict observation."""

    def only(self, rows: np.ndarray | list[int]) -> "Inputs":
        """Return a copy of these rows."""
        return Inputs(self.observations[rows], self.memories[rows])


@dataclass(frozen=True)
class Batch:
    """The states that a method explains. A map may depend on its own state's entries only.

    Attributes:
        observations: uint8 (N, H, W, channels), with each frame's colours, oldest frame first. An image that lies on no
            256 levels has its own values as float32, and so has a vector, as (N, 1, features, 1).
        previous: (N, H, W) or (N, H, W, colours), the frame before each observation's newest one.
        memories: float32 (N, length), the hidden state and then the other entries of a dict observation.
        actions: the actions to explain. Those with several dimensions are (N, dimensions).
        seeds: one for each state, from which a method draws all of its randomness.
        played: the actions that the agent really took, or None where they are not known.
    """

    observations: Array
    previous: Array
    memories: Array
    actions: Array
    seeds: Array
    played: Array | None = None

    @property
    def columns(self) -> dict[str, np.ndarray]:
        """The arrays that are present, by their names."""
        return {key: column for key, column in vars(self).items() if column is not None}

    @property
    def frame_shape(self) -> tuple[int, int]:
        """The height and width of a frame, and so of a map."""
        return self.observations.shape[1], self.observations.shape[2]

    def __len__(self) -> int:
        return len(self.observations)

    def __getitem__(self, rows: slice | np.ndarray) -> Self:
        return type(self)(**{key: column[rows] for key, column in self.columns.items()})

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """Return the states of all parts, one part after the other."""
        if len(parts) == 1:
            return parts[0]
        return cls(**{key: np.concatenate([part.columns[key] for part in parts]) for key in parts[0].columns})

    def chunks(self, size: int = CHUNK) -> Iterator[Self]:
        """Yield the states in order, at most `size` at a time."""
        return (self[start : start + size] for start in range(0, len(self), size))


@dataclass(frozen=True, kw_only=True)
class States(Batch):
    """A Batch that knows where its states come from. Its `actions` are the policy's best ones."""

    episodes: Array
    """The seed of each state's episode."""
    steps: Array

    def of_episodes(self, seeds: Sequence[int]) -> Self:
        """Return the states of these episodes."""
        return self._where(np.isin(self.episodes, seeds))

    def first_of_each_episode(self, count: int) -> Self:
        """Return at most `count` states of each episode."""
        earlier = np.tril(self.episodes[:, None] == self.episodes, -1).sum(-1)
        return self._where(earlier < count)

    def _where(self, is_chosen: np.ndarray) -> Self:
        """Return the chosen states. Every method asks for its states, so they are not copied if all are chosen."""
        return self if is_chosen.all() else self[is_chosen]


@dataclass(frozen=True, kw_only=True)
class RecordedStates(States):
    """A Batch that also says what happened in the episode.

    Attributes:
        steps: each state's step in its episode.
        rewards: the reward for the action that was played in each state.
        lives: the lives that were left in each state.
        colour: uint8 (N, height, width, 3), the screen as a person would see it.
        scores: the policy's action values, logits or continuous actions.
        values: the value of each state.
        chosen: the policy's own actions. `played` differs from them where a serve or a random action was forced.
        ram: the emulator's memory, which is empty outside Atari.
    """

    rewards: Array
    lives: Array
    colour: Array
    scores: Array
    values: Array
    chosen: Array
    ram: Array

    def without_screens(self) -> States:
        """Return only what a method and a test read, which is far less to send to a worker."""
        return States(**{column.name: getattr(self, column.name) for column in fields(States)})


class CompressedImages:
    """A column of images that is indexed like an array. A long episode's screens would otherwise take gigabytes."""

    def __init__(self) -> None:
        self._packed: list[bytes] = []
        self._example = np.zeros(0, np.uint8)

    def append(self, image: np.ndarray) -> None:
        """Add an image of the same shape as the others."""
        self._example = image
        self._packed.append(zlib.compress(image.tobytes(), 1))

    def __len__(self) -> int:
        return len(self._packed)

    def __getitem__(self, rows: int | np.ndarray) -> np.ndarray:
        if np.ndim(rows):
            return np.stack([self[row] for row in np.asarray(rows)])
        return np.frombuffer(zlib.decompress(self._packed[rows]), self._example.dtype).reshape(self._example.shape)


def spread_evenly(count: int, steps: int) -> np.ndarray:
    """Return up to `count` of so many steps, each from the middle of an equal stretch."""
    return np.unique(((np.arange(count) + 0.5) * steps / count).astype(int))


def backdrop(observation: np.ndarray) -> np.ndarray:
    """Return the newest frame, with older grey ones as a fainter trail, from what `Layout.shown` gives."""
    if observation.ndim == 4:
        return observation[:, :, -1]
    return np.maximum(observation[..., -1], observation.max(-1) // 2)
