"""A published run: docs/results/<run>/ holds its params and results, for others to rebuild and to borrow."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from pydantic import ValidationError

from atari_saliency.auditing.records import AuditResult
from atari_saliency.core.errors import InputError
from atari_saliency.core.files import check_version, read_json, rounded, write_json
from atari_saliency.core.migrations import BEFORE_FILLS
from atari_saliency.core.records import Record
from atari_saliency.evaluation.closed_loop.records import Baselines
from atari_saliency.evaluation.examples import Agreement, Examples, ReportData
from atari_saliency.evaluation.results import Assessment, MethodResult, ResultName, Results
from atari_saliency.pipeline import paths
from atari_saliency.pipeline.params import Params
from atari_saliency.pipeline.planning import planned
from atari_saliency.pipeline.yaml_files import read_yaml

FORMAT = 3
"""In format 1, params.yaml had no keys for fills, since there was only one. Up to format 2, nothing was packed."""


class MapFacts(Record):
    """What no result holds, by agent."""

    format: int = FORMAT
    agreement: dict[str, list[Agreement]] = {}
    seconds: dict[str, dict[str, float]] = {}
    """Per map, by method."""


@dataclass(frozen=True)
class Run:
    """A folder of results: a study's own, or a published run."""

    folder: Path

    @cached_property
    def params(self) -> Params | None:
        """The run's params, if it has kept them."""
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
        """Read what the run has kept about its maps."""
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
        """Write what `map_facts` reads."""
        write_json(self.folder / "maps.json", rounded(facts.model_dump()))

    def file_of(self, name: ResultName) -> Path:
        """Return the file of a published result."""
        return paths.kept(name, self.folder).with_suffix(".json.gz" if self.is_packed else ".json")

    def examples_file(self, agent: str) -> Path:
        """Return the file of the few states and maps that are published with an agent's assessments."""
        return self.folder / ("examples" if self.is_packed else Assessment.FOLDER) / agent / paths.ASSESSED_EXAMPLES

    def baselines_file(self, agent: str) -> Path:
        """Return the file of an agent's undeleted and random episodes."""
        return self.folder / paths.BASELINES.name / f"{agent}.json"

    def results(self) -> Results:
        """Read the planned results, as far as they have been published."""
        names = planned(self.params) if self.params else ()
        return {name: name.kind.read(self.file_of(name)) for name in names if self.file_of(name).exists()}

    def report_data(self, kind: type[MethodResult], agent: str) -> ReportData:
        """Read what is published beside an agent's results of this kind."""
        if kind is Assessment:
            return ReportData(Examples.read(file) if (file := self.examples_file(agent)).exists() else None)
        return ReportData(
            random_scores=Baselines.read(file).random_scores if (file := self.baselines_file(agent)).exists() else []
        )

    def audits(self) -> dict[str, AuditResult]:
        """Read the published audits."""
        return read_audit_files(self.folder, self.params) if self.params else {}


def read_audit_files(folder: Path, params: Params) -> dict[str, AuditResult]:
    """Read the audits under `folder` of the agents that `params` lists, in that order, each with its checkpoints."""
    files = sorted((folder / AuditResult.FOLDER).glob("*.json"))
    listed = [file for agent in params.agents_of("audit") for file in files if file.stem.partition("@")[0] == agent]
    return {file.stem: AuditResult.read(file) for file in listed}
