"""The ranking as a table: for the terminal, for a spreadsheet and for LaTeX."""

from pathlib import Path
from typing import Any

from rich.console import Console

from atari_saliency.analysis.verdict import AgentVerdict, Summary, Verdict
from atari_saliency.core.files import write_csv, write_text
from atari_saliency.core.settings import Json
from atari_saliency.report import sentences
from atari_saliency.report.terminal_table import print_table

CSV_COLUMNS = (
    "agent", "name", "rank", "auc", "auc_low", "auc_high", "indicative", "recommended", "control", "borrowed",
    "half_score_percent", "consistent", "threshold_percent", "rating", "chance_above_threshold", "games", "samples",
    "passes", "cut", "effective", "offline_drop", "offline_actions_changed", "randomisation", "stability",
)  # fmt: skip
HEADINGS = (
    "method",
    "auc",
    "95 % interval",
    "halved at",
    "threshold",
    "rating",
    "games",
    "samples",
    "passes",
    "cut",
    "effective",
)
LEGEND = (
    "auc: the relative score's mean over log percent; lower is better. Halved at: the first "
    "percentage with a relative score "
    "of at most 0.5. Threshold and rating: the thesis's; a dash means never reached, or too coarse a "
    "grid; ! means that "
    "chance alone is above the threshold. Samples and network passes: per map. Cut: games ended by the step limit. "
    "Effective: chosen pixels that the fill really changed."
)
_LATEX = {
    **{char: "\\" + char for char in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "-": "-{}"},
}


def shown(value: Any, form: str = ".2f", unit: str = "") -> str:
    return "-" if value is None else f"{value:{form}}{unit}"


def label(name: str, row: Summary) -> str:
    marks = [mark for mark in ("control", "recommended", "borrowed") if row.get(mark)]
    return f"{name} ({', '.join(marks)})" if marks else name


def interval(low: float | None, high: float | None, value: float | None) -> str:
    return "-" if value is None else "indicative" if low is None else f"{low:.2f} to {high:.2f}"


def ranking_cells(name: str, row: Summary) -> list[str]:
    return [
        label(name, row),
        shown(row["auc"]),
        interval(row["auc_low"], row["auc_high"], row["auc"]),
        shown(row["half_score_percent"], "g", " %"),
        shown(row["threshold_percent"], "g", " %"),
        (row["rating"] or "-") + (" !" if row["chance_above_threshold"] else ""),
        str(row["games"]),
        shown(row["samples"], "d"),
        shown(row["passes"], ".0f"),
        shown(100 * row["cut"], ".0f", " %"),
        shown(100 * row["effective"], ".0f", " %"),
    ]


def baselines_text(agent: AgentVerdict) -> str:
    return (
        f"Undeleted, the agent's clipped score is {agent.undeleted['clipped']:.1f} (game score "
        f"{agent.undeleted['score']:.1f}; {agent.distinct_games} of {agent.games} games distinct). "
        f"Chance is {agent.chance['clipped']:.1f}."
    )


def fullest_first(verdict: Verdict) -> list[str]:
    """The agents, by how many rows they have."""
    return sorted(verdict, key=lambda name: -len(verdict[name].table))


def print_verdict(verdict: Verdict, seconds: dict[tuple[str, str], float]) -> None:
    say = Console(markup=False, highlight=False, emoji=False).print
    for agent, facts in verdict.items():
        undeleted, chance = facts.undeleted["clipped"], facts.chance["clipped"]
        say(f"\n{agent}: clipped score {undeleted:.1f} undeleted, {chance:.1f} by chance", style="bold")
        rows = [
            [*ranking_cells(name, row), shown(1000 * seconds[agent, name] if (agent, name) in seconds else None, ".1f")]
            for name, row in facts.table.items()
        ]
        print_table((*HEADINGS, "ms"), rows)
        for paragraph in (
            sentences.answer(facts),
            *([note] for note in sentences.check_notes(facts)),
            [sentences.covers(facts)],
        ):
            if paragraph:
                say("\n" + " ".join(paragraph))
    say("\n" + LEGEND, style="dim")


def flat_rows(verdict: Verdict) -> list[Json]:
    return [{**row, "agent": agent, "name": name} for agent in verdict for name, row in verdict[agent].table.items()]


def write_table(path: Path, verdict: Verdict) -> None:
    write_csv(path, CSV_COLUMNS, flat_rows(verdict))


def latex_text(text: str) -> str:
    return "".join(_LATEX.get(char, char) for char in text)


def write_latex(path: Path, agent: str, facts: AgentVerdict) -> None:
    head, *body = [
        " & ".join(map(latex_text, cells)) + r" \\"
        for cells in (HEADINGS, *(ranking_cells(name, row) for name, row in facts.table.items()))
    ]
    caption = latex_text(f"Closed-loop deletion on {agent}. {sentences.covers(facts)} {LEGEND}")
    lines = [
        r"% Needs \usepackage{booktabs}.",
        r"\begin{table*}\centering\footnotesize\setlength{\tabcolsep}{3pt}",
        rf"\caption{{{caption}}}",
        rf"\begin{{tabular}}{{l{'r' * (len(HEADINGS) - 1)}}}",
        *(r"\toprule", head, r"\midrule", *body, r"\bottomrule"),
        r"\end{tabular}",
        r"\end{table*}",
    ]
    write_text(path, "\n".join(lines) + "\n")
