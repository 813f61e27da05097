"""One table for each agent, from its assessments and its closed-loop rows. report/ puts it into words."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np
from typing_extensions import TypedDict

from atari_saliency.analysis.agreement import Agreement
from atari_saliency.analysis.checks import FEWEST_METHODS
from atari_saliency.analysis.deletion_verdict import DeletionFigures, DeletionVerdict, judge_rows, no_deletion_figures
from atari_saliency.analysis.pairs import Comparisons, Pair, separated
from atari_saliency.analysis.trust_verdict import TrustFigures, TrustVerdict, judge_assessments, trust_figures
from atari_saliency.core.files import rounded
from atari_saliency.methods.names import CONTROLS
from atari_saliency.results.assessment import Assessment, Assessments
from atari_saliency.results.ranks import mean_rank_correlation
from atari_saliency.results.rows import Row, Study


class Summary(TrustFigures, DeletionFigures):
    """A line of the verdict's table. docs/verdict.md explains each key."""

    samples: int | None
    passes: float
    method: str
    control: bool
    borrowed: bool


Table = dict[str, Summary]
"""By the rows' names, best first."""


class AgainstAuc(TypedDict):
    """How well the quick tests agree with the closed loop, over the rows that have an interval in both."""

    methods: int
    decisions_correlation: float | None
    trust_correlation: float | None
    reversed: list[list[str]]
    """The pairs that `auc` separates, better first, and that `decisions` orders the other way."""


@dataclass(frozen=True)
class AgentVerdict:
    checksum: str
    game: str
    table: Table
    trust: TrustVerdict | None
    deletion: DeletionVerdict | None
    against_auc: AgainstAuc | None
    agreement: list[Agreement]
    focus: str | None = None
    """The row that the user asked about."""

    @property
    def methods(self) -> list[str]:
        """The rows that are no controls."""
        return [name for name, row in self.table.items() if not row["control"]]

    @property
    def played(self) -> Table:
        """The rows with closed-loop games, in the order of those."""
        return {name: self.table[name] for name in (self.deletion.table if self.deletion else ())}

    @property
    def rows(self) -> dict[str, Row]:
        return self.deletion.rows if self.deletion else {}

    @property
    def has_trust(self) -> bool:
        return any(row["trust"] is not None for row in self.table.values())

    @property
    def comparisons(self) -> dict[str, Comparisons]:
        """By measure."""
        of_auc = {"auc": self.deletion.comparisons} if self.deletion else {}
        return {**(self.trust.comparisons if self.trust else {}), **of_auc}

    @property
    def focus_pairs(self) -> dict[str, list[Pair]]:
        """By measure, the family of the focus against all other rows."""
        if self.focus is None:
            return {}
        return {measure: each.against(self.focus, self.table) for measure, each in self.comparisons.items()}


Verdict = dict[str, AgentVerdict]


def _order(row: Summary) -> tuple[float, ...]:
    """By trust. Rows that tie or have none follow their closed-loop rank, or else their other figures."""
    descending = [row["trust"], -row["rank"] if row["rank"] else None, row["decisions"]]
    auc = np.inf if row["auc"] is None else row["auc"]
    return *(np.inf if value is None else -value for value in descending), auc


def _against_auc(table: Table, deletion: DeletionVerdict) -> AgainstAuc:
    both = {name: row for name, row in table.items() if row["auc_low"] is not None and row["decisions_low"] is not None}

    def correlation(figures: list[float | None]) -> float | None:
        if len(both) < FEWEST_METHODS or None in figures:
            return None
        return mean_rank_correlation(np.array([figures]), -np.array([[row["auc"] for row in both.values()]]))

    changed = {name: row["decisions"] or 0.0 for name, row in both.items()}
    return AgainstAuc(
        methods=len(both),
        decisions_correlation=correlation([row["decisions"] for row in both.values()]),
        trust_correlation=correlation([row["trust"] for row in both.values()]),
        reversed=[
            [better, worse]
            for better, worse in sorted(separated(deletion.comparisons.pairs))
            if better in both and worse in both and changed[better] < changed[worse]
        ],
    )


def judge_agent(
    rows: dict[str, Row],
    assessments: dict[str, Assessment] | None = None,
    agreement: list[Agreement] | None = None,
    borrowed: Collection[str] = (),
    focus: str | None = None,
) -> AgentVerdict:
    assessments = assessments or {}
    deletion = judge_rows(rows) if rows else None
    trust = judge_assessments(assessments) if assessments else None
    measured: dict[str, Row | Assessment] = {**assessments, **rows}
    table = {}
    for name, result in measured.items():
        method = result.provenance.method.name
        table[name] = Summary(
            **(trust.table[name] if trust and name in assessments else trust_figures(None)),
            **(deletion.table[name] if deletion and name in rows else no_deletion_figures()),
            samples=result.samples,
            passes=result.passes,
            method=method,
            control=method in CONTROLS,
            borrowed=name in borrowed,
        )
    first = next(iter(measured.values()))
    return AgentVerdict(
        checksum=first.provenance.agent.checksum,
        game=first.game,
        table=dict(sorted(table.items(), key=lambda item: _order(item[1]))),
        trust=trust,
        deletion=deletion,
        against_auc=rounded(_against_auc(table, deletion)) if trust and deletion else None,
        agreement=rounded(agreement or []),
        focus=focus if focus in table else None,
    )


def judge(
    study: Study,
    agreements: Mapping[str, list[Agreement]] | None = None,
    assessments: Assessments | None = None,
    borrowed: Mapping[str, Collection[str]] | None = None,
    focus: str | None = None,
) -> Verdict:
    assessments = assessments or {}
    return {
        agent: judge_agent(
            study.get(agent, {}),
            assessments.get(agent),
            (agreements or {}).get(agent),
            (borrowed or {}).get(agent, ()),
            focus,
        )
        for agent in [*study, *(name for name in assessments if name not in study)]
    }
