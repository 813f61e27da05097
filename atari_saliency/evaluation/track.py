"""A track is a way of measuring, with stages and result files of its own. Each test reads one track's files."""

import gzip
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

from atari_saliency.core.errors import InputError
from atari_saliency.core.files import read_json, write_bytes
from atari_saliency.core.settings import Json
from atari_saliency.evaluation.examples import ReportData
from atari_saliency.evaluation.interface import MapTest
from atari_saliency.evaluation.results import MethodResult, Provenance
from atari_saliency.pipeline import paths
from atari_saliency.pipeline.agents import Inspected
from atari_saliency.pipeline.params import Params
from atari_saliency.pipeline.published import Run
from atari_saliency.pipeline.stages import Stage, Work

Named = tuple[str, str]
"""An agent and the name of a method's row."""
IsCurrent = Callable[[str, Sequence[str]], bool]
"""Whether an agent's stage and these, each after the one before it, have run on the study as it is now."""


class Track(ABC):
    result_type: ClassVar[type[MethodResult]]
    made: ClassVar[Path]
    """Where its stages write the results."""
    committed: ClassVar[Path]
    """The verdict's copy of them, for git. A published run has a folder of the same name."""
    metrics: ClassVar[Path]
    """The folder of its measures for `dvc metrics`."""
    verdict_deps: ClassVar[Sequence[Path]]
    """The folders of its stages' outputs that the verdict reads."""
    section: ClassVar[str]
    """Of params.yaml, with the settings that all methods share."""
    decisive_keys: Sequence[str]
    """Of that section. Figures under other values of them measure something else."""

    def __init__(self, tests: Sequence[MapTest]) -> None:
        self.tests = list(tests)
        self.versions = {test.name: test.version for test in tests}

    @abstractmethod
    def planned(self, params: Params) -> list[Named]:
        """The results that params ask for. It refuses bad settings."""

    def possible(self, params: Params) -> list[Named]:
        """Those that the agents, now that they are made, allow."""
        return self.planned(params)

    def agents(self, params: Params) -> list[str]:
        """Those for which it may borrow."""
        return list(params.agents)

    @abstractmethod
    def check(self, params: Params, agents: Mapping[str, Inspected]) -> None:
        """Refuse what cannot work on these agents."""

    @abstractmethod
    def stages(self, params: Params) -> list[Stage]: ...

    @property
    @abstractmethod
    def works(self) -> Mapping[str, Work]:
        """By script."""

    @abstractmethod
    def stage_params(self, params: Params) -> tuple[dict[Path, object], object]:
        """The part of params.yaml that each of its stages reads, by file, and the part that the verdict reads."""

    @abstractmethod
    def stages_behind(self, agent: str, method: str) -> list[str]:
        """In running order, after the agent's own."""

    @abstractmethod
    def provenance(self, params: Params, agent: str, method: str) -> Provenance:
        """Of the result that a run would give now."""

    @abstractmethod
    def settings_of(self, result: Any) -> Json:
        """The values of `section` under which it was measured."""

    @abstractmethod
    def settings_for(self, params: Params, agent: str) -> Json: ...

    def is_comparable(self, params: Params, agent: str, result: Any) -> bool:
        """Seeds count up, so fewer games are the first of more, and their number may differ."""
        return self.settings_of(result) | {"games": 0} == self.settings_for(params, agent) | {"games": 0}

    @abstractmethod
    def seconds(self, params: Params) -> dict[Named, float]:
        """Per map, as far as they were measured on this machine."""

    @abstractmethod
    def report_data(self, agent: str, methods: Sequence[str]) -> ReportData:
        """From the study's own stages."""

    @abstractmethod
    def published_report_data(self, run: Run, agent: str) -> ReportData: ...

    @abstractmethod
    def publish_report_data(
        self, params: Params, run: Run, done: list[Named], is_current: IsCurrent
    ) -> dict[str, ReportData]:
        """After the results in `done` were copied. Returns, by agent, what the run shows but does not keep."""

    def parse(self, stored: Any, path: Path) -> MethodResult:
        return self.result_type.parse(stored, path)

    def read(self, path: Path) -> MethodResult:
        return self.parse(read_json(path, "run `dvc repro`"), path)

    def read_current(self, params: Params, agent: str, method: str) -> MethodResult:
        result = self.read(file := paths.result(self.made, agent, method))
        if reason := result.provenance.stale_against(self.provenance(params, agent, method)):
            raise InputError(f"{file} is stale: {reason}; run `dvc repro`")
        return result

    def published_file(self, run: Run, agent: str, method: str) -> Path:
        file = paths.result(run.folder / self.committed.name, agent, method)
        return file.with_suffix(".json.gz") if run.is_packed else file

    def publish(self, run: Run, agent: str, method: str) -> None:
        contents = paths.result(self.made, agent, method).read_bytes()
        packed = gzip.compress(contents, mtime=0) if run.is_packed else contents
        write_bytes(self.published_file(run, agent, method), packed)

    def published(self, run: Run) -> dict[str, dict[str, Any]]:
        """The planned results, as far as they have been published."""
        found: dict[str, dict[str, Any]] = {}
        for agent, method in self.planned(run.params) if run.params else ():
            if (file := self.published_file(run, agent, method)).exists():
                found.setdefault(agent, {})[method] = self.read(file)
        return found
