"""The code that comes with the published study, and sets verdicts beside the papers that it follows.

It is loaded from the library's own copy of docs/results/, and never from a folder that someone has shared.
"""

import sys
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path

from atari_saliency.core.files import TEMPLATE
from atari_saliency.evaluation.verdict import Verdict
from atari_saliency.reports.tables import Cells

PACKAGE = Path("docs/results/papers")


@dataclass(frozen=True)
class Commentary:
    """It takes the place of the verdict's own answer."""

    answer: list[str]
    heading: str
    explanation: str
    cells: Cells
    terminal: str


@dataclass(frozen=True)
class Appendix:
    title: str
    markdown: str


class Companion:
    """Without the published study, nothing is added."""

    image_groups: Mapping[str, Sequence[str]] = {}
    """Methods that belong side by side, by the name of their image."""

    def commentary(self, verdict: Verdict) -> Commentary | None:
        return None

    def links(self, run: str) -> dict[str, str]:
        """From a published run's README, by their titles."""
        return {}

    def appendix(self, run: Path) -> Appendix | None:
        """For a published run's report, once `write_pages` has run."""
        return None

    def verdict_file(self, run: Path) -> Path:
        return run / "verdict.json"

    def write_pages(self, folder: Path, rebuilt: Collection[str], verdict_of: Callable[[Path], Verdict]) -> None:
        """Beside the runs in `folder`, after those named in `rebuilt` have been built again."""


@cache
def companion() -> Companion:
    file = TEMPLATE / PACKAGE / "__init__.py"
    if not file.exists() or not (spec := spec_from_file_location("published_papers", file)) or not spec.loader:
        return Companion()
    sys.modules[spec.name] = module = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module.Papers()
