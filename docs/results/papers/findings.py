"""The rules that turn a verdict's figures into confirmed, contradicted or undecided."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

from atari_saliency.core.statistics import Row, Table
from atari_saliency.evaluation.closed_loop.records import Mean
from atari_saliency.evaluation.metrics import separated
from atari_saliency.evaluation.verdict import Verdict

CONFIRMED, CONTRADICTED, UNDECIDED, NOT_RUN = "confirmed", "contradicted", "undecided", "not run"


class Claim(NamedTuple):
    text: str
    ours: str
    finding: str


class RowMissing(Exception):
    """A claim needs a row that has not been published."""


def finding(supported: bool, refuted: bool) -> str:
    return CONTRADICTED if refuted else CONFIRMED if supported else UNDECIDED


def all_hold(findings: Iterable[str]) -> str:
    """For a claim with several parts: one contradicted part contradicts it, and it takes all to confirm it."""
    found = set(findings)
    return finding(found == {CONFIRMED}, CONTRADICTED in found)


def lies_below(first: tuple[Any, Any], second: tuple[Any, Any]) -> str:
    """Whether the first interval lies wholly below the second."""
    if None in (*first, *second):
        return UNDECIDED
    return finding(first[1] < second[0], second[1] < first[0])


def ends(share: Mean) -> tuple[Any, Any]:
    return share["low"], share["high"]


def exceeds(share: Mean, level: float | None) -> str:
    return lies_below((level, level), ends(share))


def percent(share: Mean | float | None) -> str:
    if not isinstance(share, dict):
        return "-" if share is None else f"{100 * share:.1f} %"
    low, high = ends(share)
    interval = "" if low is None else f" ({100 * max(0, low):.1f} to {100 * high:.1f})"
    return percent(share["mean"]) + interval


@dataclass(frozen=True)
class Results:
    """One agent's part of a verdict, which may be empty or lack rows."""

    verdict: Verdict
    agent: str

    @property
    def table(self) -> Table:
        return self.verdict[self.agent].played_rows if self.agent in self.verdict else {}

    def row(self, method: str) -> Row:
        if method not in self.table:
            raise RowMissing
        return self.table[method]

    def auc(self, method: str) -> str:
        row = self.row(method)
        interval = "" if row["auc_low"] is None else f" ({row['auc_low']:.2f} to {row['auc_high']:.2f})"
        return f"{method} has no auc" if row["auc"] is None else f"{method} {row['auc']:.2f}{interval}"

    def auc_ends(self, method: str) -> tuple[Any, Any]:
        return self.row(method)["auc_low"], self.row(method)["auc_high"]

    def beats(self, method: str, other: str) -> str:
        if not {method, other} <= self.table.keys():
            raise RowMissing
        firm = separated(self.verdict[self.agent].comparisons["auc"].pairs)
        return finding((method, other) in firm, (other, method) in firm)

    def best_among(self, method: str, family: Iterable[str]) -> tuple[str, str]:
        """Our figures and the finding, for the claim that `method` beats every other member of `family`."""
        findings = {other: self.beats(method, other) for other in family if other != method}
        words = {CONTRADICTED: "Separated as better", UNDECIDED: "Not separated", CONFIRMED: "Separated as worse"}
        groups = {word: [other for other in findings if findings[other] == key] for key, word in words.items()}
        said = [f"{word}: {', '.join(map(self.auc, others))}." for word, others in groups.items() if others]
        return " ".join([f"{self.auc(method)}.", *said]), all_hold(findings.values())

    def overlap(self, first: str, second: str) -> float:
        """The share of their top pixels that two methods have in common."""
        self.row(first)
        for pair in self.verdict[self.agent].report_data.agreement:
            if {pair["first"], pair["second"]} == {first, second}:
                return pair["top_overlap"]
        raise RowMissing


def claim(text: str, decide: Callable[..., tuple[str, str]], *arguments: Any) -> Claim:
    """`decide(*arguments)` gives our figures and the finding."""
    try:
        return Claim(text, *decide(*arguments))
    except RowMissing:
        return Claim(text, NOT_RUN, UNDECIDED)
