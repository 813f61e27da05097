"""An agent folder as a record, which is how the store keeps finished trainings and imports."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from atari_saliency.results.records import Array

TRAININGS = "trainings"
"""The store's shelf of finished trainings. They cost hours a megabyte, so they are the last to go."""


@dataclass(frozen=True)
class AgentFiles:
    contents: dict[str, Array]
    """The bytes of each file, by its name."""
    note: str = ""
    """What to tell the user about it."""

    @classmethod
    def of(cls, folder: Path, note: str = "") -> "AgentFiles":
        return cls(
            {file.name: np.fromfile(file, np.uint8) for file in sorted(folder.iterdir()) if file.is_file()}, note
        )

    def write(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        for name, content in self.contents.items():
            (folder / name).write_bytes(content.tobytes())
