"""Which results differ between two runs by more than their noise."""

from dataclasses import dataclass, replace

import numpy as np

from atari_saliency.analysis.deletion import areas, auc, largest_weight, refusal
from atari_saliency.analysis.jackknife import Jackknifed, ratio_of_sums
from atari_saliency.analysis.statistics import ALPHA, FEWEST_GAMES, Difference, holm
from atari_saliency.analysis.trust_verdict import MEASURES, judge_assessments
from atari_saliency.core.errors import InputError
from atari_saliency.core.settings import Settings
from atari_saliency.results.assessment import Assessment, Assessments
from atari_saliency.results.rows import Row, Study

SAME_IN_PROTOCOL = ("percentages", "step_limit", "lead_in")
SAME_IN_ASSESSMENT = ("percentages", "steps", "plants")


@dataclass(frozen=True)
class Change:
    agent: str
    method: str
    measure: str
    before: float | None
    after: float | None
    finding: str = ""
    p: float | None = None


def _refuse_unlike(section: str, keys: tuple[str, ...], before: Settings, after: Settings) -> None:
    for key in keys:
        old, new = before.plain()[key], after.plain()[key]
        if old != new:
            raise InputError(
                f"{section}.{key} differs ({old} and {new}), so the figures measure different things; rerun one side"
            )


def _tested(change: Change, first: Jackknifed | None, second: Jackknifed | None, paired: bool) -> Change:
    if change.before is None or change.after is None:
        return replace(change, finding="not ranked")
    difference: Difference | None = None
    if first and second:
        difference = first.against(second) if paired else first.against_unpaired(second)
    if difference is None:
        return replace(change, finding="too few games to tell")
    return replace(change, finding="within noise", p=difference.p)


def _jackknifed_auc(row: Row, seeds: list[int]) -> Jackknifed | None:
    undeleted, chance = row.baselines(seeds)
    per_seed = areas(row, seeds)
    if per_seed is None or (undeleted - chance).sum() <= 0:
        return None
    value, left_out = ratio_of_sums(per_seed - chance, undeleted - chance)
    return Jackknifed(float(value), left_out, floor=largest_weight(row) / len(seeds))


def _row_change(agent: str, method: str, before: Row | None, after: Row | None) -> Change:
    aucs = [None if row is None or refusal(row) else auc(row).value for row in (before, after)]
    change = Change(agent, method, "auc", aucs[0], aucs[1])
    if before is None or after is None:
        return replace(change, finding="added" if before is None else "removed")
    _refuse_unlike("protocol", SAME_IN_PROTOCOL, before.provenance.protocol, after.provenance.protocol)
    if before.games == after.games:
        return replace(change, finding="identical")
    common = np.intersect1d(before.seeds(), after.seeds()).tolist()
    paired = len(common) >= FEWEST_GAMES
    first, second = (_jackknifed_auc(row, common if paired else row.seeds()) for row in (before, after))
    return _tested(change, first, second, paired)


def _assessed_figure(assessment: Assessment | None, measure: str) -> float | None:
    value = judge_assessments({"": assessment}).table[""].get(measure) if assessment else None
    return value if isinstance(value, float) else None


def _assessment_change(
    agent: str, method: str, measure: str, before: Assessment | None, after: Assessment | None
) -> Change:
    change = Change(agent, method, measure, _assessed_figure(before, measure), _assessed_figure(after, measure))
    if before is None or after is None:
        return replace(change, finding="added" if before is None else "removed")
    _refuse_unlike("assessment", SAME_IN_ASSESSMENT, before.provenance.plan, after.provenance.plan)
    if before.games == after.games:
        return replace(change, finding="identical")
    common = {game.seed for game in before.games} & {game.seed for game in after.games}
    paired = len(common) >= FEWEST_GAMES
    first, second = (
        MEASURES[measure](each, [game for game in each.games if game.seed in common or not paired])
        for each in (before, after)
    )
    return _tested(change, first, second, paired)


def _names(*sides: Study | Assessments) -> list[tuple[str, str]]:
    return list(dict.fromkeys((agent, method) for side in sides for agent, own in side.items() for method in own))


def find_changes(
    before: Study, after: Study, assessed_before: Assessments | None = None, assessed_after: Assessments | None = None
) -> list[Change]:
    """One entry for each figure of either study. The tests are Holm-corrected together."""
    old, new = assessed_before or {}, assessed_after or {}
    changes = [
        _assessment_change(agent, method, measure, old.get(agent, {}).get(method), new.get(agent, {}).get(method))
        for agent, method in _names(old, new)
        for measure in MEASURES
    ]
    for agent, method in _names(before, after):
        changes.append(_row_change(agent, method, before.get(agent, {}).get(method), after.get(agent, {}).get(method)))
    tested = {index: change.p for index, change in enumerate(changes) if change.p is not None}
    for index, p in zip(tested, holm(list(tested.values())), strict=True):
        changes[index] = replace(changes[index], p=p, finding="changed" if p <= ALPHA else "within noise")
    return changes
