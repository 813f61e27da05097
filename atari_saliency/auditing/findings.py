"""What each part is found to be. The rules are tried in one order, so that a part meets exactly one of them."""

from typing import Literal, NamedTuple

from atari_saliency.auditing.estimates import Evidence
from atari_saliency.auditing.records import PHASES, AuditResult
from atari_saliency.core.files import rounded
from atari_saliency.core.statistics import ALPHA, Estimate, Row, Table, holm

Finding = Literal[
    "relies", "misled", "redundant", "reacts", "reacts, cost unknown", "ignores", "never differs", "not tested",
    "undecided", "sensitive", "insensitive",
]  # fmt: skip
MATTERS: tuple[Finding, ...] = ("relies", "misled", "reacts", "reacts, cost unknown", "sensitive")
PASSES: tuple[Finding, ...] = ("ignores", "insensitive")
IGNORED = 0.05
"""Where an ignored part differed, the action must be shown to change less than this."""
UNHARMED = 0.95
"""And its score must be shown to lie above this."""
FREE = 0.8
"""A change costs little if its score is shown to lie above this."""
SELDOM = 0.05
"""A part that differs in a smaller share of the states has hardly been tried."""
MOST_FAILED = 0.2
"""An object of whose edits a larger share has failed is not tested."""
FIGURES = ("changes", "score")


class Found(NamedTuple):
    """A part's finding, why it is no stronger, and the group in which it is redundant."""

    finding: Finding
    reason: str | None = None
    """Why nothing more can be said."""
    group: list[str] | None = None


def is_untested(evidence: Evidence, failure: str | None) -> bool:
    """Say whether the part could not be changed cleanly. One that could not be edited at all has no count of edits."""
    return bool(failure) and (evidence.failed is None or evidence.failed > MOST_FAILED)


def _failed_edits(evidence: Evidence, failure: str | None) -> str:
    if not evidence.failed:
        return f"the edit {failure}"
    share = f"{100 * evidence.failed:.0f} %" if evidence.failed >= 0.01 else "under 1 %"
    return f"in {share} of the steps, the edit {failure}"


def _why_not_ignored(evidence: Evidence, failure: str | None) -> str | None:
    """Say why a part that hardly changes the action is still not shown to be ignored, or return None."""
    if evidence.has_cut_episodes:
        return "the episodes were not seen to their ends"
    if evidence.failed:
        return _failed_edits(evidence, failure)
    is_unharmed = evidence.episodes == len(evidence.games) and (evidence.score.low or 0) > UNHARMED
    if not is_unharmed and not evidence.never_acts_otherwise:
        return "the action seldom changes, but too few episodes show what that costs"
    return None


def _from_recordings(evidence: Evidence) -> Found:
    """Recordings show no return, so nothing is said to be relied on or ignored."""
    changes = evidence.changes_if_differs
    is_small_throughout = all((phase.value or 0) < IGNORED for phase in evidence.by_phase)
    if changes.high is not None and changes.high < IGNORED and is_small_throughout:
        is_cut = evidence.has_cut_episodes
        return Found("undecided", "the episodes were not seen to their ends") if is_cut else Found("insensitive")
    if (
        evidence.changes.estimate(0, 1).low
        or any(each.low for each in evidence.by_phase)
        or (changes.low or 0) > IGNORED
    ):
        return Found("sensitive")
    if evidence.differs < SELDOM and not evidence.has_acted_otherwise and evidence.kind != "memory":
        return Found("never differs")
    return Found("undecided", "too few states show how often the action changes")


def _alone(evidence: Evidence, corrected_p: float, failure: str | None) -> Found:
    """Here `ignores` is still subject to the test of all such parts together."""
    if is_untested(evidence, failure):
        return Found("not tested", _failed_edits(evidence, failure))
    if evidence.by_phase:
        return _from_recordings(evidence)
    score = evidence.score
    if corrected_p <= ALPHA and score.value is not None and score.value < 1:
        return Found("relies")
    if corrected_p <= ALPHA and (score.low or 0) > 1:
        return Found("misled")
    changes = evidence.changes_if_differs
    if changes.high is not None and changes.high < IGNORED:
        reason = _why_not_ignored(evidence, failure)
        return Found("undecided", reason) if reason else Found("ignores")
    if evidence.changes.estimate(0, 1).low or (changes.low or 0) > IGNORED:
        return Found("reacts" if (score.low or 0) > FREE else "reacts, cost unknown")
    if evidence.differs < SELDOM and not evidence.has_acted_otherwise and evidence.kind != "memory":
        return Found("not tested", _failed_edits(evidence, failure)) if evidence.failed else Found("never differs")
    return Found("undecided", "too few states show how often the action changes")


