"""The verdict on one screen. The report has the rest."""

import textwrap

from atari_saliency.analysis.overall import Overall, over_agents
from atari_saliency.analysis.verdict import AgentVerdict, Summary, Verdict
from atari_saliency.report import sentences
from atari_saliency.report.papers.ratings import follows_the_thesis, ratings_text
from atari_saliency.report.tables import fullest_first, interval, label, shown
from atari_saliency.report.terminal_table import table_text

WIDTH = 80
BEST_ROWS = 7


def paragraph(parts: list[str]) -> str:
    # A figure stays on the line of its per cent sign.
    return textwrap.fill(" ".join(parts).replace(" %", "\0%"), WIDTH, break_on_hyphens=False).replace("\0", " ")


def _chosen(controls: dict[str, bool], focus: str | None, most: int) -> list[str]:
    """The best methods, the best control and the focus, in the table's order."""
    methods = [name for name, control in controls.items() if not control][:most]
    best_control = next((name for name, control in controls.items() if control), None)
    return [name for name in controls if len(controls) <= most + 3 or name in (*methods, best_control, focus)]


def _with_rest(table: str, rest: int) -> str:
    return f"{table}\n({rest} more rows)" if rest else table


def _trust_cells(row: Summary) -> list[str]:
    return [
        shown(row["trust"]),
        interval(row["trust_low"], row["trust_high"], row["trust"]),
        shown(row["decisions"]),
        shown(row["twins"]),
        shown(row["auc"]) + "?" * row["indicative"],
    ]


def _auc_cells(row: Summary) -> list[str]:
    return [shown(row["auc"]), interval(row["auc_low"], row["auc_high"], row["auc"]), str(row["games"])]


def agent_table(agent: AgentVerdict, most: int = BEST_ROWS) -> str:
    names = _chosen({name: row["control"] for name, row in agent.table.items()}, agent.focus, most)
    if agent.trust:
        headings = ["method", "trust", "95 % interval", "decisions", "twins", "auc", "passes"]
        cells = _trust_cells
    else:
        headings = ["method", "auc", "95 % interval", "games", "passes"]
        cells = _auc_cells
    rows = [
        [label(name, row, with_recommended=not agent.trust), *cells(row), shown(row["passes"], ".0f")]
        for name, row in agent.table.items()
        if name in names
    ]
    if agent.trust and not any(agent.table[name]["auc"] is not None for name in names):
        column = headings.index("auc")
        for line in (headings, *rows):
            del line[column]
    return _with_rest(table_text(headings, rows), len(agent.table) - len(names))


def _overall_table(overall: Overall, focus: str | None) -> str:
    names = _chosen({name: row["control"] for name, row in overall.table.items()}, focus, BEST_ROWS)
    rows = [
        [
            name + " (control)" * row["control"],
            shown(row["trust"]),
            interval(row["trust_low"], row["trust_high"], row["trust"]),
            f"{row['worst_game']} {row['by_game'][row['worst_game']]:.2f}",
            shown(row["passes"], ".0f"),
        ]
        for name, row in overall.table.items()
        if name in names
    ]
    table = table_text(["method", "trust", "95 % interval", "worst game", "passes"], rows)
    return _with_rest(table, len(overall.table) - len(names))


def _legend(agent: AgentVerdict) -> str:
    if agent.trust:
        return "trust: 1 is best, and a map that ignores the agent gets 0. auc: lower is better; ? too few games."
    return "auc: what deletion leaves of the lead over chance. Lower is better."


def _focus_place(overall: Overall, focus: str | None) -> list[str]:
    if focus not in overall.table:
        return []
    return [f"{focus} is number {list(overall.table).index(focus) + 1} of {len(overall.table)}."]


def verdict_text(verdict: Verdict) -> str:
    if follows_the_thesis(verdict):
        return ratings_text(verdict)
    if (overall := over_agents(verdict)) and overall.table:
        focus = next((agent.focus for agent in verdict.values() if agent.focus), None)
        answer = paragraph(
            [*sentences.overall_answer(overall), *sentences.untuned_answer(verdict), *_focus_place(overall, focus)]
        )
        return "\n\n".join([_overall_table(overall, focus), answer]) + "\n"
    # With several agents, the one that the user asked about comes first, or else the one with most rows.
    name, *others = sorted(
        fullest_first(verdict), key=lambda name: (not verdict[name].focus, not verdict[name].has_trust)
    )
    agent = verdict[name]
    headline, *reasons = sentences.answer(agent)
    blocks = [
        paragraph([f"{name}, on {agent.game}.", _legend(agent)]),
        agent_table(agent),
        *(paragraph([f"{other}:", sentences.answer(verdict[other])[0]]) for other in others),
        paragraph([f"{name}:"] * bool(others) + [headline, *reasons]),
    ]
    return "\n\n".join(blocks) + "\n"
