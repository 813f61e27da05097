"""Requirements on an audit's figures, such as `opponent.changes<0.05`, for a user's continuous integration."""

import operator
import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from atari_saliency.auditing.contrasts import RETURN
from atari_saliency.auditing.estimates import mean_returns
from atari_saliency.auditing.records import AuditResult
from atari_saliency.core.errors import InputError, unknown
from atari_saliency.core.statistics import Table

FORM = re.compile(
    r"\s*(?:(?P<part>.+)\.)?(?P<figure>\w+)\s*(?P<relation>[<>]=?)\s*(?P<bound>[-+]?[\d.]+(?:[eE][-+]?\d+)?)\s*"
)
RELATIONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
FIGURES = ("changes", "score", "changes_if_differs")


class Check(NamedTuple):
    """Whether a requirement holds, and a line that says why."""

    holds: bool
    text: str
    """What was asked for, and what was found."""

    def __bool__(self) -> bool:
        """Be false where the requirement fails, so that `assert audit.check(...)` can fail."""
        return self.holds


@dataclass(frozen=True)
class Requirement:
    """A bound on one figure of an audit, such as `opponent.changes<0.05`."""

    text: str
    part: str | None
    """None for the agent's return."""
    figure: str
    relation: str
    bound: float

    @classmethod
    def parse(cls, text: str) -> "Requirement":
        """Read a requirement as the user typed it."""
        match = FORM.fullmatch(text)
        if not match or not re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE].+)?", match["bound"]):
            raise InputError(
                f"cannot read the requirement {text!r}; write it in quotes, like 'opponent.changes<0.05' or 'return>15'"
            )
        known = FIGURES if match["part"] else (RETURN,)
        if match["figure"] not in known:
            raise InputError(
                f"the requirement {text!r} names no figure; use return, or a part followed by one of: "
                f"{', '.join(f'.{figure}' for figure in FIGURES)}"
            )
        requirement = cls(text.strip(), match["part"], match["figure"], match["relation"], float(match["bound"]))
        if requirement.figure.startswith("changes") and not 0 <= requirement.bound <= 1:
            raise InputError(f"in the requirement {text!r}, changes is a share from 0 to 1; for 5 %, write 0.05")
        return requirement

    def refuse_unless_among(self, parts: Collection[str]) -> None:
        """Refuse a requirement on a part that the audit does not have."""
        if self.part is not None and self.part not in parts:
            raise unknown("part", self.part, parts).at(f"the requirement {self.text!r}")

    def check(self, result: AuditResult, table: Table) -> Check:
        """It holds if the whole 95 % interval meets it. A part that has not really been tried meets none."""
        self.refuse_unless_among(table)
        if result.recorded and self.figure in (RETURN, "score"):
            return Check(False, f"{self.text}, since recordings show no return")
        if self.part is None:
            value, low, high = mean_returns(result)["agent"].estimate(-np.inf, np.inf)
        elif (row := table[self.part])["finding"] in ("not tested", "never differs"):
            return Check(False, f"{self.text}, since the finding is `{row['finding']}`")
        else:
            value, low, high = (row[self.figure + end] for end in ("", "_low", "_high"))
        if value is None or low is None or high is None:
            return Check(False, f"{self.text}, since that figure has no interval")
        meets = RELATIONS[self.relation]
        holds = bool(meets(low, self.bound) and meets(high, self.bound))
        advice = "; more episodes may decide it" if not holds and meets(value, self.bound) else ""
        return Check(holds, f"{self.text}, with {value:z,.4g} ({low:z,.4g} to {high:z,.4g}){advice}")
