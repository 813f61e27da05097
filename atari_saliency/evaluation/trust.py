"""`trust` = sqrt(d * t): d is the lead in `decisions` over `random`, t is `twins`, and both are clipped at 0.

A map of real states must also owe something to the agent. So d counts only as far as the method's maps lead those
that it makes for a randomised network.

The root and the clipping bend sharply at 0, where many methods lie. So intervals and tests are made for the
product, which orders methods in the same way and is smooth, and an interval's ends are then turned into `trust`.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from atari_saliency.core.files import rounded
from atari_saliency.core.settings import Json
from atari_saliency.core.statistics import ALPHA, Difference, Estimate, Jackknifed
from atari_saliency.evaluation.decisions import lead_over_random, lead_over_randomised
from atari_saliency.evaluation.metrics import Findings, Metric, findings_of, significant
from atari_saliency.evaluation.results import Assessment
from atari_saliency.evaluation.twins.test import twins
from atari_saliency.methods.registry import CONTROLS

VERSION = 2
FURTHER_KEYS: Json = {
    "could_be_best": False,
    "assessed_games": 0,
    "fitting_passes": None,
    "owed_to_agent": None,
    "trust_at_most": None,
}
NO_CREDIT = 0.1
FULL_CREDIT = 0.3
"""The lead over the randomised network, as a share of d, up to which none of d counts and from which all of it does."""


def _product(d: np.ndarray | float, t: np.ndarray | float) -> np.ndarray:
    """Return d * t, with a sign that is positive only where both are."""
    return np.where(np.minimum(d, t) < 0, -1, 1) * np.abs(np.multiply(d, t))


def _credit(d: Jackknifed, lead: Jackknifed) -> Jackknifed:
    """Return the most of d that this lead over the randomised network supports."""
    span = FULL_CREDIT - NO_CREDIT
    value = (lead.value - NO_CREDIT * d.value) / span
    return Jackknifed(value, (lead.left_out - NO_CREDIT * d.left_out) / span, lead.floor / span, d.measured)


def _times_twins(d: Jackknifed, t: Jackknifed) -> Jackknifed:
    floor = float(np.hypot(t.value * d.floor, d.value * t.floor))
    # Where both are near 0, the product's error is that of the errors' product.
    floor = float(np.hypot(floor, (d.error or 0) * (t.error or 0)))
    measured = np.hstack([each.measured for each in (d, t) if each.measured is not None])
    by_draw = None if t.by_draw is None else abs(d.value) * t.by_draw
    return Jackknifed(float(_product(d.value, t.value)), _product(d.left_out, t.left_out), floor, measured, by_draw)


def _limits_of_d(result: Assessment) -> list[Jackknifed]:
    """Return d, and the most of it that counts."""
    d = lead_over_random(result)
    lead = lead_over_randomised(result)
    return [d, _credit(d, lead)] if lead else [d]


def bounds(result: Assessment) -> list[Jackknifed]:
    """The square of `trust` is the lowest of these: t times d, and t times the most of d that counts."""
    t = twins(result)
    if t is None:
        return []
    return [_times_twins(each, t) for each in _limits_of_d(result)]


@dataclass(frozen=True)
class _Lowest(Jackknifed):
    bounds: Sequence[Jackknifed] = ()


def squared_trust(result: Assessment) -> Jackknifed | None:
    """Return the square of `trust`, which is negative where `trust` is clipped."""
    if not (found := bounds(result)):
        return None
    lowest = min(found, key=lambda each: each.value)
    return _Lowest(lowest.value, lowest.left_out, lowest.floor, lowest.measured, lowest.by_draw, bounds=found)


def _difference(one: Jackknifed, other: Jackknifed) -> Difference | None:
    """Below 0 all have the same trust, so there the comparison is with 0."""
    one, other = (
        replace(each, value=0.0, left_out=each.left_out - each.value) if each.value < 0 else each
        for each in (one, other)
    )
    return one.against(other)


def _firmest_lead(bound: Jackknifed, others: Sequence[Jackknifed]) -> Difference:
    leads = [found for other in others if (found := _difference(bound, other)) and found.value > 0]
    return min(leads, key=lambda each: each.p)


def upper_bound(result: Assessment) -> float | None:
    """Return the `trust` that a perfect `twins` would give, for a method that the planted trigger cannot reach.

    It takes the upper end of each interval, so that the bound holds as surely as they do.
    """
    if not (result.misses_the_branch or result.misses_the_plant):
        return None
    highs = [each.estimate(0, 1).high for each in _limits_of_d(result)]
    return None if None in highs else float(np.sqrt(min(max(high or 0.0, 0.0) for high in highs)))


def share_owed(result: Assessment) -> float | None:
    """Return the lead over the randomised network, as a share of d."""
    d = lead_over_random(result).value
    lead = lead_over_randomised(result)
    return lead.value / d if lead and d > 0 else None


class _RootOfFigure(Metric):
    def estimate(self, result: Any) -> Estimate:
        """Each end is the lowest of the bounds' ends, so that the interval also covers a doubtful lead."""
        ends = zip(*(bound.estimate(*self.range) for bound in bounds(result)), strict=True)
        roots = [None if None in each else float(np.sqrt(max(min(each), 0))) for each in ends]
        return Estimate(*roots or [None])

    def lead(self, one: Any, other: Any) -> Difference | None:
        """The better one leads as surely as each of its bounds lies above some bound of the other."""
        plain = _difference(one, other)
        if not plain or not plain.value:
            return plain
        better, worse = (one, other) if plain.value > 0 else (other, one)
        weakest = max((_firmest_lead(bound, worse.bounds) for bound in better.bounds), key=lambda each: each.p)
        scale = abs(plain.value) / weakest.value
        return weakest._replace(value=plain.value, error=scale * weakest.error, lasting=scale * weakest.lasting)


