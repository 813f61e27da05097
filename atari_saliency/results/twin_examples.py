"""One marked state for each plant, with every method's maps of it for both twins."""

from dataclasses import dataclass
from pathlib import Path

from atari_saliency.results.assessment import Plant
from atari_saliency.results.records import Array, read_record, write_record


@dataclass(frozen=True)
class TwinExample:
    observation: Array
    boxes: Array
    """(marks, copies, 4): the top, left, bottom and right of where a pixel counts as on a mark."""
    maps: dict[str, Array]
    """By method: (twins, H, W)."""


@dataclass(frozen=True)
class AssessmentExamples:
    observations: Array
    """A few unmarked states."""
    maps: dict[str, Array]
    """By method, of those."""
    twins: dict[Plant, TwinExample]

    def write(self, path: Path) -> None:
        write_record(path, AssessmentExamples, self)

    @classmethod
    def read(cls, path: Path) -> "AssessmentExamples":
        return read_record(path, cls, "run `dvc repro`")
