"""An audit in words. Each sentence follows from the table's findings, and says no more than they do."""

from collections import Counter
from collections.abc import Mapping

from atari_saliency.auditing.contrasts import Contrast
from atari_saliency.auditing.estimates import beats_chance, mean_returns, unlike_recorded
from atari_saliency.auditing.findings import FREE, IGNORED, MATTERS, PASSES, UNHARMED, Finding, redundant_groups
from atari_saliency.auditing.records import AuditResult
from atari_saliency.core.phrases import counted, listed, some_of
from atari_saliency.core.statistics import Row, Table

MOST_NAMED = 6
MOST_BY_COST = 18
MOST_IN_BRIEF = 4
NAMED_TOGETHER = ("region", "feature", "frame")
DETAILED = 4
"""Parts that get a sentence of their own."""
OPENINGS: dict[Finding, str] = {
    "reacts": f"It reacts to {{}}, although that costs or gains it little: its normalised return stays above {FREE:g}.",
    "reacts, cost unknown": "It reacts to {}, and whether that costs return is not decided.",
    "ignores": (
        f"It ignores {{}}: where that differed, the action changed by less than {100 * IGNORED:g} %, and the "
        f"normalised return stays above {UNHARMED:g}."
    ),
    "insensitive": (
        f"It is insensitive to {{}}: where that differed, the action changed by less than {100 * IGNORED:g} %, in "
        "every quarter of the episodes."
    ),
    "never differs": "Nothing can be said of {}, which hardly differed between episodes.",
}
WITH_REASONS: dict[Finding, str] = {"not tested": "Not tested: ", "undecided": "Undecided: "}
FIGURE_NAMES = {"changes": "the change of action", "score": "the normalised return"}
NO_RETURN = "Recordings show no return, so a small change may still cost the task; only a simulator can tell."
UNLIKE = 0.5
"""A policy whose actions lie further from the recorded ones may be outside the states that it knows."""


def _named(name: str, row: Row) -> str:
    if row["kind"] in ("region", "input", "feature"):
        return f"the {row['kind']} {name}"
    return f"the {name}" if row["kind"] == "thing" else name


def _listed(parts: Table) -> str:
    """Name objects and inputs, then the regions together, the features, and the frames."""
    named = [_named(name, row) for name, row in parts.items() if row["kind"] not in NAMED_TOGETHER]
    for kind in NAMED_TOGETHER:
        of_kind = [name for name, row in parts.items() if row["kind"] == kind]
        if len(of_kind) == 1:
            named.append(_named(of_kind[0], parts[of_kind[0]]))
        elif of_kind:
            short = [name.removeprefix("frame ") for name in of_kind] if kind == "frame" else of_kind
            named.append(f"{len(of_kind)} {kind}s ({some_of(short, MOST_NAMED)})")
    return listed(named)


def _with_finding(table: Table, finding: Finding) -> Table:
    """Return the parts with this finding, the costliest first. The hidden state gets a sentence of its own."""
    rows = [(name, row) for name, row in table.items() if row["finding"] == finding and row["kind"] != "memory"]
    if finding in ("relies", "misled"):
        rows.sort(key=lambda item: -abs(item[1]["score"] - 1))
    if finding == "sensitive":
        rows.sort(key=lambda item: -item[1]["changes"])
    return dict(rows)


def _is_slight(row: Row) -> bool:
    """Episodes that are much alike can prove a loss or a gain that is too small to matter."""
    return row["finding"] in ("relies", "misled") and abs(row["score"] - 1) < 1 - UNHARMED


def _by_cost(parts: Table, most: int = MOST_BY_COST) -> str:
    names = [_named(name, row) + (" (slightly)" if _is_slight(row) else "") for name, row in parts.items()]
    return some_of(names, most)


def _with_interval(row: Row, figure: str, form: str, scale: float = 1, unit: str = "") -> str:
    value, low, high = (row[figure + end] for end in ("", "_low", "_high"))
    interval = "" if low is None else f" ({scale * low:{form}} to {scale * high:{form}})"
    return f"{scale * value:{form}}{unit}{interval}"


def _effect(row: Row, is_continuous: bool) -> str:
    action = "moves by {} of its usual spread" if is_continuous else "changes in {} of the states"
    changes = f"its action {action.format(_with_interval(row, 'changes', '.0f', 100, ' %'))}"
    if row["score"] is None:
        return changes
    normalised = _with_interval(row, "score", "z.2f")
    return f"{changes}, and its normalised return is {normalised}"


