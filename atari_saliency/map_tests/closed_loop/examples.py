"""A few moments of a method's first game, to show what the agent saw after deletion."""

from dataclasses import dataclass
from pathlib import Path

from atari_saliency.results.records import Array, read_record, write_record


@dataclass(frozen=True)
class Example:
    """The newest frame of a stack, before and after deletion."""

    percent: float
    step: int
    clean: Array
    seen: Array
    chosen: Array
    """A mask of the pixels that the map picked."""


def write_examples(path: Path, examples: list[Example]) -> None:
    write_record(path, list[Example], examples)


def read_examples(path: Path) -> list[Example]:
    return read_record(path, list[Example], "run `dvc repro`")
