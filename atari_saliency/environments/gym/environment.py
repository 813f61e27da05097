"""A user's environment behind our interface, with what we know of it. Its snapshot is its seed and its actions."""

from collections.abc import Hashable, Mapping
from functools import partial
from typing import Any, NamedTuple

import cv2
import numpy as np

from atari_saliency.core.errors import InputError
from atari_saliency.core.files import array_digest
from atari_saliency.core.seeds import draws
from atari_saliency.core.settings import Settings, only_if_set
from atari_saliency.environments.edits import EditedStacks, Place, Redrawn
from atari_saliency.environments.gym.attributes import read_attribute
from atari_saliency.environments.gym.editing import Edited, Editor
from atari_saliency.environments.gym.observations import ObservationForm
from atari_saliency.environments.gym.wrapped import MASKS, SEEDS, Wrapped
from atari_saliency.environments.interface import Action, Environment, Snapshot, Step

KEPT_BOOKMARKS = 256
REVERSED_STEPS = 20
LARGEST_SCREEN = 256
"""A screen is shrunk to this many pixels a side, since all of an episode's screens go into a page."""
COUNTERS = ("steps", "lives", "life_lost", "restarted", "last_action", "frames", "vectors", "screen")


class ActionForm(Settings):
    """The action space of a Gymnasium environment, in a form that can be stored."""

    names: tuple[str, ...]
    first: int = 0
    """The environment's own number of the first discrete action."""
    shape: tuple[int, ...] | None = None
    """The shape of a continuous action."""
    low: tuple[float | None, ...] = ()
    high: tuple[float | None, ...] = ()
    """None where it has no bound."""
    is_masked: bool = only_if_set(False)
    """The agent may play only what the environment's `action_masks()` allows."""

    @property
    def bounds(self) -> np.ndarray | None:
        """The lowest and the highest continuous action, (2, dimensions), or None for discrete actions."""
        if self.shape is None:
            return None
        low, high = np.array([self.low, self.high], np.float32)
        return np.stack([np.where(np.isnan(low), -np.inf, low), np.where(np.isnan(high), np.inf, high)])


class GymSettings(Settings):
    """All that an import has learnt about a Gymnasium environment."""

    env: str
    """A Gymnasium id, or `module:function`."""
    title: str
    observation: ObservationForm
    action: ActionForm
    rom: str | None = None
    """The ROM, if this is an Atari game."""
    is_normalised: bool = False
    """By a wrapper that we take off, and that becomes the agent's first step."""
    repeats: bool = True
    copies: bool = False
    """A copy of its attributes is a whole snapshot. Otherwise an episode is replayed from its seed."""


class _Bookmark(NamedTuple):
    of_wrapped: Any
    counters: dict[str, Any]


