"""Recordings as an environment in which no action has any effect.

A seed stands for one recorded episode. A step limit does not cut that episode, but thins it, so that only as many
frames are read as are needed. Only a policy with a hidden state has to see every step.
"""

import math
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Any, Literal, NamedTuple

import numpy as np

from atari_saliency.core.errors import InputError
from atari_saliency.core.seeds import draws
from atari_saliency.core.settings import only_if_set
from atari_saliency.environments.described import DescribedSpec
from atari_saliency.environments.interface import Action, Environment, Snapshot, Step
from atari_saliency.environments.layout import shrunk
from atari_saliency.environments.recordings.interface import Observations, Recordings, at_steps
from atari_saliency.environments.recordings.opening import blamed_on_the_recordings, digest_of, open_recordings
from atari_saliency.environments.states import at_a_time

FEWEST_EPISODES = 5
"""Fewer would give no interval, and are cut into segments."""
SEGMENTS = 32
SHORTEST_SEGMENT = 8


class Segment(NamedTuple):
    """A whole episode, or a contiguous part of one."""

    episode: int
    start: int
    stop: int


def segments_of(lengths: Sequence[int]) -> list[Segment]:
    """Return the units of all statistics, in a seeded order, since a dataset is often sorted by task or by date."""
    longest = max(lengths) if len(lengths) >= FEWEST_EPISODES else max(sum(lengths) / SEGMENTS, SHORTEST_SEGMENT)
    segments = []
    for episode, length in enumerate(lengths):
        edges = np.linspace(0, length, max(1, math.floor(length / longest + 1e-9)) + 1).round().astype(int).tolist()
        segments += [Segment(episode, *ends) for ends in pairwise(edges)]
    return [segments[place] for place in draws(0, "recorded episodes").permutation(len(segments))]


@lru_cache(maxsize=2)
def _segments(recordings: Recordings) -> list[Segment]:
    return segments_of(recordings.lengths)


def with_history(recordings: Recordings, episode: int, steps: np.ndarray, history: int, keys: Sequence[str]) -> Any:
    """Return the observations at these steps. With a `history`, each is a stack of so many, oldest first."""
    stacks = (steps[:, None] + np.arange(1 - max(history, 1), 1)).clip(0)
    needed, places = np.unique(stacks, return_inverse=True)
    places = places.reshape(stacks.shape)

    def stacked(column: np.ndarray) -> np.ndarray:
        return column[places[:, -1] if not history or column.dtype.kind == "U" else places]

    read: Observations = recordings.observations(episode, needed, keys)
    return {key: stacked(column) for key, column in read.items()} if isinstance(read, Mapping) else stacked(read)


class RecordingSpec(DescribedSpec):
    """Describes a user's recordings."""

    data: str
    """Their path."""
    digest: str
    episodes: int
    """The number of episodes, or of the segments that few episodes are cut into."""
    is_segmented: bool
    has_actions: bool
    history: int = only_if_set(0)
    """Unless it is 0, the policy takes a stack of so many steps' observations."""
    is_sequential: bool = only_if_set(False)
    """The policy has a hidden state, and must see every step."""
    watched_steps: int = only_if_set(0)
    """Unless it is 0, a seed is an episode's own number in the recordings, and so many of its first steps count."""

    @property
    def recordings(self) -> Recordings:
        """The opened recordings."""
        return open_recordings(self.data, self.digest)

    @property
    def recorded_episodes(self) -> int:
        return self.episodes

    @property
    def recorded_as(self) -> Literal["episodes", "segments"]:
        return "segments" if self.is_segmented else "episodes"

    @property
    def has_recorded_actions(self) -> bool:
        return self.has_actions

    @property
    def is_identified(self) -> bool:
        return bool(self.digest)

    @property
    def why_nothing_moves(self) -> str:
        return "needs a simulator that draws the object elsewhere"

    def open(self, wait_frames: int = 0, keep_screen: bool = False) -> Environment:
        return _Playback(self, keep_screen)

    def refuse_changed_files(self) -> None:
        if digest_of(self.data) != self.digest:
            raise InputError(f"{self.data} has changed since this agent was imported with it; import it again")

    def other_seeds(self, purpose: str, count: int) -> list[int]:
        """They count down from the last episode, and so meet the tested ones only where there are few."""
        return list(range(self.episodes))[::-1][:count]

    def steps_for(self, step_limit: int, states: int) -> int:
        return step_limit if self.is_sequential else min(step_limit, states)

    def segment(self, seed: int) -> Segment:
        """Return what a seed stands for."""
        lengths = self.recordings.lengths
        if not self.watched_steps:
            return _segments(self.recordings)[seed % self.episodes]
        if seed >= len(lengths):
            raise InputError(f"the recordings have the episodes 0 to {len(lengths) - 1}; choose one of them as `seed`")
        return Segment(seed, 0, min(lengths[seed], self.watched_steps))

    def visited_steps(self, seed: int, step_limit: int | None) -> np.ndarray:
        """Return the recorded steps that an episode visits: all, or one from each of `step_limit` equal stretches."""
        _, start, stop = self.segment(seed)
        if self.is_sequential or not step_limit or step_limit >= stop - start:
            return np.arange(start, stop, self.action.chunk_steps if self.is_sequential else 1)
        edges = np.linspace(start, stop, step_limit + 1).round().astype(int)
        return draws(seed, "recorded steps").integers(edges[:-1], edges[1:])

    def place_of(self, seed: int, step: int, step_limit: int) -> tuple[int, int]:
        return self.segment(seed).episode, int(self.visited_steps(seed, step_limit)[step])

    def actions_at(self, episode: int, steps: np.ndarray) -> np.ndarray | None:
        """Return the recorded actions in the policy's own form. A chunk that overhangs the end repeats the last one."""
        if (actions := self.recordings.actions(episode)) is None:
            return None
        form = self.action
        if not self.action_dimensions:
            return np.reshape(actions, len(actions))[steps].astype(int) - form.first
        chunks = actions[(steps[:, None] + np.arange(form.chunk)).clip(max=len(actions) - 1)]
        return chunks.reshape(len(steps), -1).astype(np.float32 if self.is_continuous else int)


