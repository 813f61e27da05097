"""An audit's games as figures with intervals, what each part is found to be, and where two audits differ."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from atari_saliency.analysis.jackknife import DOUBTED_STATES, Jackknifed, ratio_of_sums
from atari_saliency.analysis.measures import Row, Table
from atari_saliency.analysis.statistics import ALPHA, Estimate, holm, is_above_zero, relative
from atari_saliency.auditing.records import AuditResult
from atari_saliency.core.files import rounded
from atari_saliency.presentation.cells import INTERVAL, shown, span

Finding = Literal["relies", "misled", "reacts", "reacts, cost unknown", "ignores", "never differs", "undecided"]
IGNORED = 0.05
"""`changes` must be shown to lie below this."""
FREE = 0.8
"""A change costs nothing if `score` is shown to lie above this."""
SELDOM = 0.05
"""A part that differs in a smaller share of the states has hardly been tried."""
FIGURES = ("changes", "score")
HEADINGS = ("part", "finding", "changes", INTERVAL, "score", INTERVAL)


def _column(result: AuditResult, part: str, key: str) -> np.ndarray:
    return np.array([getattr(game.parts[part], key) for game in result.games], float)


def _states(result: AuditResult) -> np.ndarray:
    return np.array([game.states for game in result.games], float)


def baselines(result: AuditResult) -> tuple[np.ndarray, np.ndarray]:
    return np.array([game.undisturbed for game in result.games]), np.array([game.chance for game in result.games])


def beats_chance(result: AuditResult) -> bool:
    return bool(is_above_zero(np.subtract(*baselines(result))))


def _changes(result: AuditResult, part: str) -> Jackknifed:
    """A thing counts only where moving it shows, since it may be off the screen."""
    differing = _column(result, part, "differing")
    counts = differing if result.parts[part].kind == "thing" and np.count_nonzero(differing) > 1 else _states(result)
    changed = _column(result, part, "changed")
    value, left_out = ratio_of_sums(changed, counts)
    return Jackknifed(float(value), left_out, DOUBTED_STATES / counts.sum(), changed[:, None])


def _played(result: AuditResult, part: str) -> np.ndarray:
    """(3, games): the scores with the part changed, undisturbed and by chance, where there is one of each."""
    scores = np.stack([_column(result, part, "score"), *baselines(result)])
    return scores[:, ~np.isnan(scores[0])]


def _score(result: AuditResult, part: str) -> Jackknifed | None:
    """For comparing two audits. A table has Fieller's interval."""
    changed, undisturbed, chance = _played(result, part)
    if not is_above_zero(undisturbed - chance):
        return None
    value, left_out = ratio_of_sums(changed - chance, undisturbed - chance)
    return Jackknifed(float(value), left_out, floor=1 / len(changed))


def _finding(changes: Estimate, score: Estimate, differs: float, is_memory: bool) -> Finding:
    """A memory that comes out the same has lost nothing, while a picture that stays the same has not been tried."""
    if score.high is not None and score.high < 1:
        return "relies"
    if score.low is not None and score.low > 1:
        return "misled"
    is_small = changes.high is not None and changes.high < IGNORED
    if changes.low and not is_small:
        return "reacts" if (score.low or 0) > FREE else "reacts, cost unknown"
    if differs < SELDOM and not is_memory:
        return "never differs"
    return "ignores" if is_small else "undecided"


def _row(result: AuditResult, part: str) -> Row:
    changes = _changes(result, part).estimate(0, 1)
    score = relative(*_played(result, part)) if beats_chance(result) else Estimate(None)
    differs = float(_column(result, part, "differing").sum() / _states(result).sum())
    facts = result.parts[part]
    row = {"kind": facts.kind, "finding": _finding(changes, score, differs, facts.kind == "memory")}
    for name, estimate in zip(FIGURES, (changes, score), strict=True):
        row |= dict(zip((name, f"{name}_low", f"{name}_high"), estimate, strict=True))  # type: ignore[arg-type]
    return rounded({**row, "differs": differs, "change": facts.change})


def table_of(result: AuditResult) -> Table:
    return {part: _row(result, part) for part in result.parts}


@dataclass(frozen=True)
class Contrast:
    """One figure of one part, in two audits."""

    first: str
    second: str
    part: str
    figure: str
    values: tuple[float, float]
    p: float
    """Corrected for all contrasts that were made together."""

    @property
    def differs(self) -> bool:
        return self.p <= ALPHA


def contrasts_between(names: tuple[str, str], first: AuditResult, second: AuditResult) -> Iterator[Contrast]:
    is_paired = [game.seed for game in first.games] == [game.seed for game in second.games]
    for part in (name for name, facts in first.parts.items() if second.parts.get(name) == facts):
        for name, figure in zip(FIGURES, (_changes, _score), strict=True):
            own, other = figure(first, part), figure(second, part)
            if own and other and (difference := own.against(other) if is_paired else own.against_unpaired(other)):
                yield Contrast(*names, part, name, (own.value, other.value), difference.p)


def contrasts(results: Mapping[str, AuditResult], pairs: list[tuple[str, str]]) -> list[Contrast]:
    """They are one family, so two copies of an agent are said to differ anywhere in at most 5 % of all runs."""
    found = [
        each for first, second in pairs for each in contrasts_between((first, second), results[first], results[second])
    ]
    return [replace(each, p=p) for each, p in zip(found, holm([each.p for each in found]), strict=True)]


def cells(table: Table) -> list[list[str]]:
    """Under HEADINGS."""
    lines = []
    for name, row in table.items():
        line = [name, row["finding"]]
        for figure in FIGURES:
            line += [shown(row[figure]), span(row[f"{figure}_low"], row[f"{figure}_high"])]
        lines.append(line)
    return lines
