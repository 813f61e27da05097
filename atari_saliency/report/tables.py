"""The ranking as a table: for the terminal, for a spreadsheet and for LaTeX."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from atari_saliency.evaluation.verdict import META, Verdict, agents_of
from atari_saliency.files import write_csv, write_text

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


def label(name: str, row: dict[str, Any]) -> str:
    marks = [mark for mark in ("control", "recommended", "borrowed") if row[mark]]
    return f"{name} ({', '.join(marks)})" if marks else name


def interval(low: float | None, high: float | None, value: float | None) -> str:
    return "-" if value is None else "indicative" if low is None else f"{low:.2f} to {high:.2f}"


def ranking_cells(name: str, row: dict[str, Any]) -> list[str]:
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


def baselines_text(facts: dict[str, Any]) -> str:
    return (
        f"Undeleted, the agent's clipped score is {facts['undeleted']['clipped']:.1f} (game score "
        f"{facts['undeleted']['score']:.1f}; {facts['distinct_games']} of {facts['games']} games distinct). "
        f"Chance is {facts['chance']['clipped']:.1f}."
    )


def print_table(headings: Sequence[str], rows: Iterable[Sequence[str]], left: int = 1) -> None:
    """Never cuts a figure short: a table that is too wide for the terminal wraps its lines instead."""
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, padding=(0, 0, 0, 1))
    for index, heading in enumerate(headings):
        table.add_column(Text(heading), justify="left" if index < left else "right", no_wrap=True)
    for cells in rows:
        table.add_row(*map(Text, cells))
    Console(width=1000).print(table)


def print_verdict(verdict: Verdict, seconds: dict[tuple[str, str], float]) -> None:
    say = Console(markup=False, highlight=False, emoji=False).print
    for agent in agents_of(verdict):
        facts = verdict[META]["agents"][agent]
        undeleted, chance = facts["undeleted"]["clipped"], facts["chance"]["clipped"]
        say(f"\n{agent}: clipped score {undeleted:.1f} undeleted, {chance:.1f} by chance", style="bold")
        rows = [
            [*ranking_cells(name, row), shown(1000 * seconds[agent, name] if (agent, name) in seconds else None, ".1f")]
            for name, row in verdict[agent].items()
        ]
        print_table((*HEADINGS, "ms"), rows)
        for paragraph in (facts["answer"], *([note] for note in facts["evidence_notes"]), [facts["covers"]]):
            if paragraph:
                say("\n" + " ".join(paragraph))
    say("\n" + LEGEND, style="dim")


def flat_rows(verdict: Verdict) -> list[dict[str, Any]]:
    return [
        {**row, "agent": agent, "name": name} for agent in agents_of(verdict) for name, row in verdict[agent].items()
    ]


def write_table(path: Path, verdict: Verdict) -> None:
    write_csv(path, CSV_COLUMNS, flat_rows(verdict))


def latex_text(text: str) -> str:
    return "".join(_LATEX.get(char, char) for char in text)


def write_latex(path: Path, verdict: Verdict, agent: str) -> None:
    facts = verdict[META]["agents"][agent]
    head, *body = [
        " & ".join(map(latex_text, cells)) + r" \\"
        for cells in (HEADINGS, *(ranking_cells(name, row) for name, row in verdict[agent].items()))
    ]
    caption = latex_text(f"Closed-loop deletion on {agent}. {facts['covers']} {LEGEND}")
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
