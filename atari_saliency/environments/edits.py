"""Object edits: what an environment would have shown, had one of its objects been elsewhere."""

from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

Place = int | str
"""Where a number behind the image is kept: an address in the emulator's memory, or an attribute of an environment."""
Edit = Mapping[Place, np.ndarray]


class Move(NamedTuple):
    """A request to draw an object elsewhere in the next observation. The episode itself never feels it."""

    edits: Sequence[Edit]
    """The first is the one that is wanted. An Atari game tries the next one where an object would hit another."""
    largest: float = 1.0
    """The share of a frame that may change. More would mean that something else has happened."""
    others: tuple[Place, ...] = ()
    """The places of the other objects, which must stay as they are."""


class Redrawn(NamedTuple):
    """One observation under a move, as an environment has drawn it."""

    frames: Sequence[np.ndarray]
    """The newest frames, oldest first."""
    vectors: np.ndarray
    failure: str = ""
    """Why the edit could not be isolated. It completes "the edit ..."."""
    is_overwritten: bool = False
    """The environment has put its own values back. That is no failure if it drew the object first."""


class Counterfactual(NamedTuple):
    """What the agent would get under a move. Where the edit has failed, the newest frame is the true one."""

    observation: np.ndarray
    vectors: np.ndarray
    failure: str = ""


OVERWRITTEN = "does not survive the step, since the environment writes its own value back before it draws"


def _checked(redrawn: Redrawn, move: Move, true_frame: np.ndarray) -> str:
    """Return why the edit has failed, or an empty text."""
    if redrawn.failure:
        return redrawn.failure
    changed = np.atleast_3d(redrawn.frames[-1] != true_frame).any(-1).mean()
    if changed > move.largest:
        return f"changes more than {100 * move.largest:g} % of the frame, so something else has changed too"
    return OVERWRITTEN if redrawn.is_overwritten and not changed else ""


class EditedStacks:
    """Keeps the frames that consecutive steps would have shown under each move of an object."""

    def __init__(self) -> None:
        self._latest: dict[Hashable, Redrawn] = {}

    def push(
        self,
        moves: Mapping[Hashable, Move],
        drawn: Mapping[Hashable, Redrawn],
        stack: Sequence[np.ndarray],
        vectors: np.ndarray,
    ) -> None:
        """Add one step, whose true observation has the frames `stack` and these vectors."""
        latest = {}
        for key, redrawn in drawn.items():
            if failure := _checked(redrawn, moves[key], stack[-1]):
                redrawn = Redrawn(stack[-1:], vectors, failure)
            older = self._latest[key].frames if key in self._latest else ()
            latest[key] = redrawn._replace(frames=[*older, *redrawn.frames][-len(stack) :])
        self._latest = latest

    def counterfactual(self, key: Hashable, stack: Sequence[np.ndarray], vectors: np.ndarray) -> Counterfactual:
        """The frames from before the move was first asked for are the true ones."""
        edited = self._latest.get(key, Redrawn((), vectors))
        true_frames = stack[: len(stack) - len(edited.frames)]
        return Counterfactual(np.dstack([*true_frames, *edited.frames]), edited.vectors, edited.failure)
