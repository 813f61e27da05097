"""A published run: docs/results/<run>/ holds its params and rows, for others to rebuild and to borrow."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from pydantic import ValidationError

from atari_saliency.analysis.agreement import Agreement
from atari_saliency.core.errors import InputError
from atari_saliency.core.files import check_version, read_json, rounded, write_json
from atari_saliency.pipeline import paths
from atari_saliency.pipeline.params import Params
from atari_saliency.pipeline.yaml_files import parse_yaml
from atari_saliency.results.assessment import Assessment, Assessments
from atari_saliency.results.records import Record
from atari_saliency.results.rows import Baselines, Row, Study
from atari_saliency.results.twin_examples import AssessmentExamples

FORMAT = 1

# Nearly every question to a run needs its params, and a large study's are slow to parse.
_parse_once = lru_cache(maxsize=8)(parse_yaml)


class MapFacts(Record):
    """By agent, what no row holds."""

    format: int = FORMAT
    agreement: dict[str, list[Agreement]] = {}
    seconds: dict[str, dict[str, float]] = {}
    """Per map, by method."""


@dataclass(frozen=True)
class Run:
    folder: Path

    @property
    def params_file(self) -> Path:
        return self.folder / paths.PARAMS

    def row_file(self, agent: str, method: str) -> Path:
        return paths.row(agent, method, self.folder / paths.GAMES.name)

    def assessment_file(self, agent: str, method: str) -> Path:
        return paths.assessment(agent, method, self.folder / paths.ASSESSED.name)

    def params(self) -> Params | None:
        file = self.params_file
        return Params(_parse_once(file.read_bytes(), file)) if file.exists() else None

    def assessments(self) -> Assessments:
        """The planned assessments, as far as they have been published."""
        params = self.params()
        found: Assessments = {}
        for agent in params.assessed_agents if params else ():
            for method in params.assessed_methods(agent) if params else ():
                if (file := self.assessment_file(agent, method)).exists():
                    found.setdefault(agent, {})[method] = Assessment.read(file)
        return found

    def examples_file(self, agent: str) -> Path:
        return paths.assessment_examples(agent, self.folder / paths.ASSESSED.name)

    def examples(self, agent: str) -> AssessmentExamples | None:
        return AssessmentExamples.read(self.examples_file(agent)) if self.examples_file(agent).exists() else None

    def baselines_file(self, agent: str) -> Path:
        return self.folder / paths.BASELINES.name / f"{agent}.json"

    def planned(self) -> list[tuple[str, str]]:
        """(agent, method) for each row that the run's params list."""
        return params.rows() if (params := self.params()) else []

    def rows(self) -> Study:
        """The planned rows, as far as they have been published."""
        study: Study = {}
        for agent, method in self.planned():
            if (file := self.row_file(agent, method)).exists():
                study.setdefault(agent, {})[method] = Row.read(file)
        return study

    def random_scores(self, agent: str) -> list[float]:
        file = self.baselines_file(agent)
        return Baselines.read(file).random_scores if file.exists() else []

    def map_facts(self) -> MapFacts:
        file = self.folder / "maps.json"
        if not file.exists():
            return MapFacts()
        stored = read_json(file, "publish the run again")
        check_version(file, stored.get("format"), FORMAT)
        try:
            return MapFacts.model_validate(stored)
        except ValidationError:
            raise InputError(f"{file} is damaged; delete it, and publish the run again") from None

    def write_map_facts(self, facts: MapFacts) -> None:
        write_json(self.folder / "maps.json", rounded(facts.model_dump()))