TRUST = _RootOfFigure(
    "trust",
    "joins decisions and twins; 0 for a map that ignores the agent",
    squared_trust,
    axis="trust (1 is best)",
    caption="Trust is 1 at best, and 0 for a map that ignores the agent.",
    leads=True,
)


@dataclass(frozen=True)
class TrustFindings(Findings):
    """The differences in its pairs are those of the square of `trust`."""

    above_controls: list[str]
    """The methods whose `trust` is shown to be above 0."""
    episodes_needed: int | None
    """If none is: about how many episodes would show it for the likeliest. None if no practical number would."""


def _against_zero(result: Assessment) -> Difference | None:
    """Test the least certain of its bounds against 0. Return None unless all are above 0."""
    differences = [found for bound in bounds(result) if (found := bound.against_zero())]
    if not differences or any(each.value <= 0 for each in differences):
        return None
    return max(differences, key=lambda each: each.p)


def _episodes_needed(differences: list[Difference], methods: int) -> int | None:
    needed = [each.games + more for each in differences if (more := each.more_games(ALPHA / methods))]
    return min(needed, default=None)


def judge_trust(results: dict[str, Assessment], decisions: Findings, twins: Findings) -> TrustFindings:
    """Return each method's `trust` on one agent, which takes the findings of both tests behind it."""
    found = findings_of([TRUST], results, decisions.refusal or twins.refusal, lambda result: {})
    methods = [
        name
        for name, result in results.items()
        if TRUST.of(found.table[name]).low is not None and result.provenance.method.name not in CONTROLS
    ]
    best = found.comparisons[TRUST.name].could_be_best(methods)
    for name, result in results.items():
        found.table[name] |= {
            "could_be_best": name in best,
            "assessed_games": len(result.games),
            "fitting_passes": result.fitting_passes,
            "owed_to_agent": None if decisions.refusal else rounded(share_owed(result)),
            "trust_at_most": None if decisions.refusal else rounded(upper_bound(result)),
        }
    above = {name: difference for name in methods if (difference := _against_zero(results[name]))}
    above_controls = significant({name: above[name].p if name in above else 1.0 for name in methods})
    needed = _episodes_needed(list(above.values()), len(methods))
    return TrustFindings(results, found.table, found.comparisons, None, above_controls, needed)
