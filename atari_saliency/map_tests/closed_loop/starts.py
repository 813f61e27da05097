"""The moments at which scored games begin after a lead-in."""

from collections.abc import Sequence
from pathlib import Path

from atari_saliency.core.files import read_arrays, write_arrays
from atari_saliency.results.records import Array

FORMAT = 1
Starts = dict[int, dict[str, Array]]
"""By seed: the game's snapshot, with the agent's `memory` at that moment. Empty without a lead-in."""


def starts_of(starts: Starts, seeds: Sequence[int]) -> Starts:
    return {seed: starts[seed] for seed in seeds} if starts else {}


def write_starts(path: Path, starts: Starts) -> None:
    write_arrays(path, FORMAT, {f"{seed}.{key}": part for seed, start in starts.items() for key, part in start.items()})


def read_starts(path: Path) -> Starts:
    starts: Starts = {}
    for name, part in read_arrays(path, FORMAT, "run `dvc repro record_episode`").items():
        seed, key = name.split(".")
        starts.setdefault(int(seed), {})[key] = part
    return starts
