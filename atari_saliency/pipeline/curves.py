"""Curves that git keeps, from stages that are expensive to rerun.

`dvc push` leaves out what git keeps, and the run cache cannot restore a stage without all of its outputs.
A cached copy with the same bytes puts the curve on the remote.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from atari_saliency.files import write_csv


def cached_copy(curve: Path) -> Path:
    return Path("data", curve)


def write_curve(path: Path, columns: Sequence[str], points: Sequence[Mapping[str, Any]]) -> None:
    for target in (path, cached_copy(path)):
        write_csv(target, columns, points)
