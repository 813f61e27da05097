"""An audit in words. Each sentence follows from the table's findings, and says no more than they do."""

from collections.abc import Mapping
from itertools import combinations

from atari_saliency.analysis.measures import Row, Table
from atari_saliency.auditing.figures import FREE, IGNORED, Contrast, Finding, baselines, beats_chance
from atari_saliency.auditing.records import AuditResult
from atari_saliency.presentation.phrases import counted, listed, some_of

MOST_NAMED = 6
MOST_CONTRASTS = 4
DETAILED = 4
"""Parts that get a sentence of their own."""


def _named(name: str, row: Row) -> str:
    return {"thing": f"the {name}", "region": f"the region {name}", "input": f"the input {name}"}.get(row["kind"], name)


def _listed(parts: Table) -> str:
    """Things and inputs by name, then the regions together, then the frames."""
    named = [_named(name, row) for name, row in parts.items() if row["kind"] in ("thing", "input")]
    for kind in ("region", "frame"):
        own = [name for name, row in parts.items() if row["kind"] == kind]
        if len(own) == 1:
            named.append(_named(own[0], parts[own[0]]))
        elif own:
            short = [name.removeprefix("frame ") for name in own] if kind == "frame" else own
            named.append(f"{len(own)} {kind}s ({some_of(short, MOST_NAMED)})")
    return listed(named)


def _with_finding(table: Table, finding: Finding) -> Table:
    return {name: row for name, row in table.items() if row["finding"] == finding and row["kind"] != "memory"}


def _figures(name: str, row: Row, is_continuous: bool) -> str:
    low, high = (100 * row[f"changes_{end}"] for end in ("low", "high"))
    action = "moves by {} of its usual spread" if is_continuous else "changes in {} of the states"
    changes = action.format(f"{100 * row['changes']:.0f} % ({low:.0f} to {high:.0f})")
    score = f"{row['score']:z.2f} ({row['score_low']:z.2f} to {row['score_high']:z.2f})"
    return (
        f"With {_named(name, row)} {row['change']}, its action {changes}, and it keeps {score} of its lead over chance."
    )


def _memory(result: AuditResult, table: Table) -> list[str]:
    rows = {facts.length: table[name] for name, facts in result.parts.items() if facts.length is not None}
    if not rows:
        return []
    too_short = [length for length, row in rows.items() if row["finding"] not in ("ignores", "undecided")]
    enough = [
        length for length, row in rows.items() if row["finding"] == "ignores" and length > max(too_short, default=-1)
    ]
    least = max(too_short, default=-1) + 1
    if enough and not enough[0]:
        return ["It ignores its memory."]
    if enough and enough[0] == least:
        span = f"exactly {counted(least, 'step')}"
    elif enough:
        span = f"between {least} and {enough[0]} steps"
    else:
        span = f"more than {counted(least - 1, 'step')}" if least else "an undecided number of steps"
    costly = [length for length, row in rows.items() if row["finding"] == "relies"]
    cost = (
        f"Its score needs more than the last {max(costly)}." if costly else "No shorter memory is shown to cost points."
    )
    return [f"It remembers {span}.", cost.replace("more than the last 0", "its memory")]


def _standing(result: AuditResult) -> str:
    own, chance = (float(f"{scores.mean():.3g}") for scores in baselines(result))
    unit = " in clipped points" * result.clips_rewards
    games = f"{counted(len(result.games), 'game')} of up to {counted(result.plan['steps'], 'step')}"
    return f"scores {own:,g} and a random player {chance:,g}{unit}, in {games}"


def answer(result: AuditResult, table: Table) -> list[str]:
    """The first sentence is the headline."""
    relied = _with_finding(table, "relies")
    if not beats_chance(result):
        sentences = [
            "This agent is not shown to play better than chance, so no change can cost it points: it "
            f"{_standing(result)}."
        ]
    elif relied:
        sentences = [f"It relies on {_listed(relied)}."]
    else:
        sentences = ["No part of what it sees is shown to cost it points when it is changed alone."]
    openings: dict[Finding, str] = {
        "misled": "It is misled by {}: it scores more when that is changed.",
        "reacts": f"It reacts to {{}}, although that costs or gains it little: it keeps over {FREE:g} of its lead.",
        "reacts, cost unknown": "It reacts to {}, and whether that costs points is not decided.",
        "ignores": f"It ignores {{}}: its action changes by less than {100 * IGNORED:g} %, with 95 % confidence.",
        "never differs": "Nothing can be said of {}, which hardly differed from game to game.",
        "undecided": "Too few states decide whether it reacts to {}.",
    }
    for finding, sentence in openings.items():
        if parts := _with_finding(table, finding):
            sentences.append(sentence.replace("{}", _listed(parts)))
    sentences += _memory(result, table)
    named = [
        name for name, row in relied.items() if row["kind"] in ("thing", "input") or name in result.plan["regions"]
    ]
    sentences += [_figures(name, table[name], result.is_continuous) for name in named[:DETAILED]]
    return sentences + [f"Undisturbed, it {_standing(result)}."] * beats_chance(result)


def in_brief(table: Table, finding: Finding) -> str:
    """The parts with that finding, apart from the memory."""
    parts = _with_finding(table, finding)
    return _listed(parts) if parts else "-"


def pairs_to_compare(results: Mapping[str, AuditResult]) -> list[tuple[str, str]]:
    """Of a training's checkpoints, the first and the last. Of other agents, all that play the same game."""
    kept: dict[str, list[str]] = {}
    for name, result in sorted(results.items(), key=lambda item: item[1].step or 0):
        if result.step is not None:
            kept.setdefault(name.rpartition("@")[0], []).append(name)
    whole = [name for name, result in results.items() if result.step is None]
    alike = [pair for pair in combinations(whole, 2) if len({results[name].environment for name in pair}) == 1]
    return [*((names[0], names[-1]) for names in kept.values() if len(names) > 1), *alike]


def differences(tables: Mapping[str, Table], pairs: list[tuple[str, str]], found: list[Contrast]) -> list[str]:
    sentences = []
    for first, second in pairs:
        own = [each for each in found if (each.first, each.second) == (first, second)]
        differing = sorted(
            (each for each in own if each.differs), key=lambda each: -abs(each.values[0] - each.values[1])
        )
        if not differing:
            sentences.append(f"{first} and {second} are not shown to differ in any of {counted(len(own), 'figure')}.")
            continue
        named = [
            f"{each.figure} for {_named(each.part, tables[first][each.part])} ({each.values[0]:z.2f} against "
            f"{each.values[1]:z.2f})"
            for each in differing[:MOST_CONTRASTS]
        ]
        most = "most of all " * (len(differing) > MOST_CONTRASTS)
        sentences.append(
            f"{first} and {second} differ in {len(differing)} of {counted(len(own), 'figure')}, {most}in "
            f"{listed(named)}."
        )
    return sentences