class _Playback(Environment):
    """Its `last_action` is the recorded one, where there are any."""

    lives = 0
    life_lost = False

    def __init__(self, spec: RecordingSpec, keep_screen: bool) -> None:
        self._spec = spec
        self._keep_screen = keep_screen
        self.screen = np.zeros((0, 0, 3), np.uint8)

    def reset(self, seed: int) -> None:
        spec = self._spec
        self.seed = seed
        self.steps = 0
        self.last_action = 0
        self._episode = spec.segment(seed).episode
        self._visited = spec.visited_steps(seed, self.step_limit)
        self._ahead: dict[int, Any] = {}
        with blamed_on_the_recordings(spec.data):
            self._actions = spec.actions_at(self._episode, self._visited)
        self._see()

    def _read_ahead(self) -> None:
        """Read the next few steps together, each with the step before it, from which its motion is told."""
        spec, form = self._spec, self._spec.observation
        steps = self._visited[self.steps :][: at_a_time([math.prod(form.shape) + spec.vector_length])]
        steps = np.union1d(steps, (steps - 1).clip(0))
        keys = [key for key in (form.key, *(each.key for each in form.vectors)) if key]
        read = with_history(spec.recordings, self._episode, steps, spec.history, keys)
        if isinstance(read, Mapping) != bool(form.key):
            given = f"a dict of {', '.join(read)}" if isinstance(read, Mapping) else "a bare array"
            raise InputError(
                f"the recorded observations are {given}, but the policy takes {', '.join(keys) or 'an array'}"
            )
        if form.key:
            form.refuse_missing_keys(read, "the recordings")
        self._ahead = {step: at_steps(read, row) for row, step in enumerate(steps.tolist())}

    def _see(self) -> None:
        spec, form = self._spec, self._spec.observation
        step = int(self._visited[self.steps])
        try:
            with blamed_on_the_recordings(spec.data):
                if step not in self._ahead or max(step - 1, 0) not in self._ahead:
                    self._read_ahead()
                earlier, held = (form.pictures(self._ahead[each])[0] for each in (max(step - 1, 0), step))
                self.vectors = spec.vectors_of(self._ahead[step], self._episode, step)
        except InputError as error:
            raise error.at(f"episode {self._episode}, step {step}") from None
        if spec.has_action_masks:
            self.vectors = np.append(self.vectors, np.ones(len(spec.action_names), np.float32))
        self.frames = [form.layout.frame(earlier, 0), *form.layout.split(held)]
        if self._keep_screen:
            screen = form.layout.in_colour(self.frames[-1])
            self.screen = screen if form.layout.is_vector else shrunk(screen)

    def step(self, action: Action) -> Step:
        self.last_action = action if self._actions is None else self._actions[self.steps]
        self.steps += 1
        is_over = self.steps >= len(self._visited)
        if not is_over:
            self._see()
        return Step(0.0, False, is_over)

    def snapshot(self) -> Snapshot:
        return {"seed": np.array(self.seed), "steps": np.array(self.steps)}

    def restore(self, snapshot: Snapshot) -> None:
        self.reset(int(snapshot["seed"]))
        self.steps = int(snapshot["steps"])
        self._see()
