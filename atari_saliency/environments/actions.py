"""Which of an environment's actions do the same, such as NOOP and FIRE in Pong."""

import operator
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from itertools import combinations, tee

import numpy as np

from atari_saliency.core.files import array_digest
from atari_saliency.core.seeds import draws
from atari_saliency.environments.interface import Environment, EnvironmentSpec, Snapshot
from atari_saliency.environments.rollout import Trajectory, checksum_of

RANDOM_STEPS = 80
TRIALS = 40
RUNS = 2
RUN_STEPS = 15
"""Between trials, the player holds each of a few actions this long. One that fired all the time would always have a
shot under way, and its button would seem to do nothing."""
HOLDS = (6, 12)
"""Steps for which each action is held. The longer one serves where the player is in the middle of a move."""
ALIKE = 0.92
"""Two actions are alike if they show the same in this share of the trials in which any action matters."""
ENDED = "ended "


def _outcome(env: Environment, start: Snapshot, action: int, hold: int) -> str:
    env.restore(start)
    seen = []
    for _ in range(hold):
        step = env.step(action)
        seen += [env.frames[-1], env.vectors, np.array(step.reward, float)]
        if step.over or step.life_lost:
            return ENDED + array_digest(*seen)
    return array_digest(*seen)


def _same_outcomes(env: Environment, actions: int) -> np.ndarray | None:
    """Say for each pair of actions whether they do the same from here. None if none matters, or a life is at stake."""
    start = env.snapshot()
    for hold in HOLDS:
        outcomes = [_outcome(env, start, action, hold) for action in range(actions)]
        env.restore(start)
        # After a lost life, a button may only hasten a serve that comes anyway.
        if any(outcome.startswith(ENDED) for outcome in outcomes):
            return None
        if len(set(outcomes)) > 1:
            return np.array(outcomes)[:, None] == np.array(outcomes)
    return None


def _classes(is_alike: np.ndarray) -> np.ndarray:
    classes = np.arange(len(is_alike))
    for action, others in enumerate(is_alike):
        classes[action] = classes[others.argmax()]
    return classes


def common_classes(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Two actions stay alike only if they are so in both."""
    return _classes((first[:, None] == first) & (second[:, None] == second))


def _strict_classes(is_alike: np.ndarray) -> np.ndarray:
    """An action joins a class only if it is like all of its members."""
    classes = np.arange(len(is_alike))
    for action, others in enumerate(is_alike):
        classes[action] = next(first for first in np.unique(classes) if others[classes == first].all())
    return classes


def action_classes(spec: EnvironmentSpec, trajectories: Sequence[Trajectory]) -> np.ndarray:
    """Return for each action the first one that is like it, as far as an agent's episodes show."""
    courses = {trajectory.seed: trajectory.actions.tolist() for trajectory in trajectories}
    if spec.action_dimensions or spec.recorded_episodes:
        return np.arange(len(spec.action_names))
    if spec.console and spec.console.action_names == spec.action_names:
        return _mostly_alike(spec.console)
    return _always_alike(spec, courses) if spec.repeats_itself else np.arange(len(spec.action_names))


def _checksums(env: Environment, seed: int, actions: Iterable[int]) -> Iterator[int]:
    env.reset(seed)
    for action in actions:
        step = env.step(action)
        yield checksum_of(env, step)
        if step.over:
            return


def _always_alike(spec: EnvironmentSpec, courses: Mapping[int, Sequence[int]]) -> np.ndarray:
    """Two actions are alike if the agent's episodes come out the same with the two exchanged at every step.

    Picking up a key matters once, and only where a player gets to it. Most pairs differ within a few steps.
    """
    count = len(spec.action_names)
    alike = np.ones((count, count), bool)
    with closing(spec.open()) as env, closing(spec.open()) as other:
        # The agent may never play an action that a changed observation makes it choose.
        random = spec.random_actions(draws(0, "alike actions"), RANDOM_STEPS).tolist()
        for opening in (random[:0], random[: RANDOM_STEPS // 4]):
            held = [hash(tuple(_checksums(env, 0, opening + [action] * HOLDS[0]))) for action in range(count)]
            alike &= np.equal.outer(held, held)
        for seed, sequence in [(0, random), *courses.items()]:
            pairs = [pair for pair in combinations(range(count), 2) if alike[pair] and set(pair) & set(sequence)]
            recorded = tee(_checksums(env, seed, sequence), len(pairs))
            for (first, second), as_recorded in zip(pairs, recorded, strict=True):
                exchanged = ({first: second, second: first}.get(action, action) for action in sequence)
                is_same = all(map(operator.eq, _checksums(other, seed, exchanged), as_recorded))
                alike[first, second] = alike[second, first] = is_same
    # Of two actions that the agent never plays, too little is known.
    is_played = np.isin(np.arange(count), np.concatenate(list(courses.values())))
    never_differ = alike.all()
    alike &= np.logical_or.outer(is_played, is_played) | np.eye(count, dtype=bool)
    # If no action ever matters, there is nothing to merge them by.
    return np.arange(count) if never_differ else _strict_classes(alike)


def _mostly_alike(spec: EnvironmentSpec) -> np.ndarray:
    """Say for each pair of actions whether they mostly do the same along a seeded random policy's episodes."""
    actions = len(spec.action_names)
    env = spec.open()
    env.reset(0)
    trials = []
    for trial, walk in enumerate(draws(0, "alike actions").integers(actions, size=(TRIALS, RUNS))):
        for action in walk.repeat(RUN_STEPS):
            if env.step(action).over:
                env.reset(trial)
        if (same := _same_outcomes(env, actions)) is not None:
            trials.append(same)
    env.close()
    return _classes(np.mean(trials, 0) >= ALIKE) if trials else np.arange(actions)
