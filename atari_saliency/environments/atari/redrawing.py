"""Have the emulator draw one frame again, from the true moment just before it, with some of its memory edited."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from atari_saliency.environments.atari.things import DRAWN_LATE, FOLLOWING
from atari_saliency.environments.edits import Edit, Place

SCORES = "makes the object hit something, which changes the score"


class Moment(NamedTuple):
    """One true frame of the emulator."""

    state: Any
    """From before the frame."""
    action: tuple[Any, ...]
    reward: float
    memory: np.ndarray
    """From after the frame."""


class Outcome(NamedTuple):
    failure: str = ""
    is_overwritten: bool = False


def play_frame(ale: Any, *action: Any) -> Moment:
    state = ale.cloneState(include_rng=True)
    return Moment(state, action, ale.act(*action), ale.getRAM())


def frames_behind_a_screen(rom: str) -> int:
    return 1 + DRAWN_LATE.get(rom, 0)


def redraw(ale: Any, rom: str, moments: Sequence[Moment], edit: Edit, others: Sequence[Place]) -> Outcome:
    """Play these frames again under the edit. The screen then shows it, and the caller must restore the state."""
    ale.restoreState(moments[0].state)
    before = ale.getRAM()
    for moment in moments:
        for address, value in edit.items():
            ale.setRAM(int(address), int(value))
        if ale.act(*moment.action) != moment.reward:
            return Outcome(SCORES)
    after, true = ale.getRAM(), moments[-1].memory
    follower = FOLLOWING.get(rom)
    if follower is not None and follower not in edit and after[follower] != true[follower]:
        # It has reacted within that one frame, so it starts from as far on the other side.
        excess = int(after[follower]) - int(true[follower])
        return redraw(ale, rom, moments, {**edit, follower: np.array((int(before[follower]) - excess) % 256)}, others)
    if any(after[address] != true[address] for address in others):
        return Outcome("moves another object too")
    is_same = all(after[address] == true[address] for address in edit)
    was_edited = any(value not in (before[address], true[address]) for address, value in edit.items())
    return Outcome(is_overwritten=is_same and was_edited)


class EditingEmulator:
    """Stands in for the emulator of a Gymnasium environment. It plays each frame truly, and shows it edited."""

    def __init__(self, ale: Any, rom: str, edit: Edit, others: Sequence[Place]) -> None:
        self._ale = ale
        self._rom = rom
        self._edit = edit
        self._others = others
        self._moments: list[Moment] = []
        self.outcome = Outcome()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._ale, name)

    def act(self, *action: Any) -> float:
        self._moments = [*self._moments, play_frame(self._ale, *action)][-frames_behind_a_screen(self._rom) :]
        now = self._ale.cloneState(include_rng=True)
        if not self.outcome.failure:
            self.outcome = redraw(self._ale, self._rom, self._moments, self._edit, self._others)
        # Restoring a state leaves the screen as it was drawn.
        self._ale.restoreState(now)
        return self._moments[-1].reward
