"""A few chosen rows for a paper: a chart that fits a column, and a short LaTeX table."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from atari_saliency.core.files import SIGNATURE, write_text
from atari_saliency.core.statistics import Row, Table
from atari_saliency.evaluation.metrics import Metric
from atari_saliency.reports.tables import shown

LEADING_ROWS = 8
LONGEST_NAME = 26
"""A longer one is broken into lines, or a column would have no room for the figures."""
GREEK = "αβγδζηθικμνξπρστυχψωΓΔΘΞΠΣΥΦΨΩ"
"""LaTeX calls these letters what Unicode calls them."""
SYMBOLS = {
    **{char: unicodedata.name(char).split()[-1].title() for char in GREEK if char.isupper()},
    **{char: unicodedata.name(char).split()[-1].lower() for char in GREEK if char.islower()},
    **{"ε": "varepsilon", "ϵ": "epsilon", "λ": "lambda", "Λ": "Lambda", "φ": "varphi", "ϕ": "phi"},
    **{"∇": "nabla", "∂": "partial", "∞": "infty", "≈": "approx", "≤": "leq", "≥": "geq"},
}
LATEX = {
    **{char: "\\" + char for char in "&%$#{}"},
    "_": r"\_\allowbreak{}",
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", '"': r"\texttt{\char34}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "-": "-{}", "[": "{[}", "*": "{*}"},
    **{char: f"$\\{command}$" for char, command in SYMBOLS.items()},
    "−": "$-$",  # noqa: RUF001
    **{char: f"$_{digit}$" for digit, char in enumerate("₀₁₂₃₄₅₆₇₈₉")},
    **dict(zip("ΑΒΕΖΗΙΚΜΝΟΡΤΧο", "ABEZHIKMNOPTXo", strict=True)),  # noqa: RUF001
}


@dataclass(frozen=True)
class Excerpt:
    subject: str
    """What the rows were measured on, such as `agent2 (Breakout)`."""
    metric: Metric
    table: Table
    names: Mapping[str, str]
    """For each chosen row, in order, the name to print."""
    highlight: str | None = None
    note: str = ""
    """What a reader must know of the figures."""


def leading_rows(table: Table, metric: Metric) -> list[str]:
    """The best methods by that measure, and the best control."""
    known = [name for name, row in table.items() if row.get(metric.name) is not None]
    ranked = sorted(known, key=lambda name: (metric.of(table[name]).low is None, metric.badness(table[name])))
    methods = [name for name in ranked if not table[name]["control"]][:LEADING_ROWS]
    controls = [name for name in ranked if table[name]["control"]][:1]
    return [name for name in ranked if name in methods + controls]


def name_lines(name: str) -> list[str]:
    return re.findall(f".{{1,{LONGEST_NAME}}}$|.{{1,{LONGEST_NAME - 1}}}[ _-]|.{{{LONGEST_NAME}}}", name)


def latex_text(text: str) -> str:
    return "".join(LATEX.get(char, char) for char in text)


def latex_cells(row: Row, metric: Metric) -> list[str]:
    value, low, high = metric.of(row)
    interval = "" if low is None else f"[{low:.2f}, {high:.2f}]"
    return [cell.replace("-", "$-$") for cell in (shown(value), interval, f"{row['passes']:,.0f}")]


def latex_frame(subject: str, metric: Metric, note: str = "", has_long_names: bool = False) -> tuple[str, str]:
    """What stands before a table's rows, and after them."""
    caption = latex_text(f"Saliency methods on {subject}. {metric.sentence} {note}".rstrip())
    before = [
        rf"% {SIGNATURE} figure`. Needs \usepackage{{booktabs}}.",
        r"\begin{table}\centering\small",
        rf"\caption{{{caption}}}",
        r"\begin{tabular}{p{0.34\linewidth}rrr}" if has_long_names else r"\begin{tabular}{lrrr}",
        r"\toprule",
        rf"Method & {latex_text(metric.name.capitalize())} & 95\,\% interval & Passes \\",
        r"\midrule",
    ]
    return "\n".join(before), "\n".join([r"\bottomrule", r"\end{tabular}", r"\end{table}", ""])


def write_latex(path: Path, excerpt: Excerpt) -> None:
    lines = []
    for name, printed in excerpt.names.items():
        cells = [latex_text(printed), *latex_cells(excerpt.table[name], excerpt.metric)]
        if name == excerpt.highlight:
            cells = [rf"\textbf{{{cell}}}" for cell in cells]
        lines.append(" & ".join(cells) + r" \\")
    has_long_names = any(len(printed) > LONGEST_NAME for printed in excerpt.names.values())
    before, after = latex_frame(excerpt.subject, excerpt.metric, excerpt.note, has_long_names)
    write_text(path, "\n".join([before, *lines, after]))
