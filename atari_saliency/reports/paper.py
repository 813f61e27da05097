"""A few chosen rows for a paper: a chart that fits a column, and a short LaTeX table."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from atari_saliency.core.files import SIGNATURE, write_text
from atari_saliency.core.statistics import FEWEST_EPISODES_FOR_INTERVAL, Row, Table
from atari_saliency.evaluation.closed_loop.curves import AUC
from atari_saliency.evaluation.metrics import Metric
from atari_saliency.evaluation.overall import FEWEST_ENVIRONMENTS
from atari_saliency.reports.tables import INTERVAL, shown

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

    @property
    def notes(self) -> str:
        """That note, and why any row has no interval."""
        return f"{self.note} {about_intervals((self.table[name] for name in self.names), self.metric)}".strip()


def why_no_interval(row: Row, metric: Metric) -> str:
    """Say why a row's figure has no interval. The text is empty if it has one."""
    if metric.of(row).low is not None:
        return ""
    if metric.keys[1] not in row:
        return "This verdict was written without intervals for this figure."
    if "by_game" in row:
        return f"A mean over fewer than {FEWEST_ENVIRONMENTS} environments has no interval."
    if row["games" if metric is AUC else "assessed_games"] < FEWEST_EPISODES_FOR_INTERVAL:
        return f"A figure from fewer than {FEWEST_EPISODES_FOR_INTERVAL} episodes has no interval."
    if metric is AUC:
        return "A figure has no interval where the agent does not clearly beat a random policy on its seeds."
    return "A figure has no interval where too few of its episodes could be measured."


def about_intervals(rows: Iterable[Row], metric: Metric) -> str:
    """Give each reason for which one of these rows has no interval."""
    return " ".join(dict.fromkeys(filter(None, (why_no_interval(row, metric) for row in rows))))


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


def _frame(caption: str, columns: str, headings: Sequence[str]) -> tuple[str, str]:
    before = [
        rf"% {SIGNATURE} figure`. Needs \usepackage{{booktabs}}.",
        r"\begin{table}\centering\small",
        rf"\caption{{{latex_text(caption)}}}",
        rf"\begin{{tabular}}{{{columns}}}",
        r"\toprule",
        " & ".join(map(latex_text, headings)).replace(r" \%", r"\,\%") + r" \\",
        r"\midrule",
    ]
    return "\n".join(before), "\n".join([r"\bottomrule", r"\end{tabular}", r"\end{table}", ""])


def latex_table(caption: str, columns: str, headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Return a whole table of plain texts. `columns` is LaTeX's description of them, such as `lrr`."""
    before, after = _frame(caption, columns, headings)
    return "\n".join([before, *(" & ".join(map(latex_text, cells)) + r" \\" for cells in rows), after])


def latex_frame(subject: str, metric: Metric, note: str = "", has_long_names: bool = False) -> tuple[str, str]:
    """Return what stands before a ranking's rows, and after them."""
    caption = f"Saliency methods on {subject}. {metric.sentence} {note}".rstrip()
    columns = r"p{0.34\linewidth}rrr" if has_long_names else "lrrr"
    return _frame(caption, columns, ["Method", metric.name.capitalize(), INTERVAL, "Passes"])


def write_latex(path: Path, excerpt: Excerpt) -> None:
    lines = []
    for name, printed in excerpt.names.items():
        cells = [latex_text(printed), *latex_cells(excerpt.table[name], excerpt.metric)]
        if name == excerpt.highlight:
            cells = [rf"\textbf{{{cell}}}" for cell in cells]
        lines.append(" & ".join(cells) + r" \\")
    has_long_names = any(len(printed) > LONGEST_NAME for printed in excerpt.names.values())
    before, after = latex_frame(excerpt.subject, excerpt.metric, excerpt.notes, has_long_names)
    write_text(path, "\n".join([before, *lines, after]))
