"""Which results differ between two runs by more than their noise."""

from dataclasses import dataclass, replace

import numpy as np

from atari_saliency.analysis.deletion import areas, auc, refusal
from atari_saliency.analysis.statistics import ALPHA, FEWEST_GAMES, holm, paired_p, unpaired_p
from atari_saliency.core.errors import InputError
from atari_saliency.results.rows import Row, Study

MUST_MATCH = ("percentages", "step_limit", "lead_in")


@dataclass(frozen=True)
class Change:
    agent: str
    method: str
    before: float | None
    after: float | None
    finding: str
    p: float | None = None


def _auc(row: Row | None) -> float | None:
    return None if row is None or refusal(row) else auc(row).value


def _influences(row: Row, seeds: list[int]) -> tuple[np.ndarray, float] | None:
    """Per-seed values with the auc as mean and its noise as spread, baselines included; and the span in points."""
    undeleted, chance = row.baselines(seeds)
    per_seed = areas(row, seeds)
    span = float((undeleted - chance).mean())
    if per_seed is None or span <= 0:
        return None
    mean = (per_seed - chance).mean() / span
    return mean + (per_seed - chance - mean * (undeleted - chance)) / span, span


def _p_value(before: Row, after: Row) -> float | None:
    common = sorted(set(before.seeds()) & set(after.seeds()))
    paired = len(common) >= FEWEST_GAMES
    first, second = (_influences(row, common if paired else row.seeds()) for row in (before, after))
    if first is None or second is None or min(len(first[0]), len(second[0])) < FEWEST_GAMES:
        return None
    points = min(first[1], second[1])
    return paired_p((first[0] - second[0]) * points) if paired else unpaired_p(first[0] * points, second[0] * points)


def _change(agent: str, method: str, before: Row | None, after: Row | None) -> Change:
    change = Change(agent, method, _auc(before), _auc(after), "")
    if before is None or after is None:
        return replace(change, finding="added" if before is None else "removed")
    for key in MUST_MATCH:
        old, new = (row.provenance.protocol.plain()[key] for row in (before, after))
        if old != new:
            raise InputError(
                f"protocol.{key} differs ({old} and {new}), so the figures measure different things; rerun one side"
            )
    if before.games == after.games:
        return replace(change, finding="identical")
    if change.before is None or change.after is None:
        return replace(change, finding="not ranked")
    p = _p_value(before, after)
    return replace(change, finding="too few games to tell" if p is None else "within noise", p=p)


def find_changes(before: Study, after: Study) -> list[Change]:
    """One entry per row of either study. The tests are Holm-corrected together."""
    names = dict.fromkeys(
        (agent, method) for study in (before, after) for agent, rows in study.items() for method in rows
    )
    changes = [_change(a, m, before.get(a, {}).get(m), after.get(a, {}).get(m)) for a, m in names]
    tested = {index: change.p for index, change in enumerate(changes) if change.p is not None}
    for index, p in zip(tested, holm(list(tested.values())), strict=True):
        changes[index] = replace(changes[index], p=p, finding="changed" if p <= ALPHA else "within noise")
    return changes
