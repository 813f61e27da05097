"""Where maps point, with intervals that take the recorded game as the unit."""

import numpy as np

from atari_saliency.analysis.statistics import mean_over_games
from atari_saliency.results.pointing import Mean, ObjectShare, PerGame, PointingSummary, PointingSums


def summarise_pointing(sums: PointingSums | PointingSummary) -> PointingSummary:
    if not isinstance(sums, PointingSums):
        return sums
    counts = np.array(sums.maps)

    def mean(per_game: PerGame) -> Mean:
        estimate = mean_over_games(np.array(per_game), counts)
        return Mean(mean=estimate.value, low=estimate.low, high=estimate.high)

    objects = {
        kind: ObjectShare(**mean(shares.mass), top=mean(shares.top), screen=mean(shares.screen)["mean"])
        for kind, shares in sums.objects.items()
    }
    return PointingSummary(focus=mean(sums.focus), empty=1 - sum(sums.maps) / sums.states, objects=objects)