def _memory(result: AuditResult, table: Table) -> list[str]:
    rows = {facts.length: table[name] for name, facts in result.parts.items() if facts.length is not None}
    if not rows:
        return []
    too_short = [length for length, row in rows.items() if row["finding"] in MATTERS]
    least = max(too_short, default=-1) + 1
    enough = [length for length, row in rows.items() if row["finding"] in PASSES and length >= least]
    if enough and not enough[0]:
        return ["It is insensitive to its hidden state." if result.recorded else "It ignores its hidden state."]
    if enough and enough[0] == least:
        span = f"exactly {counted(least, 'step')}"
    elif enough:
        span = f"between {least} and {enough[0]} steps"
    else:
        span = f"more than {counted(least - 1, 'step')}" if least else "an undecided number of steps"
    if result.recorded:
        return [f"It remembers {span}."]
    costly = [length for length, row in rows.items() if row["finding"] == "relies"]
    if not costly:
        cost = "Forgetting earlier steps is not shown to cost return."
    elif max(costly):
        cost = f"Its return needs a memory of more than {counted(max(costly), 'step')}."
    else:
        cost = "Its return needs its hidden state."
    return [f"It remembers {span}.", cost]


def _returns(result: AuditResult) -> str:
    agent, random = (float(f"{each.value:.4g}") for each in mean_returns(result).values())
    is_clipped = result.clips_rewards and result.games[0].returns is None
    unit = ", with each reward counted as +1 or -1" if is_clipped else ""
    return f"its mean return is {agent:,g} and a random policy's {random:,g}{unit}"


def _reproduction(result: AuditResult) -> list[str]:
    """Say how well the policy reproduces the recorded actions, if there are any."""
    value, low, high = unlike_recorded(result)
    if value is None:
        return []
    figure = _with_interval({"": value, "_low": low, "_high": high}, "", ".0f", 100, " %")
    if result.is_continuous:
        sentence = f"Its actions differ from the recorded ones by {figure} of their usual spread"
    else:
        sentence = f"Its action is not the recorded one in {figure} of the states"
    return [f"{sentence}, so these may not be states that it would reach." if value > UNLIKE else f"{sentence}."]


def _recorded_coverage(result: AuditResult) -> str:
    count = len(result.games)
    seen = f"{count} segments of the recordings" if result.recorded == "segments" else f"{count} recorded episodes"
    if result.cut_episodes:
        seen += f", {result.cut_episodes} of them only for {counted(result.plan['steps'], 'step')}"
    return f"The audit covers {seen}."


def _fewer_episodes(result: AuditResult) -> list[str]:
    """Say if some normalised returns rest on fewer episodes than the audit has."""
    scored = Counter(name for episode in result.games for name, part in episode.parts.items() if part.score is not None)
    fewer = [count for count in scored.values() if count < len(result.games)]
    if not fewer or not beats_chance(result.games):
        return []
    episodes = f"{min(fewer)} to {max(fewer)}" if min(fewer) < max(fewer) else f"{min(fewer)}"
    return [f"For {counted(len(fewer), 'part')}, the normalised return comes from only {episodes} episodes."]


def coverage(result: AuditResult) -> str:
    """Say how much of each episode the audit saw."""
    if result.recorded:
        return _recorded_coverage(result)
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
    return " ".join([seen, *_fewer_episodes(result)])


def _dependence(result: AuditResult, table: Table, most: int) -> list[str]:
    """Say what it depends on. Where whole entries matter, the regions and features inside them come second."""
    verb, first = ("is sensitive to", "strongest") if result.recorded else ("relies on", "costliest")
    parts = _with_finding(table, "sensitive" if result.recorded else "relies")
    has_entries = any(row["kind"] == "input" for row in parts.values())
    inside = {name: row for name, row in parts.items() if has_entries and row["kind"] in ("region", "feature")}
    leading = {name: row for name, row in parts.items() if name not in inside}
    sentences = []
    for opening, named, limit in (("It", leading, most), ("Within its inputs it", inside, min(most, MOST_NAMED))):
        if named:
            order = f", the {first} first" if len(named) > 1 else ""
            sentences.append(f"{opening} {verb} {_by_cost(named, limit)}{order}.")
    return sentences


def _headline(result: AuditResult, table: Table, most: int = MOST_BY_COST) -> list[str]:
    together = [
        f"Each of {_listed({name: table[name] for name in group['parts']})} passes alone, but they matter together: "
        f"with all of them changed, {_effect(group, result.is_continuous)}."
        for group in redundant_groups(result)
    ]
    if not result.recorded and not beats_chance(result.games):
        headline = "This agent is not shown to beat a random policy, so no part has a normalised return"
        return [f"{headline}: {_returns(result)}.", *together]
    effect = "change its action" if result.recorded else "cost it return"
    headline, *inside = _dependence(result, table, most) or [f"No part that was changed alone is shown to {effect}."]
    return [headline, *together, *(inside if most > MOST_IN_BRIEF else ())]


def _with_reasons(table: Table, finding: Finding) -> list[str]:
    parts = _with_finding(table, finding)
    reasons = dict.fromkeys(row["reason"] for row in parts.values())
    return [
        f"{WITH_REASONS[finding]}{_listed({name: row for name, row in parts.items() if row['reason'] == reason})}, "
        f"since {reason}."
        for reason in reasons
    ]


def _misled(table: Table, most: int = MOST_BY_COST) -> list[str]:
    parts = _with_finding(table, "misled")
    return [f"It is misled by {_by_cost(parts, most)}: its return is higher when that is changed."] if parts else []


