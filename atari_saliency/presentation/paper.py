"""A few chosen rows for a paper: a chart that fits a column, and a short LaTeX table."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from atari_saliency.analysis.measures import Measure, Row, Table
from atari_saliency.core.files import write_text
from atari_saliency.core.outputs import SIGNATURE
from atari_saliency.presentation.cells import shown

LEADING_ROWS = 8
LATEX = {
    **{char: "\\" + char for char in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", '"': r"\textquotedbl{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "-": "-{}", "[": "{[}", "*": "{*}"},
}


@dataclass(frozen=True)
class Excerpt:
    subject: str
    """What the rows were measured on, such as `agent2 (Breakout)`."""
    measure: Measure
    table: Table
    names: Mapping[str, str]
    """For each chosen row, in order, the name to print."""
    highlight: str | None = None
    note: str = ""
    """What a reader must know of the figures."""


def leading_rows(table: Table, measure: Measure) -> list[str]:
    """The best methods by that measure, and the best control."""
    known = [name for name, row in table.items() if row.get(measure.name) is not None]
    ranked = sorted(known, key=lambda name: (measure.of(table[name]).low is None, measure.badness(table[name])))
    methods = [name for name in ranked if not table[name]["control"]][:LEADING_ROWS]
    controls = [name for name in ranked if table[name]["control"]][:1]
    return [name for name in ranked if name in methods + controls]


def latex_text(text: str) -> str:
    return "".join(LATEX.get(char, char) for char in text)


def latex_cells(row: Row, measure: Measure) -> list[str]:
    value, low, high = measure.of(row)
    interval = "" if low is None else f"[{low:.2f}, {high:.2f}]"
    return [cell.replace("-", "$-$") for cell in (shown(value), interval, f"{row['passes']:,.0f}")]


def latex_frame(subject: str, measure: Measure, note: str = "") -> tuple[str, str]:
    """What stands before a table's rows, and after them."""
    caption = latex_text(f"Saliency methods on {subject}. {measure.sentence} {note}".rstrip())
    before = [
        rf"% {SIGNATURE} figure`. Needs \usepackage{{booktabs}}.",
        r"\begin{table}\centering\small",
        rf"\caption{{{caption}}}",
        r"\begin{tabular}{lrrr}",
        r"\toprule",
        rf"Method & {latex_text(measure.name.capitalize())} & 95\,\% interval & Passes \\",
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
    before, after = latex_frame(excerpt.subject, excerpt.measure, excerpt.note)
    write_text(path, "\n".join([before, *lines, after]))
