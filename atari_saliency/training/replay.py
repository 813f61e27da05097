"""A replay buffer for games in lockstep that stores each frame once."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from atari_saliency.core.files import read_arrays, write_arrays

FORMAT = 1


class Transitions(NamedTuple):
    frames: np.ndarray
    """(N, stack, pixels), oldest frame first."""
    actions: np.ndarray
    returns: np.ndarray
    """The discounted rewards of the next `return_steps` steps, up to the first stop."""
    discounts: np.ndarray
    """The weight of the later state's value; 0 if a stop lies before it."""
    later_frames: np.ndarray


class Replay:
    """Row t holds, for each game, the newest frame that it showed at step t and what followed."""

    def __init__(self, capacity: int, games: int, pixels: int, stack: int, return_steps: int, discount: float) -> None:
        self.rows, self.stack, self.return_steps, self.discount = capacity // games, stack, return_steps, discount
        self.count = 0
        shape = (self.rows, games)
        self.columns: dict[str, np.ndarray] = {
            "frame": np.zeros((*shape, pixels), np.uint8),
            "action": np.zeros(shape, np.int32),
            "reward": np.zeros(shape, np.float32),
            "stop": np.zeros(shape, bool),
            "ended": np.zeros(shape, bool),
        }

    def add(self, **row: np.ndarray) -> None:
        """`stop` ends the bootstrap; `ended` says that the next row belongs to a new game."""
        for key, column in self.columns.items():
            column[self.count % self.rows] = row[key]
        self.count += 1

    def sample(self, size: int, random: np.random.Generator) -> Transitions:
        ended, history = self.columns["ended"], np.arange(1 - self.stack, 1)
        oldest = max(0, self.count - self.rows) + self.stack - 1
        steps, games = np.zeros((size, 1), int), np.zeros((size, 1), int)
        redraw: Any = np.ones(size, bool)
        while count := int(redraw.sum()):
            steps[redraw, 0] = random.integers(oldest, self.count - self.return_steps, count)
            games[redraw, 0] = random.integers(ended.shape[1], size=count)
            # A stack may not reach back into the previous game.
            redraw = ended[(steps + history[:-1]) % self.rows, games].any(-1)
        ahead = (steps + np.arange(self.return_steps)) % self.rows, games
        going = np.cumprod(~self.columns["stop"][ahead], -1)
        counted = np.concatenate([np.ones((size, 1)), going[:, :-1]], -1)
        returns = (self.columns["reward"][ahead] * counted) @ self.discount ** np.arange(self.return_steps)
        return Transitions(
            self.columns["frame"][(steps + history) % self.rows, games],
            self.columns["action"][ahead][:, 0],
            returns.astype(np.float32),
            (going[:, -1] * self.discount**self.return_steps).astype(np.float32),
            self.columns["frame"][(steps + self.return_steps + history) % self.rows, games],
        )

    def save(self, folder: Path, saved: np.ndarray) -> np.ndarray:
        """Write only the rows added since the spans in `saved`; return the spans that now make up the buffer."""
        spans = saved.tolist()
        first = max(spans[-1][1] if spans else 0, self.count - self.rows)
        if first < self.count:
            rows = np.arange(first, self.count) % self.rows
            part = {key: column[rows] for key, column in self.columns.items()}
            write_arrays(span_file(folder, first, self.count), FORMAT, part)
            spans.append([first, self.count])
        return np.array([span for span in spans if span[1] > self.count - self.rows]).reshape(-1, 2)

    def load(self, folder: Path, spans: np.ndarray) -> None:
        for first, self.count in spans.tolist():
            part = read_arrays(span_file(folder, first, self.count), FORMAT, f"delete {folder} to start again")
            for key, column in self.columns.items():
                column[np.arange(first, self.count) % self.rows] = part[key]


def span_file(folder: Path, first: int, end: int) -> Path:
    return folder / f"replay-{first}-{end}.npz"
