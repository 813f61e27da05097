"""The thesis's claim that both of its agents rely on the upper right bricks, decided by an audit."""

from collections.abc import Mapping

import numpy as np
from scipy.stats import ttest_rel

from atari_saliency.auditing.findings import table_of
from atari_saliency.auditing.records import AuditResult
from atari_saliency.core.statistics import ALPHA, Row

from .findings import Claim, RowMissing, claim, finding
from .thesis import AGENTS, Answer

RIGHT, LEFT = "upper right bricks", "upper left bricks"


def _figure(row: Row, name: str) -> str:
    return f"{row[name]:.2f} ({row[f'{name}_low']:.2f} to {row[f'{name}_high']:.2f})"


def _relies(audit: AuditResult | None) -> Answer:
    if not audit:
        raise RowMissing
    row = table_of(audit)[RIGHT]
    said = f"`{row['finding']}`, with `score` {_figure(row, 'score')} and `changes` {_figure(row, 'changes')}."
    return said, finding(row["finding"] == "relies", row["finding"] in ("ignores", "misled"))


def _more_than_on_the_left(audit: AuditResult | None) -> Answer:
    if not audit:
        raise RowMissing
    right, left = (np.array([episode.parts[part].score for episode in audit.games]) for part in (RIGHT, LEFT))
    p = float(ttest_rel(right, left).pvalue)
    row = table_of(audit)[LEFT]
    said = f"On the left, `score` is {_figure(row, 'score')} and `changes` {_figure(row, 'changes')}; p = {p:.2g}."
    return said, finding(p <= ALPHA and right.mean() < left.mean(), p <= ALPHA and right.mean() > left.mean())


def claims(audits: Mapping[str, AuditResult]) -> list[Claim]:
    """Return both claims for each of the thesis's agents."""
    rules = {"It relies on the upper right bricks": _relies, "And more than on the left ones": _more_than_on_the_left}
    return [claim(f"{text} ({agent})", rule, audits.get(agent)) for agent in AGENTS for text, rule in rules.items()]
