"""What an environment shows to a random policy, and the grey of its background."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from atari_saliency.core.seeds import draws
from atari_saliency.environments.interface import Colour, EnvironmentSpec

OPENING_STEPS = 200
MOST_OFF_BACKGROUND = 0.1
"""The share of states with another background up to which deletion still counts as erasing."""


@dataclass(frozen=True)
class RandomObservations:
    """An entry for each step."""

    observations: np.ndarray
    previous: np.ndarray
    vectors: np.ndarray


def random_observations(spec: EnvironmentSpec, steps: int, kept: slice = slice(None)) -> RandomObservations:
    """Return what a seeded random policy sees at the `kept` ones of so many steps."""
    env = spec.open()
    env.reset(0)
    seen: dict[int, tuple[np.ndarray, ...]] = dict.fromkeys(range(steps)[kept], ())
    for step, action in enumerate(spec.random_actions(draws(0, "random frames"), steps)):
        if env.step(action).over:
            env.reset(step if spec.recorded_episodes else 0)
        if step in seen:
            seen[step] = env.observation, env.frames[-2], env.vectors
    env.close()
    return RandomObservations(*map(np.stack, zip(*seen.values(), strict=True)))


def random_frames(spec: EnvironmentSpec, steps: int, kept: slice = slice(None)) -> np.ndarray:
    """Return the newest frame at each of the `kept` steps of a seeded random policy."""
    return spec.layout.frame(random_observations(spec, steps, kept).observations)


def _commonest(pixels: np.ndarray) -> tuple[Colour, int]:
    """Return the commonest row of (pixels, colours), and its count."""
    if pixels.shape[1] == 1:
        counts = np.bincount(pixels.ravel())
        return int(counts.argmax()), int(counts.max())
    packed = np.ascontiguousarray(pixels).view(f"V{pixels.shape[1]}")
    colours, counts = np.unique(packed, return_counts=True)
    return tuple(colours[counts.argmax()].tobytes()), int(counts.max())


def background(spec: EnvironmentSpec) -> Colour:
    """Return the commonest grey level or colour in the opening of an episode. That of a vector is 0."""
    if spec.layout.is_vector:
        return 0
    colours = spec.layout.colours
    frames = random_frames(spec, OPENING_STEPS, slice(None, None, 1 if colours == 1 else 10))
    if spec.layout.holds_floats:
        return tuple(np.quantile(frames.reshape(-1, colours), 0.5, axis=0, method="lower").tolist())
    return _commonest(frames.reshape(-1, colours))[0]


_remembered_background = cache(background)


def off_background(spec: EnvironmentSpec, fill: Colour, observations: np.ndarray) -> np.ndarray:
    """Say for each state whether the background has changed, so that the fill paints and does not erase.

    That is so where the newest frame has less than half as much of the fill as of its commonest grey. A fill that was
    never the background is the user's own choice, and does not count.
    """
    if spec.layout.holds_floats:
        return np.zeros(len(observations), bool)
    frames = spec.layout.frame(observations).reshape(len(observations), -1, spec.layout.colours)
    off = np.array([2 * (frame == fill).all(-1).sum() < _commonest(frame)[1] for frame in frames])
    return off if not off.any() or fill == _remembered_background(spec) else np.zeros_like(off)


def background_refusal(off_background: float, setting: str, fill_setting: str) -> str | None:
    """Return why deletion cannot be measured if the background changes in too many states, and else None."""
    if off_background <= MOST_OFF_BACKGROUND:
        return None
    return (
        f"the environment's background changes, and in {100 * off_background:.0f} % of the states deletion would paint "
        f"instead of erasing; lower {setting} to a stretch before the change, or set {fill_setting}"
    )
