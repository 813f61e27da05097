"""What an environment shows to a random player, and the grey of its background."""

from functools import cache

import numpy as np

from atari_saliency.core.seeds import draws
from atari_saliency.environments.interface import EnvironmentSpec

OPENING_STEPS = 200
MOST_OFF_BACKGROUND = 0.1
"""The share of states with another background up to which deletion still counts as erasing."""


def random_frames(spec: EnvironmentSpec, steps: int) -> np.ndarray:
    """The newest frame at each of `steps` steps of a seeded random player."""
    game = spec.open()
    game.reset(0)
    frames = []
    for action in draws(0, "random frames").integers(len(spec.action_names), size=steps):
        if game.step(action).over:
            game.reset(0)
        frames.append(game.frames[-1])
    game.close()
    return np.stack(frames)


def background(spec: EnvironmentSpec) -> int:
    """The commonest grey level in a game's opening."""
    return int(np.bincount(random_frames(spec, OPENING_STEPS).ravel()).argmax())


_remembered_background = cache(background)


def off_background(spec: EnvironmentSpec, fill: int, observations: np.ndarray) -> np.ndarray:
    """For each state, whether the game has moved on to another background, so that the fill paints and does not erase.

    That is so where the newest frame has less than half as much of the fill as of its commonest grey. A fill that
    was never the background is the user's own choice, and does not count.
    """
    counts = np.array([np.bincount(item[..., -1].ravel(), minlength=256) for item in observations]).reshape(-1, 256)
    off = 2 * counts[:, fill] < counts.max(-1)
    return off if not off.any() or fill == _remembered_background(spec) else np.zeros_like(off)


def background_refusal(off_background: float, setting: str, fill_setting: str) -> str | None:
    if off_background <= MOST_OFF_BACKGROUND:
        return None
    return (
        f"the environment's background changes, and in {100 * off_background:.0f} % of the states deletion would paint "
        f"instead of erasing; lower {setting} to a stretch before the change, or set {fill_setting}"
    )
