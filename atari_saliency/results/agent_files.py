"""An agent folder as a record, which is how the store keeps finished trainings and imports."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from atari_saliency.agents.storage import CHECKPOINTS
from atari_saliency.core.files import files_in
from atari_saliency.results.records import Array

TRAININGS = "trainings"
"""The store's folder of finished trainings. They cost hours a megabyte, so they are the last to go."""


@dataclass(frozen=True)
class AgentFiles:
    contents: dict[str, Array]
    """The bytes of each file, by its name."""
    note: str = ""
    """What to tell the user about it."""

    @classmethod
    def of(cls, folder: Path, note: str = "") -> "AgentFiles":
        kept = files_in(folder / CHECKPOINTS)
        files = [*(file for file in sorted(folder.iterdir()) if file.is_file()), *kept]
        return cls({file.relative_to(folder).as_posix(): np.fromfile(file, np.uint8) for file in files}, note)

    def write(self, folder: Path) -> None:
        for name, content in self.contents.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content.tobytes())
