"""Find which figures differ between two runs by more than their noise."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from atari_saliency.auditing.contrasts import contrasts_between, refuse_unlike
from atari_saliency.auditing.findings import FIGURES, table_of
from atari_saliency.auditing.records import AuditResult
from atari_saliency.core.code import contents_digest
from atari_saliency.core.errors import InputError, one_line
from atari_saliency.core.own_code import digests_now
from atari_saliency.core.records import ResultFile
from atari_saliency.core.settings import Json
from atari_saliency.core.statistics import ALPHA, FEWEST_EPISODES_FOR_INTERVAL, holm
from atari_saliency.evaluation.metrics import Metric
from atari_saliency.evaluation.results import Assessment, MethodResult, ResultName, Results
from atari_saliency.evaluation.verdict import METRICS, judge_agent
from atari_saliency.pipeline import paths
from atari_saliency.pipeline.audit_stage import RESULTS
from atari_saliency.pipeline.params import Params
from atari_saliency.pipeline.planning import deciding_params, planned, result_params, stale_reason
from atari_saliency.pipeline.yaml_files import parse_yaml

WORKSPACE = "workspace"
DECISIVE_KEYS = {
    "protocol": ("percentages", "step_limit", "lead_in", "fill"),
    "assessment": ("steps", "percentages", "fills", "merge_actions", "plants"),
}
"""Figures under other values of these keys measure something else."""


@dataclass(frozen=True)
class Change:
    """How one figure differs between two runs."""

    agent: str
    method: str
    metric: str
    before: float | None
    after: float | None
    finding: str = ""
    p: float | None = None


class Revision:
    """A study as it stood at a git revision or in a DVC experiment, or as it stands in the workspace."""

    def __init__(self, name: str) -> None:
        from dvc.api import DVCFileSystem
        from dvc.exceptions import DvcException

        self.name = name
        try:
            self._git = None if name == WORKSPACE else DVCFileSystem(rev=name)
            contents = self._contents(paths.PARAMS)
        except DvcException as error:
            raise InputError(
                f"cannot open {name} ({one_line(error)}); name a git revision, an experiment or `workspace`"
            ) from None
        if contents is None:
            raise InputError(f"{name} has no {paths.PARAMS}; run `dvc repro` there and commit the results")
        try:
            self.params = Params(parse_yaml(contents, paths.PARAMS))
        except InputError as error:
            raise error.at(name) from None
        self._digest = cache(self._file_digest)

    def _contents(self, path: Path) -> bytes | None:
        """Return None unless it is a file, and at a revision one that git keeps."""
        if self._git is None:
            return path.read_bytes() if path.is_file() else None
        inside = not path.is_absolute() and ".." not in path.parts
        is_kept = inside and self._git.isfile(path.as_posix()) and not self._git.isdvc(path.as_posix())
        return self._git.cat_file(path.as_posix()) if is_kept else None

    def _file_digest(self, label: str) -> str | None:
        if self._git is None:
            return digests_now([label]).get(label)
        contents = self._contents(Path(label))
        return None if contents is None else contents_digest(Path(label), contents)

    def _current(self, kind: type[ResultFile], path: Path, wanted: Json) -> Any:
        """Return the result in this file, or None if there is none. A stale one is refused."""
        if (contents := self._contents(path)) is None:
            return None
        try:
            result = kind.parse(json.loads(contents), path)
        except (json.JSONDecodeError, UnicodeError):
            raise InputError(f"{self.name}:{path} is no file of results; restore it, or run `dvc repro`") from None
        if reason := stale_reason(
            result, wanted, lambda files: [f for f in files if self._digest(f) not in (None, files[f])]
        ):
            raise InputError(f"{path} at {self.name} is stale: {reason}; run `dvc repro` there first")
        return result

    def results(self) -> Results:
        """Return the planned results that it holds."""
        names = planned(self.params)
        found = {name: self._current(name.kind, paths.kept(name), result_params(self.params, name)) for name in names}
        if names and not any(found.values()):
            raise InputError(f"{self.name} has no results; run `dvc repro` there and commit them")
        return {name: result for name, result in found.items() if result}

    def audits(self) -> dict[str, AuditResult]:
        """Return the planned audits that it holds."""
        found = {
            agent: self._current(AuditResult, RESULTS / f"{agent}.json", deciding_params(self.params, agent, "audit"))
            for agent in self.params.agents_of("audit")
        }
        return {agent: audit for agent, audit in found.items() if audit}


def _refuse_unlike(before: MethodResult, after: MethodResult) -> None:
    for test, version in before.provenance.versions.items():
        if (other := after.provenance.versions.get(test, version)) != version:
            raise InputError(f"one side has version {version} of {test} and the other {other}; rerun the older one")
    for key in DECISIVE_KEYS[before.SECTION]:
        if (old := before.settings[key]) != (new := after.settings[key]):
            raise InputError(
                f"{before.SECTION}.{key} differs ({old} and {new}), so the figures do not compare; rerun one side"
            )


def _tested(change: Change, metric: Metric, before: Any, after: Any) -> Change:
    if before is None or after is None:
        return replace(change, finding="added" if before is None else "removed")
    if before.games == after.games:
        return replace(change, finding="identical")
    if change.before is None or change.after is None:
        return replace(change, finding="not ranked")
    common = set(before.seeds()) & set(after.seeds())
    paired = len(common) >= FEWEST_EPISODES_FOR_INTERVAL
    first, second = (metric.figure(each.on_seeds(common) if paired else each) for each in (before, after))
    difference = first and second and (first.against(second) if paired else first.against_unpaired(second))
    return replace(change, p=difference.p) if difference else replace(change, finding="too few episodes to tell")


def _changes(name: ResultName, *sides: MethodResult | None) -> Iterator[Change]:
    if sides[0] and sides[1]:
        _refuse_unlike(sides[0], sides[1])
    judged = [judge_agent({name.method: result}) if result else None for result in sides]
    for metric in METRICS.values():
        faced = [
            result if agent and metric.name in agent.metrics else None
            for result, agent in zip(sides, judged, strict=True)
        ]
        if any(faced):
            before, after = (agent.table[name.method][metric.name] if agent else None for agent in judged)
            yield _tested(Change(name.agent, name.method, metric.name, before, after), metric, *faced)


def find_changes(before: Results, after: Results, further: Sequence[Change] = ()) -> list[Change]:
    """Return an entry for each figure of either run. The tests are Holm-corrected together with those of `further`."""
    names = sorted({**before, **after}, key=lambda name: name.kind is not Assessment)
    changes = [*(change for name in names for change in _changes(name, before.get(name), after.get(name))), *further]
    tested = {index: change.p for index, change in enumerate(changes) if change.p is not None}
    for index, p in zip(tested, holm(list(tested.values())), strict=True):
        changes[index] = replace(changes[index], p=p, finding="changed" if p <= ALPHA else "within noise")
    return changes


def _changes_of_parts(agent: str, before: AuditResult | None, after: AuditResult | None) -> Iterator[Change]:
    old, new = (table_of(side) if side else {} for side in (before, after))
    tested = {}
    if before and after:
        refuse_unlike(before.version, before.plan, after)
        tested = {(each.part, each.figure): each.p for each in contrasts_between((agent, agent), before, after)}
    for part in {**old, **new}:
        for figure in FIGURES:
            change = Change(agent, part, figure, old.get(part, {}).get(figure), new.get(part, {}).get(figure))
            if part not in old or part not in new:
                yield replace(change, finding="removed" if part in old else "added")
            elif old[part] == new[part]:
                yield replace(change, finding="identical")
            elif (part, figure) in tested:
                yield replace(change, p=tested[part, figure])
            else:
                yield replace(change, finding="not comparable")


def audit_changes(before: Mapping[str, AuditResult], after: Mapping[str, AuditResult]) -> list[Change]:
    """Compare two runs' audits, without a correction. A part stands where a method would."""
    return [
        change
        for agent in {**before, **after}
        for change in _changes_of_parts(agent, before.get(agent), after.get(agent))
    ]
