"""From one agent's assessments to its table of `trust`, `decisions` and `twins`."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from typing_extensions import TypedDict

from atari_saliency.analysis import twins
from atari_saliency.analysis.decisions import background_refusal, decisions
from atari_saliency.analysis.jackknife import Jackknifed
from atari_saliency.analysis.pairs import Comparisons, compare_pairs, significant
from atari_saliency.analysis.statistics import Difference, Estimate
from atari_saliency.analysis.trust import squared_trust, trust
from atari_saliency.core.files import rounded
from atari_saliency.methods.names import CONTROLS
from atari_saliency.results.assessment import AssessedGame, Assessment, AssessmentPlan, Plant, PlantFacts

Measure = Callable[[Assessment, list[AssessedGame]], Jackknifed | None]
MEASURES: dict[str, Measure] = {"trust": squared_trust, "decisions": decisions, "twins": twins.twins}


class TrustFigures(TypedDict):
    """docs/verdict.md explains each key."""

    trust: float | None
    trust_low: float | None
    trust_high: float | None
    decisions: float | None
    decisions_low: float | None
    decisions_high: float | None
    twins: float | None
    twins_low: float | None
    twins_high: float | None
    plants: dict[Plant, float]
    twins_narrow: float | None
    twins_wide: float | None
    could_be_best: bool
    assessed_games: int
    decisions_effective: float | None
    fitting_passes: int | None


@dataclass(frozen=True)
class TrustVerdict:
    plan: AssessmentPlan
    table: dict[str, TrustFigures]
    decisions_refusal: str | None
    twins_refusal: str | None
    plants: dict[Plant, PlantFacts]
    comparisons: dict[str, Comparisons]
    """By measure. The differences of `trust` are those of its square."""
    above_blind: list[str]
    """The methods whose `trust` is shown to be above 0."""
    assessments: dict[str, Assessment]


def trust_figures(assessment: Assessment | None, has_decisions: bool = True, has_twins: bool = True) -> TrustFigures:
    """Without an assessment, all are empty."""
    changed = planted = overall = Estimate(None)
    plants: dict[Plant, float] = {}
    sizes: list[float | None] = [None, None, None]
    effective = None
    if assessment and has_decisions:
        changed = decisions(assessment, assessment.games).estimate(0, 1)
        effective = float(np.mean([game.effective for game in assessment.games]))
    if assessment and has_twins and (standard := twins.twins(assessment, assessment.games)):
        planted = standard.estimate(-1, 1)
        plants = twins.plant_scores(assessment)
        at_sizes = [twins.twins(assessment, assessment.games, size) for size in range(len(sizes))]
        sizes = [figure.value if figure else None for figure in at_sizes]
        overall = trust(assessment) if has_decisions else overall
    return TrustFigures(
        trust=overall.value,
        trust_low=overall.low,
        trust_high=overall.high,
        decisions=changed.value,
        decisions_low=changed.low,
        decisions_high=changed.high,
        twins=planted.value,
        twins_low=planted.low,
        twins_high=planted.high,
        plants=plants,
        twins_narrow=sizes[0],
        twins_wide=sizes[-1],
        could_be_best=False,
        assessed_games=len(assessment.games) if assessment else 0,
        decisions_effective=effective,
        fitting_passes=assessment.fitting_passes if assessment else None,
    )


def compare(assessments: dict[str, Assessment], measure: str) -> Comparisons:
    """Every pair on the games that both have. Those are the first ones, since all count up from one seed."""

    @cache
    def figure(name: str, games: int) -> Jackknifed | None:
        return MEASURES[measure](assessments[name], assessments[name].games[:games])

    def lead(first: str, second: str) -> Difference | None:
        games = min(len(assessments[name].games) for name in (first, second))
        own, other = figure(first, games), figure(second, games)
        if own is None or other is None:
            return None
        if measure == "trust":
            # Below 0 all have the same trust, so there the comparison is with 0.
            own, other = (_no_trust(each) if each.value < 0 else each for each in (own, other))
        return own.against(other)

    return Comparisons(rounded(compare_pairs(list(assessments), lead)))


def _no_trust(squared: Jackknifed) -> Jackknifed:
    return replace(squared, value=0.0, left_out=squared.left_out - squared.value)


def judge_assessments(assessments: dict[str, Assessment]) -> TrustVerdict:
    """All must share one plan, apart from their number of games."""
    fullest = max(assessments.values(), key=lambda each: (not each.misses_the_branch, len(each.games)))
    decisions_refusal = background_refusal(fullest.off_background, "assessment.steps")
    twins_refusal = twins.refusal(fullest)
    table = {name: trust_figures(each, not decisions_refusal, not twins_refusal) for name, each in assessments.items()}
    comparisons = {}
    for measure in MEASURES:
        measured = {name: each for name, each in assessments.items() if table[name].get(f"{measure}_low") is not None}
        comparisons[measure] = compare(measured, measure)

    methods = [
        name
        for name, each in assessments.items()
        if table[name]["trust_low"] is not None and each.provenance.method.name not in CONTROLS
    ]
    for name in comparisons["trust"].could_be_best(methods):
        table[name]["could_be_best"] = True
    above_blind = significant({name: _p_above_zero(assessments[name]) for name in methods})
    return TrustVerdict(
        plan=fullest.provenance.plan,
        table=rounded(table),
        decisions_refusal=decisions_refusal,
        twins_refusal=twins_refusal,
        plants=fullest.plants,
        comparisons=comparisons,
        above_blind=above_blind,
        assessments=assessments,
    )


def _p_above_zero(assessment: Assessment) -> float:
    squared = squared_trust(assessment, assessment.games)
    difference = squared.against_zero() if squared else None
    return difference.p if difference and difference.value > 0 else 1.0
