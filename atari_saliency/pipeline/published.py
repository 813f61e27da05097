"""A published run: docs/results/<run>/ holds its params and results, for others to rebuild and to borrow."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from pydantic import ValidationError

from atari_saliency.core.errors import InputError
from atari_saliency.core.files import check_version, read_json, rounded, write_json
from atari_saliency.core.records import Record
from atari_saliency.evaluation.examples import Agreement
from atari_saliency.evaluation.results import BEFORE_FILLS
from atari_saliency.pipeline import paths
from atari_saliency.pipeline.params import Params
from atari_saliency.pipeline.yaml_files import read_yaml

FORMAT = 3
"""In format 1, params.yaml had no keys for fills, since there was only one. Up to format 2, nothing was packed."""


class MapFacts(Record):
    """By agent, what no result holds."""

    format: int = FORMAT
    agreement: dict[str, list[Agreement]] = {}
    seconds: dict[str, dict[str, float]] = {}
    """Per map, by method."""


@dataclass(frozen=True)
class Run:
    folder: Path

    @cached_property
    def params(self) -> Params | None:
        file = self.folder / paths.PARAMS
        if not file.exists():
            return None
        params = Params(read_yaml(file))
        if self.map_facts().format == 1:
            sections = {name: values | getattr(params.sections, name) for name, values in BEFORE_FILLS.items()}
            return Params(params.raw | sections)
        return params

    @cached_property
    def is_packed(self) -> bool:
        """Its results are compressed, and its examples lie apart, where the wheel can leave them out."""
        return self.map_facts().format >= 3

    def map_facts(self) -> MapFacts:
        file = self.folder / "maps.json"
        if not file.exists():
            return MapFacts()
        stored = read_json(file, "publish the run again")
        if stored.get("format") not in (1, 2):
            check_version(file, stored.get("format"), FORMAT)
        try:
            return MapFacts.model_validate(stored)
        except ValidationError:
            raise InputError(f"{file} is damaged; delete it, and publish the run again") from None

    def write_map_facts(self, facts: MapFacts) -> None:
        write_json(self.folder / "maps.json", rounded(facts.model_dump()))
