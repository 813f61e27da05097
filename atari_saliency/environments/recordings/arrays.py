"""Episodes that are arrays: in a Python list, or in an .npz file."""

import re
import tempfile
import zipfile
from collections.abc import Collection, Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from atari_saliency.core.errors import InputError
from atari_saliency.environments.recordings.interface import Observations, Recordings, at_steps

OBSERVATIONS, ACTIONS = "observations", "actions"
LAST_STEPS = ("dones", "terminals", "terminations", "timeouts", "truncations")
"""Arrays of these names are true at an episode's last step."""
NO_ENTRIES = (ACTIONS, "rewards", "episodes", "episode_starts", "episode_ends", *LAST_STEPS)


def _column(values: Any) -> np.ndarray:
    array = np.asarray(values)
    return array.astype(str) if array.dtype == object and isinstance(next(array.flat, None), str) else array


def _checked(episode: Any, number: int) -> tuple[Observations, np.ndarray | None, int]:
    """Return an episode's observations, its actions and its length. A last observation without an action is cut."""
    if not isinstance(episode, Mapping) or OBSERVATIONS not in episode:
        raise InputError(f"episode {number} has no `{OBSERVATIONS}`; give each as {{'observations': …, 'actions': …}}")
    given = episode[OBSERVATIONS]
    if isinstance(given, list | tuple) and given and isinstance(given[0], Mapping):
        given = {key: [step[key] for step in given] for key in given[0]}
    columns = {key: _column(each) for key, each in (given.items() if isinstance(given, Mapping) else [(None, given)])}
    lengths = {key or OBSERVATIONS: len(column) for key, column in columns.items() if column.ndim}
    length = min(lengths.values(), default=0)
    actions = None if episode.get(ACTIONS) is None else np.asarray(episode[ACTIONS])
    fits_actions = actions is None or (actions.ndim and len(actions) in (length, length - 1))
    if len(set(lengths.values())) != 1 or not fits_actions or not (length if actions is None else len(actions)):
        found = {**lengths, **({} if actions is None else {ACTIONS: actions.shape[0] if actions.ndim else 1})}
        raise InputError(
            f"episode {number} has {', '.join(f'{count} {key}' for key, count in found.items()) or 'no steps'}; give "
            "one of each for every step, with time as the first axis"
        )
    # One text or number may stand for the whole episode.
    columns = {key: column if column.ndim else np.broadcast_to(column, length) for key, column in columns.items()}
    return columns.get(None, columns), actions, length if actions is None else len(actions)


class ArrayRecordings(Recordings):
    """Episodes, each `{"observations": …, "actions": …}`. Their arrays are not copied, and may be mapped files."""

    def __init__(self, episodes: Sequence[Any]) -> None:
        if not episodes:
            raise InputError("`data` holds no episode; give at least one")
        checked = [_checked(episode, number) for number, episode in enumerate(episodes)]
        self._observations, self._actions, self.lengths = zip(*checked, strict=True)

    def observations(self, episode: int, steps: np.ndarray, keys: Collection[str]) -> Observations:
        return at_steps(self._observations[episode], steps)

    def actions(self, episode: int) -> np.ndarray | None:
        return self._actions[episode]


def _starts(arrays: Mapping[str, np.ndarray]) -> np.ndarray:
    """Return the steps at which an episode begins, by any of the usual ways to mark that."""
    found = [np.zeros(1), *(np.flatnonzero(arrays[name]) + 1 for name in LAST_STEPS if name in arrays)]
    if "episode_ends" in arrays:
        found.append(arrays["episode_ends"])
    if "episode_starts" in arrays:
        found.append(np.flatnonzero(arrays["episode_starts"]))
    if "episodes" in arrays:
        found.append(np.flatnonzero(arrays["episodes"][1:] != arrays["episodes"][:-1]) + 1)
    return np.unique(np.concatenate(found)).astype(int)


def _observations_in(arrays: Mapping[str, np.ndarray]) -> Observations:
    if bare := [name for name in (OBSERVATIONS, "obs", "states") if name in arrays]:
        return arrays[bare[0]]
    named = {
        match[1]: array for name, array in arrays.items() if (match := re.fullmatch(r"observations[/.](.+)", name))
    }
    return named or {name: array for name, array in arrays.items() if name not in NO_ENTRIES}


class NpzRecordings(ArrayRecordings):
    """All steps of all episodes, one after the other, in the arrays of an .npz file."""

    def __init__(self, path: Path) -> None:
        # An array in an archive cannot be mapped into memory, and would be read whole.
        self._unpacked = tempfile.TemporaryDirectory()
        with zipfile.ZipFile(path) as archive:
            files = {
                name.removesuffix(".npy"): archive.extract(name, self._unpacked.name) for name in archive.namelist()
            }
        arrays = {name: np.load(file, mmap_mode="r") for name, file in files.items()}
        observations, actions, length = _checked(
            {OBSERVATIONS: _observations_in(arrays), ACTIONS: arrays.get(ACTIONS)}, 0
        )
        starts = _starts(arrays)
        episodes = [slice(*ends) for ends in pairwise([*starts[starts < length].tolist(), length])]
        super().__init__(
            [
                {OBSERVATIONS: at_steps(observations, steps), ACTIONS: None if actions is None else actions[steps]}
                for steps in episodes
            ]
        )
