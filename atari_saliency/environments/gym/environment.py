"""A user's environment behind our interface, with what we know of it. Its snapshot is its seed and its actions."""

from collections.abc import Hashable, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from atari_saliency.core.errors import InputError
from atari_saliency.core.files import array_digest
from atari_saliency.core.seeds import draws
from atari_saliency.environments.described import MASKS, DescribedSpec
from atari_saliency.environments.edits import EditedStacks, Place, Redrawn
from atari_saliency.environments.gym.attributes import read_attribute
from atari_saliency.environments.gym.editing import Edited, Editor
from atari_saliency.environments.gym.wrapped import SEEDS, Wrapped
from atari_saliency.environments.interface import Action, Environment, Snapshot, Step
from atari_saliency.environments.layout import shrunk

KEPT_BOOKMARKS = 256
REVERSED_STEPS = 20
COUNTERS = ("steps", "lives", "life_lost", "restarted", "last_action", "frames", "vectors", "screen")


class GymSettings(DescribedSpec):
    """All that an import has learnt about a Gymnasium environment."""

    env: str
    """A Gymnasium id, or `module:function`."""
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

    def _as_sent(self, action: Action) -> tuple[Action, list[Any]]:
        """Return the action as we keep it, and what the user's environment gets for it, step by step."""
        form = self.spec.action
        space = self._running.action_space
        if form.shape is not None:
            action = np.array(action, np.float32)
            return action, list(action.reshape(form.chunk, *form.shape)[: form.chunk_steps].astype(space.dtype))
        if form.choices:
            action = np.array(list(map(self._allowed_choice, action, self._masks_by_dimension())))  # type: ignore[arg-type]
            return action, [(action.reshape(space.shape) + getattr(space, "start", 0)).astype(space.dtype)]
        action = self._allowed_choice(int(action), self._mask)
        # The libraries send NumPy's integers, and some environments call their methods.
        return action, [np.int64(form.first + action)]

    def step(self, action: Action) -> Step:
        action, sent = self._as_sent(action)
        when = f"at step {self.steps} of seed {self.seed % SEEDS}"
        reward = 0.0
        for place, theirs in enumerate(sent, 1):
            moves = self.moves if place == len(sent) else {}
            answer, edited = self._editor.run(partial(self._running.step, theirs, when), moves)
            reward += answer.reward
            if answer.over:
                break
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
        return Step(float(reward), self.life_lost, answer.over)

    def _allowed_choice(self, choice: int, mask: np.ndarray) -> int:
        """No agent chooses a forbidden action. A random one that is forbidden is drawn again, from those allowed."""
        if not self.spec.action.is_masked or mask[choice]:
            return choice
        if not mask.any():
            raise InputError(f"the environment allows no action at step {self.steps}; mend its {MASKS}()")
        return int(draws(self.seed, "allowed action", self.steps).choice(np.flatnonzero(mask)))

    def _masks_by_dimension(self) -> list[np.ndarray]:
        return np.split(self._mask, np.cumsum(self.spec.action.choices)[:-1])

    @property
    def _mask(self) -> np.ndarray:
        return self.vectors[-len(self.spec.action_names) :] if self.spec.action.is_masked else self.vectors[:0]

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
        vectors = np.concatenate([self.spec.vectors_of(edited.observation, self.seed, self.steps), self._mask])
        return Redrawn(frames, vectors, is_overwritten=edited.is_overwritten)

    def _see(self, observation: Any, edited: Mapping[Hashable, Edited], new_frames: int) -> None:
        form = self.spec.observation
        frames = form.layout.split(form.pictures(observation)[0])
        self.frames = [self.frames[1] if self.frames else frames[0], *frames]
        self.vectors = self.spec.vectors_of(observation, self.seed, self.steps)
        if self.spec.action.is_masked:
            self.vectors = np.concatenate([self.vectors, self._running.masks()], dtype=np.float32)
        drawn = {key: self._redrawn(each, new_frames) for key, each in edited.items()}
        self._edited.push(self.moves, drawn, frames, self.vectors)
        if self.keep_screen:
            screen = self._running.screen(is_asked_for=form.layout.is_vector)
            self.screen = form.layout.in_colour(frames[-1]) if screen is None else shrunk(screen)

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
