"""A few chosen rows for a paper: a chart that fits a column, and a short LaTeX table."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from atari_saliency.core.files import write_text
from atari_saliency.report.charts import Figures
from atari_saliency.report.tables import shown

LEADING_ROWS = 8
CAPTIONS = {
    "trust": "Trust is 1 at best, and 0 for a map that ignores the agent.",
    "decisions": "Decisions is the chance that deleting a map's top pixels changes the action.",
    "twins": "Twins is 1 if a map finds a planted cause, and 0 if it ignores the agent.",
    "auc": "Auc is what deletion leaves of the agent's lead over chance; lower is better.",
}
LATEX = {
    **{char: "\\" + char for char in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", '"': r"\textquotedbl{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "-": "-{}", "[": "{[}", "*": "{*}"},
}


@dataclass(frozen=True)
class Excerpt:
    subject: str
    """What the rows were measured on, such as `agent2 (Breakout)`."""
    measure: str
    table: Figures
    names: Mapping[str, str]
    """For each chosen row, in order, the name to print."""
    highlight: str | None = None


def main_measure(table: Figures) -> str | None:
    has = (
        measure
        for measure in ("trust", "auc", "decisions")
        if any(row.get(measure) is not None for row in table.values())
    )
    return next(has, None)


def leading_rows(table: Figures, measure: str) -> list[str]:
    """The best methods by that measure, and the best control."""
    sign = 1 if measure == "auc" else -1
    known = [name for name, row in table.items() if row.get(measure) is not None]
    ranked = sorted(known, key=lambda name: (table[name].get(f"{measure}_low") is None, sign * table[name][measure]))
    methods = [name for name in ranked if not table[name]["control"]][:LEADING_ROWS]
    controls = [name for name in ranked if table[name]["control"]][:1]
    return [name for name in ranked if name in methods + controls]


def usual_excerpt(subject: str, table: Figures) -> Excerpt | None:
    measure = main_measure(table)
    return Excerpt(subject, measure, table, {name: name for name in leading_rows(table, measure)}) if measure else None


def latex_text(text: str) -> str:
    return "".join(LATEX.get(char, char) for char in text)


def latex_cells(row: Mapping[str, Any], measure: str) -> list[str]:
    low = row.get(f"{measure}_low")
    interval = "" if low is None else f"[{low:.2f}, {row[f'{measure}_high']:.2f}]"
    return [cell.replace("-", "$-$") for cell in (shown(row[measure]), interval, f"{row['passes']:,.0f}")]


def latex_frame(subject: str, measure: str) -> tuple[str, str]:
    """What stands before a table's rows, and after them."""
    caption = latex_text(f"Saliency methods on {subject}. {CAPTIONS[measure]}")
    before = [
        r"% Needs \usepackage{booktabs}.",
        r"\begin{table}\centering\small",
        rf"\caption{{{caption}}}",
        r"\begin{tabular}{lrrr}",
        r"\toprule",
        rf"Method & {measure.capitalize()} & 95\,\% interval & Passes \\",
        r"\midrule",
    ]
    return "\n".join(before), "\n".join([r"\bottomrule", r"\end{tabular}", r"\end{table}", ""])


def write_latex(path: Path, excerpt: Excerpt) -> None:
    lines = []
    for name, printed in excerpt.names.items():
        cells = [latex_text(printed), *latex_cells(excerpt.table[name], excerpt.measure)]
        if name == excerpt.highlight:
            cells = [rf"\textbf{{{cell}}}" for cell in cells]
        lines.append(" & ".join(cells) + r" \\")
    before, after = latex_frame(excerpt.subject, excerpt.measure)
    write_text(path, "\n".join([before, *lines, after]))