def _open_questions(table: Table) -> list[str]:
    """Say which parts the audit has left open, which a reader could take for harmless ones."""
    if untested := _with_finding(table, "not tested"):
        return [f"It could not be tested on {_by_cost(untested, MOST_IN_BRIEF)}; the page says why."]
    if unknown := len(_with_finding(table, "reacts, cost unknown")) + len(_with_finding(table, "undecided")):
        return [f"The cost of {counted(unknown, 'part')} is not decided; --only gives a part more episodes."]
    return []


def brief_answer(result: AuditResult, table: Table) -> list[str]:
    """Return what the terminal says, with the weightiest first."""
    headline, *together = _headline(result, table, MOST_IN_BRIEF)
    if result.recorded:
        passed = _with_finding(table, "insensitive")
        insensitive = [f"It is insensitive to {_by_cost(passed, MOST_IN_BRIEF - 2)}."] if passed else []
        further = [*_reproduction(result), *insensitive, *_memory(result, table), coverage(result)]
        return [headline, NO_RETURN, *together, *further]
    ignored = _with_finding(table, "ignores")
    further = [f"It ignores {_by_cost(ignored, MOST_IN_BRIEF)}."] if ignored else []
    if beats_chance(result.games):
        further.append(f"Undisturbed, {_returns(result)}.")
    misled = _misled(table, MOST_IN_BRIEF)
    return [headline, coverage(result), *together, *misled, *_memory(result, table), *_open_questions(table), *further]


def answer(result: AuditResult, table: Table) -> list[str]:
    """Return the whole answer. Its first sentence is the headline."""
    sentences = _headline(result, table)
    sentences += [NO_RETURN] if result.recorded else _misled(table)
    for finding, sentence in OPENINGS.items():
        if parts := _with_finding(table, finding):
            sentences.append(sentence.replace("{}", _listed(parts)))
    if result.plan.get("only") and any(_with_finding(table, finding) for finding in PASSES):
        sentences.append(
            "The other parts were not changed, and one of them may hold a copy of what it seems to ignore."
        )
    for finding in WITH_REASONS:
        sentences += _with_reasons(table, finding)
    sentences += _memory(result, table)
    named = [
        f"With {_named(name, row)} {row['change']}, {_effect(row, result.is_continuous)}."
        for name, row in _with_finding(table, "sensitive" if result.recorded else "relies").items()
        if row["kind"] in ("thing", "input", "feature")
        or name in (*result.plan["regions"], *result.plan.get("only", ()))
    ]
    sentences += named[:DETAILED]
    if beats_chance(result.games):
        sentences.append(f"Undisturbed, {_returns(result)}.")
    return [*sentences, *_reproduction(result), coverage(result)]


def in_brief(table: Table, finding: Finding) -> str:
    """Name the parts with that finding, apart from the hidden state."""
    parts = _with_finding(table, finding)
    if not parts:
        return "-"
    return _by_cost(parts) if finding in ("relies", "misled") else _listed(parts)


def contrast_text(tables: Mapping[str, Table], contrast: Contrast) -> str:
    """Name a figure with its value in both audits."""
    first, second = contrast.values
    if contrast.part is None:
        return f"the return ({first:z,.4g} against {second:z,.4g})"
    part = _named(contrast.part, tables[contrast.first][contrast.part])
    return f"{FIGURE_NAMES[contrast.figure]} for {part} ({first:z.2f} against {second:z.2f})"


def _gap(contrast: Contrast) -> float:
    return abs(contrast.values[0] - contrast.values[1])


def differences(tables: Mapping[str, Table], pairs: list[tuple[str, str]], found: list[Contrast]) -> list[str]:
    """Say for each pair of agents in how many figures they differ, over how many episodes, and where most."""
    sentences = []
    for first, second in pairs:
        between = [each for each in found if (each.first, each.second) == (first, second)]
        differing = sorted((each for each in between if each.differs), key=_gap, reverse=True)
        extent = f"{len(differing)} of" if differing else "any of"
        verb = "differ" if differing else "are not shown to differ"
        episodes = counted(max((each.episodes for each in between), default=0), "episode")
        sentence = f"Over {episodes}, {first} and {second} {verb} in {extent} {counted(len(between), 'figure')}."
        # The return has a unit of its own, so its gap cannot be set against those of the parts.
        of_parts = [each for each in differing or sorted(between, key=_gap, reverse=True) if each.part is not None]
        if of_parts and _gap(of_parts[0]):
            gap = "largest gap that is shown" if differing else "largest gap"
            fewer = counted(of_parts[0].episodes, "episode")
            over = "" if fewer == episodes else f", over {fewer}"
            sentence += f" The {gap} is in {contrast_text(tables, of_parts[0])}{over}."
        if of_return := [each for each in differing if each.part is None]:
            sentence += f" They differ in {contrast_text(tables, of_return[0])}."
        sentences.append(sentence)
    return sentences