def findings_alone(result: AuditResult) -> dict[str, Found]:
    """Holm's correction keeps the chance of any false `relies` or `misled` in the whole audit below 5 %."""
    evidence = {part: Evidence.of_part(result, part) for part in result.parts}
    corrected = holm([each.p for each in evidence.values()])
    return {
        part: _alone(each, p, result.parts[part].failure)
        for (part, each), p in zip(evidence.items(), corrected, strict=True)
    }


def finding_of_group(result: AuditResult, index: int) -> Found:
    """Return the finding for a group of parts that were changed together."""
    evidence = Evidence.of_group(result, index)
    return _alone(evidence, evidence.p * len(result.parts), result.groups[index].failure)


def _findings(result: AuditResult) -> dict[str, Found]:
    found = findings_alone(result)
    passing = [part for part, (finding, *_) in found.items() if finding in PASSES]
    unclear = Found("undecided", "it passes alone, but is not shown to pass together with the others that do")
    for index, group in enumerate(result.groups):
        matters = finding_of_group(result, index).finding in MATTERS
        for part in group.members if group.is_suspect else ():
            if part in passing:
                found[part] = Found("redundant", group=group.members) if matters else unclear
                passing.remove(part)
    passed = [
        group.members for index, group in enumerate(result.groups) if finding_of_group(result, index).finding in PASSES
    ]
    if len(passing) > 1 and not any(set(passing) <= set(members) for members in passed):
        found |= dict.fromkeys(passing, unclear)
    return found


def _figures(evidence: Evidence, is_tested: bool) -> Row:
    estimates = {
        "changes": evidence.changes.estimate(0, 1),
        "score": evidence.score,
        "changes_if_differs": evidence.changes_if_differs,
    }
    row = {}
    for name, estimate in estimates.items():
        row[name], row[f"{name}_low"], row[f"{name}_high"] = estimate if is_tested else Estimate(None)
    return rounded({**row, "differs": evidence.differs, "episodes": evidence.episodes, "failed": evidence.failed})


def table_of(result: AuditResult) -> Table:
    """Return each part's finding and figures."""
    table = {}
    for part, found in _findings(result).items():
        facts = result.parts[part]
        evidence = Evidence.of_part(result, part)
        figures = _figures(evidence, found.finding != "not tested")
        table[part] = {"kind": facts.kind, **found._asdict(), **figures, "change": facts.change}
        if evidence.by_phase:
            table[part]["by_phase"] = rounded(
                {name: each.value for name, each in zip(PHASES, evidence.by_phase, strict=True)}
            )
        if evidence.by_dimension and found.finding != "not tested":
            table[part]["by_dimension"] = rounded(
                dict(zip(result.action_dimensions, evidence.by_dimension, strict=True))
            )
    return _features_ranked(table)


def _features_ranked(table: Table) -> Table:
    """Return the table with its features in the order of `changes`. All other parts keep their places."""
    features = [part for part, row in table.items() if row["kind"] == "feature"]
    ranked = dict(zip(features, sorted(features, key=lambda part: -table[part]["changes"]), strict=True))
    return {ranked.get(part, part): table[ranked.get(part, part)] for part in table}


def redundant_groups(result: AuditResult) -> list[Row]:
    """Return the figures of each group whose parts matter only together."""
    rows: list[Row] = []
    for index, group in enumerate(result.groups):
        finding = finding_of_group(result, index).finding
        if group.is_suspect and finding in MATTERS:
            rows.append(
                {"parts": group.members, "finding": finding, **_figures(Evidence.of_group(result, index), True)}
            )
    return rows