class GymEnvironment(Environment):
    """A Gymnasium environment behind our own interface."""

    given: Any
    """The last observation as the environment gave it, which may be written over at the next step."""

    def __init__(self, spec: GymSettings, keep_screen: bool = False) -> None:
        self.spec = spec
        self.keep_screen = keep_screen
        self.screen = np.zeros((0, 0, 3), np.uint8)
        self._wrapped: Wrapped | None = None
        self._bookmarks: dict[str, _Bookmark] = {}

    @property
    def _running(self) -> Wrapped:
        assert self._wrapped, "no episode has begun"
        return self._wrapped

    def close(self) -> None:
        if self._wrapped:
            self._wrapped.close()
        self._wrapped = None
        self._bookmarks.clear()

    def reset(self, seed: int) -> None:
        # A used one may carry something over, as wrappers do that end an episode at each lost life.
        self.close()
        self._wrapped = Wrapped(self.spec.env)
        self.seed = seed
        self.steps = 0
        self.life_lost = self.restarted = False
        self.last_action = 0
        self.frames = []
        self._reversed_steps = 0
        self._actions: list[Action] = []
        self._editor = Editor(self._wrapped.layers)
        self._edited = EditedStacks()
        # An Atari game shows nothing of note at its reset, which takes many frames.
        moves = {} if self.spec.rom else self.moves
        (observation,), edited = self._editor.run(lambda: (self._running.reset(seed),), moves)
        self._see(observation, edited, new_frames=self.spec.observation.frames)
        self.lives = self._wrapped.ale.lives() if self._wrapped.ale else 0

    def step(self, action: Action) -> Step:
        form = self.spec.action
        theirs: Any
        if form.shape is None:
            action = self._allowed_action(int(action))
            # The libraries send NumPy's integers, and some environments call their methods.
            theirs = np.int64(form.first + action)
        else:
            action = np.array(action, np.float32)
            theirs = action.reshape(form.shape).astype(self._running.action_space.dtype)
        when = f"at step {self.steps} of seed {self.seed % SEEDS}"
        answer, edited = self._editor.run(partial(self._running.step, theirs, when), self.moves)
        self._actions.append(action)
        self.last_action = action
        self.steps += 1
        self.restarted = answer.restarted
        lives = self.lives if answer.lives is None else answer.lives
        self.life_lost = lives < self.lives
        self.lives = lives
        earlier = self.frames[1:]
        try:
            self._see(answer.observation, edited, new_frames=1)
            self._refuse_reversed_stack(earlier)
        except InputError as error:
            raise error.at(f"the environment's observation {when}") from None
        return Step(float(answer.reward), self.life_lost, answer.over)

    def _allowed_action(self, action: int) -> int:
        """No agent chooses a forbidden action. A random one that is forbidden is drawn again, from those allowed."""
        if not self.spec.action.is_masked or self._mask[action]:
            return action
        if not self._mask.any():
            raise InputError(f"the environment allows no action at step {self.steps}; mend its {MASKS}()")
        return int(draws(self.seed, "allowed action", self.steps).choice(np.flatnonzero(self._mask)))

    @property
    def _mask(self) -> np.ndarray:
        return self.vectors[-len(self.spec.action.names) :] if self.spec.action.is_masked else self.vectors[:0]

    def _refuse_reversed_stack(self, earlier: list[np.ndarray]) -> None:
        """Refuse a stack whose frames stood still during the import, and now turn out to run the other way."""
        later = self.frames[1:]
        if len(later) > 1 and not np.array_equal(later[-2], earlier[-1]):
            is_reversed = all(map(np.array_equal, later[1:], earlier))
            self._reversed_steps = self._reversed_steps + 1 if is_reversed else 0
            if self._reversed_steps >= REVERSED_STEPS:
                raise InputError("its stack runs in the other direction than it seemed to; put the oldest frame first")

    def _redrawn(self, edited: Edited, new_frames: int) -> Redrawn:
        if edited.failure:
            return Redrawn((), self.vectors, edited.failure)
        form = self.spec.observation
        frames = form.layout.split(form.pictures(edited.observation)[0])[-new_frames:]
        vectors = np.concatenate([form.joined_vectors(edited.observation)[0], self._mask])
        return Redrawn(frames, vectors, is_overwritten=edited.is_overwritten)

    def _see(self, observation: Any, edited: Mapping[Hashable, Edited], new_frames: int) -> None:
        form = self.spec.observation
        frames = form.layout.split(form.pictures(observation)[0])
        self.frames = [self.frames[1] if self.frames else frames[0], *frames]
        self.given = observation
        self.vectors = form.joined_vectors(observation)[0]
        if self.spec.action.is_masked:
            self.vectors = np.concatenate([self.vectors, self._running.masks()], dtype=np.float32)
        drawn = {key: self._redrawn(each, new_frames) for key, each in edited.items()}
        self._edited.push(self.moves, drawn, frames, self.vectors)
        if self.keep_screen:
            screen = self._running.screen()
            self.screen = form.layout.in_colour(frames[-1]) if screen is None else _shrunk(screen)

    def editable(self) -> np.ndarray:
        return self._running.ale.getRAM() if self._running.ale else super().editable()

    def read(self, place: Place) -> np.ndarray:
        return super().read(place) if self._running.ale else read_attribute(self._running.inner, str(place))

    def snapshot(self) -> Snapshot:
        snapshot = {"seed": np.array(self.seed), "actions": np.array(self._actions)}
        if self.spec.copies:
            counters = {name: getattr(self, name) for name in COUNTERS}
            self._bookmarks[_key(snapshot)] = _Bookmark(self._running.bookmark(), counters)
            for old in list(self._bookmarks)[:-KEPT_BOOKMARKS]:
                del self._bookmarks[old]
        return snapshot

    def restore(self, snapshot: Snapshot) -> None:
        if not (bookmark := self._bookmarks.get(_key(snapshot))):
            self._replay(snapshot)
            return
        self._running.return_to(bookmark.of_wrapped)
        vars(self).update(bookmark.counters)
        self._actions = list(snapshot["actions"])

    def _replay(self, snapshot: Snapshot) -> None:
        keep_screen = self.keep_screen
        self.reset(int(snapshot["seed"]))
        for step, action in enumerate(snapshot["actions"], 1):
            self.keep_screen = keep_screen and step == len(snapshot["actions"])
            self.step(action)


def _key(snapshot: Snapshot) -> str:
    return array_digest(snapshot["seed"], snapshot["actions"])


def _shrunk(screen: np.ndarray) -> np.ndarray:
    share = LARGEST_SCREEN / max(screen.shape[:2])
    return cv2.resize(screen, None, fx=share, fy=share, interpolation=cv2.INTER_AREA) if share < 1 else screen
