"""An audit in words. Each sentence follows from the table's findings, and says no more than they do."""

from collections.abc import Mapping

from atari_saliency.auditing.contrasts import Contrast
from atari_saliency.auditing.estimates import beats_chance, mean_returns
from atari_saliency.auditing.findings import FIGURES, FREE, IGNORED, MATTERS, UNHARMED, Finding, redundant_groups
from atari_saliency.auditing.records import AuditResult
from atari_saliency.core.phrases import counted, listed, some_of
from atari_saliency.core.statistics import Row, Table
from atari_saliency.reports.tables import INTERVAL, shown, span

MOST_NAMED = 6
MOST_BY_COST = 18
MOST_CONTRASTS = 4
DETAILED = 4
"""Parts that get a sentence of their own."""
OPENINGS: dict[Finding, str] = {
    "reacts": f"It reacts to {{}}, although that costs or gains it little: its score stays above {FREE:g}.",
    "reacts, cost unknown": "It reacts to {}, and whether that costs return is not decided.",
    "ignores": (
        f"It ignores {{}}: where that differed, the action changed by less than {100 * IGNORED:g} %, and the score "
        f"stays above {UNHARMED:g}."
    ),
    "never differs": "Nothing can be said of {}, which hardly differed between episodes.",
}
WITH_REASONS: dict[Finding, str] = {"not tested": "Not tested: ", "undecided": "Undecided: "}
HEADINGS = ("part", "finding", "changes", INTERVAL, "score", INTERVAL)


def _named(name: str, row: Row) -> str:
    return {"thing": f"the {name}", "region": f"the region {name}", "input": f"the input {name}"}.get(row["kind"], name)


def _listed(parts: Table) -> str:
    """Objects and inputs by name, then the regions together, then the frames."""
    named = [_named(name, row) for name, row in parts.items() if row["kind"] not in ("region", "frame")]
    for kind in ("region", "frame"):
        of_kind = [name for name, row in parts.items() if row["kind"] == kind]
        if len(of_kind) == 1:
            named.append(_named(of_kind[0], parts[of_kind[0]]))
        elif of_kind:
            short = [name.removeprefix("frame ") for name in of_kind] if kind == "frame" else of_kind
            named.append(f"{len(of_kind)} {kind}s ({some_of(short, MOST_NAMED)})")
    return listed(named)


def _with_finding(table: Table, finding: Finding) -> Table:
    """Without the hidden state, whose lengths get a sentence of their own. The largest effect comes first."""
    rows = [(name, row) for name, row in table.items() if row["finding"] == finding and row["kind"] != "memory"]
    if finding in ("relies", "misled"):
        rows.sort(key=lambda item: -abs(item[1]["score"] - 1))
    return dict(rows)


def _by_cost(parts: Table) -> str:
    return some_of([_named(name, row) for name, row in parts.items()], MOST_BY_COST)


def _with_interval(row: Row, figure: str, form: str, scale: float = 1, unit: str = "") -> str:
    value, low, high = (row[figure + end] for end in ("", "_low", "_high"))
    interval = "" if low is None else f" ({scale * low:{form}} to {scale * high:{form}})"
    return f"{scale * value:{form}}{unit}{interval}"


def _effect(row: Row, is_continuous: bool) -> str:
    action = "moves by {} of its usual spread" if is_continuous else "changes in {} of the states"
    changes = f"its action {action.format(_with_interval(row, 'changes', '.0f', 100, ' %'))}"
    return changes if row["score"] is None else f"{changes}, and its score is {_with_interval(row, 'score', 'z.2f')}"


def _memory(result: AuditResult, table: Table) -> list[str]:
    rows = {facts.length: table[name] for name, facts in result.parts.items() if facts.length is not None}
    if not rows:
        return []
    too_short = [length for length, row in rows.items() if row["finding"] in MATTERS]
    least = max(too_short, default=-1) + 1
    enough = [length for length, row in rows.items() if row["finding"] == "ignores" and length >= least]
    if enough and not enough[0]:
        return ["It ignores its memory."]
    if enough and enough[0] == least:
        span = f"exactly {counted(least, 'step')}"
    elif enough:
        span = f"between {least} and {enough[0]} steps"
    else:
        span = f"more than {counted(least - 1, 'step')}" if least else "an undecided number of steps"
    costly = [length for length, row in rows.items() if row["finding"] == "relies"]
    if not costly:
        cost = "No shorter memory is shown to cost return."
    else:
        cost = f"Its return needs more than the last {max(costly)}." if max(costly) else "Its return needs its memory."
    return [f"It remembers {span}.", cost]


def _returns(result: AuditResult) -> str:
    agent, random = (float(f"{each.value:.4g}") for each in mean_returns(result).values())
    is_clipped = result.clips_rewards and result.games[0].returns is None
    unit = ", with each reward counted as +1 or -1" if is_clipped else ""
    return f"its mean return is {agent:,g} and a random policy's {random:,g}{unit}"


