"""A row: all that one method earned on one agent, in one file that stands on its own."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from atari_saliency.errors import InputError
from atari_saliency.evaluation.trials.closed_loop import Record
from atari_saliency.evaluation.trials.protocol import MAIN
from atari_saliency.evaluation.trials.statistics import Estimate, log_weights, relative
from atari_saliency.files import check_version, read_json, rounded, write_text

FORMAT = 1
CURVE_COLUMNS = ("percent", "score", "relative", "low", "high", "games", "clipped", "cut", "effective")
BASELINES = ("undeleted", "chance")


@dataclass(frozen=True)
class Row:
    """`about` says what was run. `games` has one record per game, both baselines included."""

    about: dict[str, Any]
    games: list[Record]

    def write(self, path: Path) -> None:
        """JSON with one game a line, so that git's diffs show which games changed."""
        games = ",\n".join(json.dumps(game, allow_nan=False) for game in rounded(self.games))
        about = json.dumps(self.about, allow_nan=False)
        write_text(path, f'{{"format": {FORMAT},\n"about": {about},\n"games": [\n{games}\n]}}\n')

    @classmethod
    def read(cls, path: Path) -> "Row":
        return cls.parse(read_json(path, "run `dvc repro`"), path)

    @classmethod
    def parse(cls, stored: Any, path: Path) -> "Row":
        if not isinstance(stored, dict) or not {"format", "about", "games"} <= stored.keys():
            raise InputError(f"{path} is no file of results; run `dvc repro`")
        check_version(path, stored["format"], FORMAT)
        return cls(stored["about"], stored["games"])

    def of(self, test: str, percent: float | None = None) -> list[Record]:
        return [game for game in self.games if game["test"] == test and percent in (None, game.get("percent"))]

    def seeds(self, test: str = MAIN) -> list[int]:
        return sorted({game["seed"] for game in self.of(test)})

    def percents(self, test: str = MAIN) -> list[float]:
        return sorted({game["percent"] for game in self.of(test)})

    def scores(self, test: str, seeds: Sequence[int], percent: float | None = None) -> np.ndarray:
        """Clipped scores in the order of `seeds`."""
        by_seed = {game["seed"]: game["clipped"] for game in self.of(test, percent)}
        return np.array([by_seed[seed] for seed in seeds], float)

    def baselines(self, seeds: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
        return self.scores("undeleted", seeds), self.scores("chance", seeds)

    def areas(self, seeds: Sequence[int], test: str = MAIN) -> np.ndarray | None:
        """Each seed's mean clipped score over log percent; None unless all of the protocol's percentages ran."""
        percents = self.about["protocol"]["percentages"]
        if not set(percents) <= set(self.percents(test)):
            return None
        return log_weights(percents) @ np.stack([self.scores(test, seeds, percent) for percent in percents])

    def auc(self, test: str = MAIN) -> Estimate:
        areas = self.areas(self.seeds(test), test)
        heaviest = log_weights(self.about["protocol"]["percentages"]).max()
        return Estimate(None) if areas is None else relative(areas, *self.baselines(self.seeds(test)), heaviest)

    def curve(self, test: str = MAIN) -> list[Record]:
        seeds, points = self.seeds(test), []
        for percent in self.percents(test):
            games = self.of(test, percent)
            value, low, high = relative(self.scores(test, seeds, percent), *self.baselines(seeds))
            means = {key: float(np.mean([game[key] for game in games])) for key in ("score", "clipped", "effective")}
            point = {"percent": percent, "relative": value, "low": low, "high": high, "games": len(games)}
            points.append({**point, **means, "cut": share_cut(games)})
        return points


def share_cut(games: list[Record]) -> float:
    return float(np.mean([game["end"] == "limit" for game in games]))
