"""`trust` = sqrt(d * t): d is the lead in `decisions` over `random`, t is `twins`, and both are clipped at 0.

The root and the clipping bend sharply at 0, where many methods lie. So intervals and tests are made for the
product, which orders methods in the same way and is smooth, and an interval's ends are then turned into `trust`.
"""

import numpy as np

from atari_saliency.analysis.decisions import lead_over_random
from atari_saliency.analysis.jackknife import Jackknifed
from atari_saliency.analysis.statistics import Estimate
from atari_saliency.analysis.twins import twins
from atari_saliency.results.assessment import AssessedGame, Assessment


def _product(d: np.ndarray | float, t: np.ndarray | float) -> np.ndarray:
    """Positive only where both are."""
    return np.where(np.minimum(d, t) < 0, -1, 1) * np.abs(np.multiply(d, t))


def squared_trust(assessment: Assessment, games: list[AssessedGame]) -> Jackknifed | None:
    """Negative where `trust` is clipped."""
    t = twins(assessment, games)
    if t is None:
        return None
    d = lead_over_random(assessment, games)
    floor = float(np.hypot(t.value * d.floor, d.value * t.floor))
    # Where both are near 0, the product's error is that of the errors' product.
    floor = float(np.hypot(floor, (d.error or 0) * (t.error or 0)))
    return Jackknifed(float(_product(d.value, t.value)), _product(d.left_out, t.left_out), floor)


def trust(assessment: Assessment) -> Estimate:
    squared = squared_trust(assessment, assessment.games)
    if squared is None:
        return Estimate(None)
    return Estimate(*(None if end is None else float(np.sqrt(max(end, 0))) for end in squared.estimate(-1, 1)))