def coverage(result: AuditResult) -> str:
    """How much of each episode the audit saw."""
    episodes = len(result.games)
    limit = counted(result.plan["steps"], "step")
    if result.cut_episodes is None:
        return (
            f"This audit saw only the first {limit} of each of {episodes} episodes, and says nothing of what comes "
            "later; run it again for whole episodes."
        )
    if result.cut_episodes:
        seen = (
            f"The limit of {limit} cut {result.cut_episodes} of {episodes} episodes, so no part is said to be ignored; "
            "raise --steps, or end the episodes with a time limit."
        )
    else:
        seen = f"The audit covers {episodes} whole episodes."
    if loops := [episode.end for episode in result.games].count("loop"):
        seen += f" In {loops} of them the agent got stuck in a loop without rewards, where we stopped."
    if changed := sum(
        bool(part.is_cut) for episode in result.games if episode.end != "limit" for part in episode.parts.values()
    ):
        seen += f" The limit of {limit} also cut {counted(changed, 'episode')} in which a part was changed."
    return seen


def _headline(result: AuditResult, table: Table) -> list[str]:
    relied = _with_finding(table, "relies")
    together = [
        f"Each of {_listed({name: table[name] for name in group['parts']})} passes alone, but they matter together: "
        f"with all of them changed, {_effect(group, result.is_continuous)}."
        for group in redundant_groups(result)
    ]
    if not beats_chance(result.games):
        headline = f"This agent is not shown to play better than chance, so it has no score: {_returns(result)}."
    elif relied:
        headline = f"It relies on {_by_cost(relied)}{', the costliest first' if len(relied) > 1 else ''}."
    else:
        headline = "No part that was changed alone is shown to cost it return."
    return [headline, *together]


def _with_reasons(table: Table, finding: Finding) -> list[str]:
    parts = _with_finding(table, finding)
    reasons = dict.fromkeys(row["reason"] for row in parts.values())
    return [
        f"{WITH_REASONS[finding]}{_listed({name: row for name, row in parts.items() if row['reason'] == reason})}, "
        f"since {reason}."
        for reason in reasons
    ]


def answer(result: AuditResult, table: Table) -> list[str]:
    """The first sentence is the headline."""
    sentences = _headline(result, table)
    if misleading := _with_finding(table, "misled"):
        sentences.append(f"It is misled by {_by_cost(misleading)}: its return is higher when that is changed.")
    for finding, sentence in OPENINGS.items():
        if parts := _with_finding(table, finding):
            sentences.append(sentence.replace("{}", _listed(parts)))
    if result.plan.get("only") and _with_finding(table, "ignores"):
        sentences.append(
            "The other parts were not changed, and one of them may hold a copy of what it seems to ignore."
        )
    for finding in WITH_REASONS:
        sentences += _with_reasons(table, finding)
    sentences += _memory(result, table)
    named = [
        f"With {_named(name, row)} {row['change']}, {_effect(row, result.is_continuous)}."
        for name, row in _with_finding(table, "relies").items()
        if row["kind"] in ("thing", "input") or name in (*result.plan["regions"], *result.plan.get("only", ()))
    ]
    sentences += named[:DETAILED]
    if beats_chance(result.games):
        sentences.append(f"Undisturbed, {_returns(result)}.")
    return [*sentences, coverage(result)]


def in_brief(table: Table, finding: Finding) -> str:
    """The parts with that finding, apart from the memory."""
    parts = _with_finding(table, finding)
    if not parts:
        return "-"
    return _by_cost(parts) if finding in ("relies", "misled") else _listed(parts)


def contrast_text(tables: Mapping[str, Table], contrast: Contrast) -> str:
    first, second = contrast.values
    if contrast.part is None:
        return f"the return ({first:z,.4g} against {second:z,.4g})"
    part = _named(contrast.part, tables[contrast.first][contrast.part])
    return f"{contrast.figure} for {part} ({first:z.2f} against {second:z.2f})"


def differences(tables: Mapping[str, Table], pairs: list[tuple[str, str]], found: list[Contrast]) -> list[str]:
    sentences = []
    for first, second in pairs:
        between = [each for each in found if (each.first, each.second) == (first, second)]
        differing = [each for each in between if each.differs]
        differing.sort(key=lambda each: (each.part is not None, -abs(each.values[0] - each.values[1])))
        if not differing:
            sentences.append(
                f"{first} and {second} are not shown to differ in any of {counted(len(between), 'figure')}."
            )
            continue
        named = [contrast_text(tables, each) for each in differing[:MOST_CONTRASTS]]
        most = "most of all " if len(differing) > MOST_CONTRASTS else ""
        sentences.append(
            f"{first} and {second} differ in {len(differing)} of {counted(len(between), 'figure')}, {most}in "
            f"{listed(named)}."
        )
    return sentences


def cells(table: Table) -> list[list[str]]:
    """Under HEADINGS."""
    lines = []
    for name, row in table.items():
        line = [name, row["finding"]]
        for figure in FIGURES:
            line += [shown(row[figure]), span(row[f"{figure}_low"], row[f"{figure}_high"])]
        lines.append(line)
    return lines
