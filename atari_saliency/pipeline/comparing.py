"""Find which figures differ between two runs by more than their noise."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from atari_saliency.auditing.contrasts import contrasts_between, refuse_unlike
from atari_saliency.auditing.findings import FIGURES, table_of
from atari_saliency.auditing.records import AuditResult
from atari_saliency.core.errors import InputError
from atari_saliency.core.statistics import ALPHA, FEWEST_GAMES, holm
from atari_saliency.evaluation.metrics import Measure
from atari_saliency.evaluation.registry import HEADLINE, TESTS
from atari_saliency.evaluation.results import MethodResult, Results
from atari_saliency.evaluation.track import Track
from atari_saliency.evaluation.verdict import judge_agent


@dataclass(frozen=True)
class Change:
    agent: str
    method: str
    measure: str
    before: float | None
    after: float | None
    finding: str = ""
    p: float | None = None


def _refuse_unlike(track: Track, before: MethodResult, after: MethodResult) -> None:
    for test, version in before.provenance.versions.items():
        if (other := after.provenance.versions.get(test, version)) != version:
            raise InputError(f"one side has version {version} of {test} and the other {other}; rerun the older one")
    for key in track.decisive_keys:
        old, new = (track.settings_of(result)[key] for result in (before, after))
        if old != new:
            raise InputError(
                f"{track.section}.{key} differs ({old} and {new}), so the figures measure different things; "
                "rerun one side"
            )


def _tested(change: Change, measure: Measure, before: Any, after: Any) -> Change:
    if before is None or after is None:
        return replace(change, finding="added" if before is None else "removed")
    if before.games == after.games:
        return replace(change, finding="identical")
    if change.before is None or change.after is None:
        return replace(change, finding="not ranked")
    common = set(before.seeds()) & set(after.seeds())
    paired = len(common) >= FEWEST_GAMES
    first, second = (measure.figure(each.on_seeds(common) if paired else each) for each in (before, after))
    difference = first and second and (first.against(second) if paired else first.against_unpaired(second))
    return replace(change, p=difference.p) if difference else replace(change, finding="too few games to tell")


def _changes(track: Track, agent: str, method: str, *sides: MethodResult | None) -> Iterator[Change]:
    if sides[0] and sides[1]:
        _refuse_unlike(track, sides[0], sides[1])
    rows = [judge_agent({method: result}).table[method] if result else {} for result in sides]
    for test in dict.fromkeys((HEADLINE, *TESTS)):
        if test.reads is track.result_type and any(views := [result and test.view(result) for result in sides]):
            for measure in test.measures:
                change = Change(agent, method, measure.name, rows[0].get(measure.name), rows[1].get(measure.name))
                yield _tested(change, measure, *views)


def find_changes(
    before: Mapping[Track, Results], after: Mapping[Track, Results], further: Sequence[Change] = ()
) -> list[Change]:
    """One entry for each figure of either run. The tests are Holm-corrected together with those of `further`."""
    changes: list[Change] = []
    for track in reversed(list(before)):
        sides = before[track], after[track]
        names = [(agent, method) for side in sides for agent, results in side.items() for method in results]
        for agent, method in dict.fromkeys(names):
            changes += _changes(track, agent, method, *(side.get(agent, {}).get(method) for side in sides))
    changes += further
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
    """Uncorrected. A part stands where a method would."""
    return [
        change
        for agent in {**before, **after}
        for change in _changes_of_parts(agent, before.get(agent), after.get(agent))
    ]
