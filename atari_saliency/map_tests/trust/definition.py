"""`trust` = sqrt(d * t): d is the lead in `decisions` over `random`, t is `twins`, and both are clipped at 0.

The root and the clipping bend sharply at 0, where many methods lie. So intervals and tests are made for the
product, which orders methods in the same way and is smooth, and an interval's ends are then turned into `trust`.
"""

from dataclasses import replace

import numpy as np

from atari_saliency.analysis.jackknife import Jackknifed
from atari_saliency.analysis.measures import Measure
from atari_saliency.analysis.statistics import Difference, Estimate
from atari_saliency.map_tests.decisions.declaration import lead_over_random
from atari_saliency.map_tests.decisions.records import DecisionsGame, DecisionsResult
from atari_saliency.map_tests.twins.figures import twins
from atari_saliency.map_tests.twins.records import TwinsGame, TwinsResult
from atari_saliency.results.result_files import MethodResult


class TrustGame(DecisionsGame, TwinsGame):
    pass


class TrustResult(DecisionsResult, TwinsResult):
    games: list[TrustGame]  # type: ignore[assignment]


def _product(d: np.ndarray | float, t: np.ndarray | float) -> np.ndarray:
    """Positive only where both are."""
    return np.where(np.minimum(d, t) < 0, -1, 1) * np.abs(np.multiply(d, t))


def squared_trust(result: TrustResult) -> Jackknifed | None:
    """Negative where `trust` is clipped."""
    t = twins(result)
    if t is None:
        return None
    d = lead_over_random(result)
    floor = float(np.hypot(t.value * d.floor, d.value * t.floor))
    # Where both are near 0, the product's error is that of the errors' product.
    floor = float(np.hypot(floor, (d.error or 0) * (t.error or 0)))
    return Jackknifed(float(_product(d.value, t.value)), _product(d.left_out, t.left_out), floor)


class _RootOfFigure(Measure):
    def estimate(self, result: MethodResult) -> Estimate:
        return Estimate(*(None if end is None else float(np.sqrt(max(end, 0))) for end in super().estimate(result)))

    def lead(self, own: Jackknifed, other: Jackknifed) -> Difference | None:
        """Below 0 all have the same trust, so there the comparison is with 0."""
        own, other = (
            replace(each, value=0.0, left_out=each.left_out - each.value) if each.value < 0 else each
            for each in (own, other)
        )
        return own.against(other)


TRUST = _RootOfFigure(
    "trust",
    "the geometric mean of twins and of the lead in decisions over random maps. 1 is best, and a map that ignores the "
    "agent gets 0",
    squared_trust,
    axis="trust (1 is best)",
    caption="Trust is 1 at best, and 0 for a map that ignores the agent.",
    leads=True,
)
