"""The thesis's own measures of a curve: its threshold, its rating and its consistency."""

from collections.abc import Sequence

from atari_saliency.map_tests.closed_loop.curves import CurvePoint

RATINGS = ((1.0, "very high"), (2.0, "high"), (3.0, "medium"), (4.0, "low"), (float("inf"), "very low"))
"""Figure 5.9 of the thesis. Each band includes its upper bound."""


def threshold_percent(curve: Sequence[CurvePoint], threshold_score: float | None) -> float | None:
    """The first percentage at which the mean clipped score is at most the threshold's."""
    if threshold_score is None:
        return None
    return next((point["percent"] for point in curve if point["clipped"] <= threshold_score), None)


def rating(percents: Sequence[float], threshold: float | None) -> str | None:
    """None where the grid is too coarse: the true threshold lies anywhere above the last point that missed it."""
    reached = float("inf") if threshold is None else threshold
    missed = max((percent for percent in percents if percent < reached), default=0.0)
    upper, name = next(band for band in RATINGS if band[0] > missed)
    return name if reached <= upper else None


def half_score(curve: Sequence[CurvePoint]) -> tuple[float | None, bool | None]:
    """The first percentage that halves the relative score, and whether all later ones do too."""
    fallen = [point["relative"] is not None and point["relative"] <= 0.5 for point in curve]
    if not any(fallen):
        return None, None
    first = fallen.index(True)
    return curve[first]["percent"], all(fallen[first:]) if first + 1 < len(curve) else None
