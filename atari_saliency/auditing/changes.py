"""The figures of two runs' audits, as `compare` lists them."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from atari_saliency.auditing.contrasts import contrasts_between, refuse_unlike
from atari_saliency.auditing.findings import FIGURES, table_of
from atari_saliency.auditing.records import AuditResult
from atari_saliency.verdict.changes import Change


def _changes(agent: str, before: AuditResult | None, after: AuditResult | None) -> Iterator[Change]:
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
    return [change for agent in {**before, **after} for change in _changes(agent, before.get(agent), after.get(agent))]
