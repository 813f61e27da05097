"""Check over a whole episode what a short probe has suggested: that it repeats itself, and that copies are exact."""

from collections.abc import Callable, Sequence
from contextlib import closing

from atari_saliency.core.seeds import draws
from atari_saliency.environments.gym.spec import GymSpec
from atari_saliency.environments.interface import UNREPEATABLE, Action, Environment, Step

MOST_SNAPSHOTS = 200
INEXACT_COPIES = (
    "a copy of its attributes is no exact snapshot, so we replay episodes from their seeds, and can move no objects"
)
IsAsBefore = Callable[[Environment, Step], bool]
"""Whether the step that has just been taken came out as it did when the episode was first played."""


def _repeats(spec: GymSpec, seed: int, actions: Sequence[Action], is_as_before: IsAsBefore) -> bool:
    """With `copies`, it also steps aside from many snapshots and returns, which must leave no trace."""
    aside = spec.random_actions(draws(seed, "step aside"), len(actions))
    stride = 1 + len(actions) // MOST_SNAPSHOTS
    with closing(spec.open()) as game:
        game.reset(seed)
        for index, action in enumerate(actions):
            if spec.copies and not index % stride:
                snapshot = game.snapshot()
                game.step(aside[index])
                game.restore(snapshot)
            if not is_as_before(game, game.step(action)):
                return False
    return True


def rechecked(
    spec: GymSpec, seed: int, actions: Sequence[Action], is_as_before: IsAsBefore
) -> tuple[GymSpec, str | None]:
    """The spec, less what this episode shows to be false, and in that case what to tell the user."""
    if not spec.repeats:
        return spec, None
    try:
        if _repeats(spec, seed, actions, is_as_before):
            return spec, None
    except Exception:
        # An attribute that appears late may not be copyable. The environment's own errors come again below.
        if not spec.copies:
            raise
    replayed = spec.model_copy(update={"copies": False})
    if spec.copies and _repeats(replayed, seed, actions, is_as_before):
        return replayed, INEXACT_COPIES
    return replayed.model_copy(update={"repeats": False}), UNREPEATABLE
