"""A few moments of a method's first game, to show what the agent saw after deletion."""

from dataclasses import dataclass
from pathlib import Path

from atari_saliency.results.records import Array, read_record, write_record
from atari_saliency.results.report_data import Deleted


@dataclass(frozen=True)
class Example:
    """The newest frame of a stack, before and after deletion."""

    percent: float
    step: int
    clean: Array
    seen: Array
    chosen: Array
    """A mask of the pixels that the map picked."""


@dataclass(frozen=True)
class Shown:
    examples: list[Example]
    clip: Deleted | None = None

    def write(self, path: Path) -> None:
        write_record(path, Shown, self)

    @classmethod
    def read(cls, path: Path) -> "Shown":
        """Until release 0.3, the file held the examples alone."""
        stored = read_record(path, cls | list[Example], "run `dvc repro`")
        return cls(stored) if isinstance(stored, list) else stored
