"""The figures of two runs' audits, as `compare` lists them."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from atari_saliency.auditing.figures import FIGURES, contrasts_between, table_of
from atari_saliency.auditing.records import AuditResult
from atari_saliency.core.errors import InputError
from atari_saliency.verdict.changes import Change


def _refuse_unlike(before: AuditResult, after: AuditResult) -> None:
    if before.version != after.version:
        raise InputError(f"the audits have the versions {before.version} and {after.version}; rerun the older one")
    if before.plan["steps"] != after.plan["steps"]:
        raise InputError(
            f"audit.steps differs ({before.plan['steps']} and {after.plan['steps']}), so the figures measure different "
            "things; rerun one side"
        )


def _changes(agent: str, before: AuditResult | None, after: AuditResult | None) -> Iterator[Change]:
    old, new = (table_of(side) if side else {} for side in (before, after))
    tested = {}
    if before and after:
        _refuse_unlike(before, after)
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
    return [change for agent in {**before, **after} for change in _changes(agent, before.get(agent), after.get(agent))]
